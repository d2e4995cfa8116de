// Numbers as people write them in tables.
import { shown } from '../data/files.js';
import { tidyName } from '../data/labels.js';
import { isBlank, mapRows, rowError, type Table } from '../data/table.js';

export type Mark = '.' | ',';

const MISSING = /^(#?n\/?a|nan|null|none|\?|[-–—.])$/i;
const FORMS: Record<Mark, RegExp> = {
  '.': /^[-+]?((\d+|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i,
  ',': /^[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?$/i,
};

export const isMissing = (value: unknown): boolean =>
  isBlank(value) || Number.isNaN(value) || (typeof value === 'string' && MISSING.test(value.trim()));

/** Without units, and without the spaces or apostrophes that part thousands. Accountants bracket what is negative. */
const bare = (text: string): string =>
  tidyName(text)
    .replace(/[\p{Sc}%]/gu, '')
    .trim()
    .replace(/^\(([^()]*)\)$/, '-$1')
    .replace(/^[−–-]\s?/, '-')
    .replace(/(?<=\d)[\s'’](?=\d{3}(\D|$))/g, '');

/** `undefined` for what is no number. */
export function toNumber(value: unknown, mark: Mark): number | undefined {
  if (typeof value !== 'string') return typeof value === 'object' ? undefined : Number(value);
  // Most cells are plain, and tidying them would take most of the time.
  const text = /^-?[\d.,]+$/.test(value) ? value : bare(value);
  if (/^(true|false)$/i.test(text)) return Number(/^t/i.test(text));
  if (!FORMS[mark].test(text)) return undefined;
  return Number(mark === '.' ? text.replaceAll(',', '') : text.replaceAll('.', '').replace(',', '.'));
}

export const isNumeric = (value: unknown): boolean => (toNumber(value, '.') ?? toNumber(value, ',')) !== undefined;

/** Whether a column has numbers that only one mark can read, and its first that the two read differently. */
function evidenceIn(table: Table, column: number): { mark?: Mark; doubtfulRow?: number } {
  let doubtfulRow: number | undefined;
  const votes = { '.': 0, ',': 0 };
  for (let row = 0; row < table.length; row++) {
    const cell = table.cell(row, column);
    if (typeof cell !== 'string' || !/[.,．，]/.test(cell)) continue;
    const [asPoint, asComma] = [toNumber(cell, '.'), toNumber(cell, ',')];
    if (asPoint !== undefined && asComma !== undefined) doubtfulRow ??= row;
    else if (asPoint !== asComma) votes[asPoint === undefined ? ',' : '.']++;
  }
  return { mark: votes[','] > votes['.'] ? ',' : votes['.'] > 0 ? '.' : undefined, doubtfulRow };
}

interface Reading {
  mark: Mark;
  /** Set if the mark is only a guess, on which the number in this row depends. */
  doubtfulRow?: number;
}

/** The mark of a column in a table whose numbers all leave it open, if nothing speaks against it. */
function likelyMark(table: Table, column: number, sample: string, usual: Mark | undefined): Mark | undefined {
  const { delimiter } = table;
  // The first data's decimal comma confirms a comma, and puts a point in doubt.
  const expectsComma = usual === ',' && delimiter !== ',';
  if (/[,，]/.test(sample)) return expectsComma ? ',' : undefined;
  // Where commas are decimal, spreadsheets part the cells by semicolons. Prices seldom have three decimals.
  if (expectsComma || delimiter === ';' || /\p{Sc}/u.test(sample)) return undefined;
  if (delimiter === undefined || delimiter === ',') return '.';
  // Beside 987, the point of 1.002 may well part thousands.
  const isTensOrHundreds = (row: number): boolean => /^-?\d{2,3}$/.test(bare(String(table.cell(row, column))));
  return mapRows(table, isTensOrHundreds).includes(true) ? undefined : '.';
}

/**
 * The decimal mark of each column. One that leaves it open follows the others, if those agree. `usual` is the mark of
 * earlier data, which may have been written elsewhere.
 */
export function readingsOf(table: Table, columns: readonly number[], given: Mark | undefined, usual?: Mark): Reading[] {
  if (given) return columns.map(() => ({ mark: given }));
  const evidence = columns.map((column) => evidenceIn(table, column));
  const seen = new Set(evidence.flatMap(({ mark }) => mark ?? []));
  const shared = seen.size === 1 ? [...seen][0] : undefined;
  return evidence.map(({ mark = shared, doubtfulRow }, at) => {
    if (mark || doubtfulRow === undefined) return { mark: mark ?? '.' };
    const column = columns[at] as number;
    const likely = seen.size === 0 && likelyMark(table, column, table.cell(doubtfulRow, column) as string, usual);
    return likely ? { mark: likely } : { mark: '.', doubtfulRow };
  });
}

/** The same, where a guess is an error. */
export function marksOf(table: Table, columns: readonly number[], given: Mark | undefined, usual?: Mark): Mark[] {
  return readingsOf(table, columns, given, usual).map(({ mark, doubtfulRow }, at) => {
    if (doubtfulRow === undefined) return mark;
    const column = columns[at] as number;
    const cell = table.cell(doubtfulRow, column) as string;
    const readings = `may be ${toNumber(cell, '.')} or ${toNumber(cell, ',')}`;
    throw rowError(
      table.placeOf(doubtfulRow),
      `${shown(cell)} under '${table.columns[column]}' ${readings}. Set the option 'decimal' to '.' or ','`,
    );
  });
}

/** NaN where it is missing. */
export function numberAt(table: Table, row: number, column: number, mark: Mark): number {
  const cell = table.cell(row, column);
  if (isMissing(cell)) return Number.NaN;
  const number = toNumber(cell, mark);
  if (number !== undefined && Number.isFinite(Math.fround(number))) return number;
  const kind = number === undefined ? `no number with the decimal mark '${mark}'` : 'too large';
  throw rowError(table.placeOf(row), `${shown(cell)} under '${table.columns[column]}' is ${kind}`);
}
