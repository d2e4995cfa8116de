import Papa from 'papaparse';

/** A spreadsheet would run a cell that starts so, unless it is a plain number. */
const FORMULA = /^(?![-+]?[\d.,]+(e[-+]?\d+)?$)[=+\-@\t\r]/i;
/** A spreadsheet that splits on semicolons or tabs ignores quotes in mid-line, so for it a cell starts here too. */
const INNER_FORMULA = /([;\t\r\n][ "]*)(?=[=+\-@])/g;

const defused = (cell: unknown): unknown => (typeof cell === 'string' ? cell.replace(INNER_FORMULA, "$1'") : cell);

/** The mark in front tells Excel that the file is UTF-8. */
export function csvFile(header: readonly string[], rows: readonly (readonly unknown[])[]): Blob {
  const text = Papa.unparse(
    [header, ...rows].map((cells) => cells.map(defused)),
    { escapeFormulae: FORMULA, quotes: (cell) => /[;\t]/.test(cell) },
  );
  return new Blob(['\ufeff', text, '\r\n'], { type: 'text/csv' });
}
