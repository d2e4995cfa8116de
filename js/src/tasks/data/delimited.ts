// CSV and TSV. Papa Parse finds the delimiter and the cells; this finds the header, and names bad rows by their line.
import Papa from 'papaparse';
import { isBlank, keyOf, rowError, type Table } from './table.js';

/** The header is among this many first lines. */
const HEADER_SEARCH = 20;

const filledCount = (cells: readonly string[]): number => cells.filter((cell) => !isBlank(cell)).length;

const isSameName = (one: string, other = ''): boolean => one.trim().toLowerCase() === other.trim().toLowerCase();

/** For each role, the keys of the names that its column may have. */
type Wanted = readonly ReadonlySet<string>[];

const countRoles = (cells: readonly string[], wanted: Wanted): number =>
  wanted.filter((names) => cells.some((cell) => names.has(keyOf(cell)))).length;

/** A title has no delimiters and would mislead the library, so it is asked about the first lines that form a grid. */
function delimiterOfGrid(lines: readonly string[]): string | undefined {
  for (let skipped = 0; skipped < Math.min(HEADER_SEARCH, lines.length); skipped++) {
    const { data, meta } = Papa.parse<string[]>(lines.slice(skipped).join('\n'), { preview: 10 });
    const width = data[0]?.length ?? 0;
    if (width > 1 && data.every((cells) => cells.length === width)) return meta.delimiter;
  }
  return undefined;
}

/** A bad row parts the header from the grid. If the grid's delimiter hides the names, the library is asked about their line. */
function delimiterOf(text: string, wanted: Wanted): string | undefined {
  const lines = text
    .slice(0, 2 ** 20)
    .split('\n')
    .filter((line) => line.trim())
    .slice(0, 1000);
  const cellsOf = (line = '', delimiter = ','): string[] => Papa.parse<string[]>(line, { delimiter }).data[0] ?? [];
  const [first, ofGrid] = [lines.slice(0, HEADER_SEARCH), delimiterOfGrid(lines)];
  const found = Math.max(...first.map((line) => countRoles(cellsOf(line, ofGrid), wanted)));
  for (const [at, line] of first.entries()) {
    const { delimiter } = Papa.parse(line).meta;
    const cells = cellsOf(line, delimiter);
    const roles = countRoles(cells, wanted);
    // A title may have one such name, but the next line does not match it.
    if (roles > found && (roles > 1 || cellsOf(lines[at + 1], delimiter).length === cells.length)) return delimiter;
  }
  return ofGrid;
}

/** A cell such as `y` or `review` may also be a value, which other rows then have in the same column. */
function rolesNamed(rows: readonly string[][], cells: readonly string[], wanted: Wanted): number {
  const isOther = (row: readonly string[]): boolean => row.some((cell, column) => !isSameName(cell, cells[column]));
  const isValue = (cell: string, column: number): boolean => rows.some((row) => row[column] === cell && isOther(row));
  return countRoles(
    cells.filter((cell, column) => countRoles([cell], wanted) > 0 && !isValue(cell, column)),
    wanted,
  );
}

/** Of the rows that are about as full as the table, the first that names the most roles. */
function findHeader(rows: readonly string[][], wanted: Wanted): number {
  const counts = rows.slice(0, 5 * HEADER_SEARCH).map(filledCount);
  const width = [...counts].sort((a, b) => a - b)[counts.length >> 1] ?? 0;
  // One column may be a row index with no name.
  const least = Math.max(Math.min(width, 2), width - 1);
  const full = [...counts.keys()].filter((row) => row < HEADER_SEARCH && (counts[row] as number) >= least);
  const first = full.find((row) => (counts[row] as number) >= width) ?? full[0] ?? 0;
  const hasNumbers = (row: number): boolean => rows[row]?.some((cell) => /^\s*-?[\d.,]+\s*$/.test(cell)) ?? false;
  const rolesAt = (row: number): number => rolesNamed(rows, rows[row] ?? [], wanted);
  // Below a row that could be the header, one with numbers is an example.
  const roles = full.map((row) => (row <= first || !hasNumbers(row) ? rolesAt(row) : 0));
  const most = Math.max(0, ...roles);
  if (most > 0) return full[roles.indexOf(most)] as number;
  // Where most rows have too many cells, the header is the shorter row above them.
  const above = first - 1;
  const isShorter = (counts[above] ?? 0) > 1 && (rows[above]?.length as number) < width;
  return isShorter && rolesAt(above) > (hasNumbers(first) ? 0 : 1) ? above : first;
}

/** Many programs write TSV with no quoting. Two stray quotes then make one row of lines that are each a whole row. */
function swallowsRows(cells: readonly string[]): boolean {
  const lines = cells.join('\t').split('\n').filter(Boolean);
  // The lines of a text may be indented by tabs.
  const goesOnAsRows = lines.slice(1).some((line) => !line.startsWith('\t'));
  return cells.length > 1 && goesOnAsRows && lines.every((line) => line.split('\t').length === cells.length);
}

/** People who type a space after the delimiter still mean the quotes that follow as quotes. */
const unquoted = (cell: string): string => /^ +"(.*)" *$/s.exec(cell)?.[1]?.replaceAll('""', '"') ?? cell;

/** `names` has for each role the names that its column may have. */
export function parseDelimited(contents: string, name: string, names: readonly (readonly string[])[]): Table {
  const wanted = names.map((ofRole) => new Set(ofRole.map(keyOf)));
  const text = contents.replace(/\r+\n?/g, '\n');
  const rows: string[][] = [];
  const lines: number[] = [];
  const delimiter = delimiterOf(text, wanted);
  let line = 1;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: '\n',
    step({ data, errors, meta }) {
      if (errors.some(({ type }) => type === 'Quotes'))
        throw rowError(`line ${line} of ${name}`, 'a quote is not closed, or one inside a quoted cell is not doubled');
      const last = data.reduce((count, cell) => count + cell.split('\n').length - 1, line);
      if (last > line && meta.delimiter === '\t' && swallowsRows(data))
        throw rowError(
          `line ${line} of ${name}`,
          `a quote opens a cell that takes in the rows up to line ${last}. Put the cell in quotes, and double its own`,
        );
      if (filledCount(data) > 0) {
        rows.push(data.map(unquoted));
        lines.push(line);
      }
      line = last + 1;
    },
  });
  const headerRow = findHeader(rows, wanted);
  const header = rows[headerRow] ?? [];
  const columns = header.map((cell) => cell.trim());
  while (columns.at(-1) === '') columns.pop();
  // Files that were joined repeat their header. Names such as `A` and `B` may be values too, in another case.
  const isKnown = countRoles(header, wanted) > 0;
  const isHeader = (cells: readonly string[]): boolean =>
    header.every((cell, index) => (isKnown ? isSameName(cell, cells[index]) : cell === cells[index]));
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
