import Papa from 'papaparse';

/** A spreadsheet would run a cell that starts so, unless it is a plain number. */
const FORMULA = /^(?![-+]?[\d.,]+(e[-+]?\d+)?$)[=+\-@\t\r]/i;

/** The mark in front tells Excel that the file is UTF-8. */
export function csvFile(header: readonly string[], rows: readonly (readonly unknown[])[]): Blob {
  const text = Papa.unparse([header, ...rows] as unknown[][], { escapeFormulae: FORMULA });
  return new Blob(['\ufeff', text, '\r\n'], { type: 'text/csv' });
}
