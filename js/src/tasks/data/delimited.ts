// CSV and TSV. Papa Parse finds the delimiter and the cells; this finds the header, and names bad rows by their line.
import Papa from 'papaparse';
import { isBlank, keyOf, rowError, type Table } from './table.js';

/** The header is among this many first lines. */
const HEADER_SEARCH = 20;

const filledCount = (cells: readonly string[]): number => cells.filter((cell) => !isBlank(cell)).length;

/** A title has no delimiters and would mislead the library, so it is asked about the first lines that form a grid. */
function delimiterBelowTitle(text: string): string | undefined {
  const lines = text
    .slice(0, 2 ** 20)
    .split('\n')
    .filter((line) => line.trim())
    .slice(0, 1000);
  for (let skipped = 0; skipped < Math.min(HEADER_SEARCH, lines.length); skipped++) {
    const { data, meta } = Papa.parse<string[]>(lines.slice(skipped).join('\n'), { preview: 10 });
    const width = data[0]?.length ?? 0;
    if (width > 1 && data.every((cells) => cells.length === width)) return meta.delimiter;
  }
  return undefined;
}

/** A cell such as `y` or `review` may also be a value, which other rows then have in the same column. */
function namesColumn(rows: readonly string[][], cells: readonly string[], wanted: ReadonlySet<string>): boolean {
  const isOther = (row: readonly string[]): boolean => row.some((cell, column) => cell !== cells[column]);
  const isValue = (cell: string, column: number): boolean => rows.some((row) => row[column] === cell && isOther(row));
  return cells.some((cell, column) => wanted.has(keyOf(cell)) && !isValue(cell, column));
}

/** The first row that is about as full as the table, or better, the first such row with a name that is looked for. */
function findHeader(rows: readonly string[][], wanted: ReadonlySet<string>): number {
  const counts = rows.slice(0, 5 * HEADER_SEARCH).map(filledCount);
  const width = [...counts].sort((a, b) => a - b)[counts.length >> 1] ?? 0;
  // One column may be a row index with no name.
  const least = Math.max(Math.min(width, 2), width - 1);
  const full = [...counts.keys()].filter((row) => row < HEADER_SEARCH && (counts[row] as number) >= least);
  const first = full.find((row) => (counts[row] as number) >= width) ?? full[0] ?? 0;
  // Below a row that could be the header, one with numbers is an example.
  const mayBeHeader = (row: number): boolean =>
    row <= first || !rows[row]?.some((cell) => /^\s*-?[\d.,]+\s*$/.test(cell));
  return full.find((row) => mayBeHeader(row) && namesColumn(rows, rows[row] as string[], wanted)) ?? first;
}

/** People who type a space after the delimiter still mean the quotes that follow as quotes. */
const unquoted = (cell: string): string => /^ +"(.*)" *$/s.exec(cell)?.[1]?.replaceAll('""', '"') ?? cell;

/** `wanted` are names that the header may have. */
export function parseDelimited(contents: string, name: string, wanted: readonly string[]): Table {
  const text = contents.replace(/\r+\n?/g, '\n');
  const rows: string[][] = [];
  const lines: number[] = [];
  const delimiter = delimiterBelowTitle(text);
  let line = 1;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: '\n',
    step({ data, errors }) {
      if (errors.some(({ type }) => type === 'Quotes'))
        throw rowError(`line ${line} of ${name}`, 'a quote is not closed, or one inside a quoted cell is not doubled');
      if (filledCount(data) > 0) {
        rows.push(data.map(unquoted));
        lines.push(line);
      }
      line += data.reduce((count, cell) => count + cell.split('\n').length - 1, 1);
    },
  });
  const headerRow = findHeader(rows, new Set(wanted.map(keyOf)));
  const header = rows[headerRow] ?? [];
  const columns = header.map((cell) => cell.trim());
  while (columns.at(-1) === '') columns.pop();
  // Files that were joined repeat their header.
  const isHeader = (cells: readonly string[]): boolean => header.every((cell, index) => cell === cells[index]);
  const body = [...rows.keys()].filter((row) => row > headerRow && !isHeader(rows[row] as string[]));
  const placeOf = (row: number): string => `line ${lines[body[row] as number]} of ${name}`;
  for (const [row, index] of body.entries()) {
    const cells = rows[index] as string[];
    if (cells.length >= columns.length && filledCount(cells.slice(columns.length)) === 0) continue;
    const advice = cells.length > columns.length ? '. A cell that holds the delimiter needs quotes' : '';
    const fault = `the number of cells is ${cells.length}, but the header in line ${lines[headerRow]} has`;
    throw rowError(placeOf(row), `${fault} ${columns.length}${advice}`);
  }
  return {
    name,
    columns,
    delimiter,
    length: body.length,
    placeOf,
    cell: (row, column) => rows[body[row] as number]?.[column],
  };
}
