// Examples as rows and named columns, whatever file they came from.
import { invalidArgument, quotedList } from '../../base/errors.js';
import type { Source } from '../../types/source.js';
import { groupBy } from '../training/sampling.js';
import type { Columns } from '../types.js';
import { shown } from './files.js';

export interface Table {
  /** For messages, such as `'tickets.csv'` or `the examples`. */
  name: string;
  columns: readonly string[];
  length: number;
  cell(row: number, column: number): unknown;
  /** Such as `line 7 of 'tickets.csv'`. */
  placeOf(row: number): string;
  source?: Source;
  delimiter?: string;
  /** The columns that the user has named. */
  named?: Columns;
}

export type Role = Exclude<keyof Columns, 'features' | 'categories'>;

/** The names that need no option, the plainest first. */
const PLAIN_NAMES: Record<Role, readonly string[]> = {
  text: ['text', 'sentence', 'content', 'message', 'review', 'comment', 'utterance', 'body'],
  label: ['label', 'labels', 'class', 'category', 'intent', 'sentiment', 'target'],
  image: ['image', 'file', 'filename', 'path', 'picture', 'photo'],
  anchor: ['anchor', 'query', 'question'],
  positive: ['positive', 'answer', 'passage'],
  messages: ['messages'],
  prompt: ['prompt', 'question'],
  completion: ['completion', 'response', 'answer'],
  target: ['target', 'label', 'class', 'y'],
};

/** Names are the same whatever their letter case, and whether spaces, hyphens or underscores part their words. */
export const keyOf = (name: string): string =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]+/g, '');

export const namesOf = (role: Role, columns: Columns = {}): readonly string[] =>
  columns[role] === undefined ? PLAIN_NAMES[role] : [columns[role]];

export const isBlank = (value: unknown): boolean =>
  value === undefined || value === null || (typeof value === 'string' && value.trim() === '');

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const rowError = (place: string, fault: string): Error => invalidArgument(`In ${place}, ${fault}.`);

export const mapRows = <Item>(table: Table, read: (row: number) => Item): Item[] =>
  Array.from({ length: table.length }, (_, row) => read(row));

export function tableOfRecords(records: readonly unknown[], name: string, placeOf: Table['placeOf']): Table {
  const keys = new Set<string>();
  for (const [row, record] of records.entries()) {
    if (!isRecord(record)) throw rowError(placeOf(row), `there is ${shown(record)} in place of an object`);
    for (const key of Object.keys(record)) keys.add(key);
  }
  const holdsSeveral = (record: unknown, names: readonly string[]): boolean =>
    names.filter((name) => Object.hasOwn(record as object, name)).length > 1;
  // Spellings of a name are one column, unless an example tells them apart by having both.
  const columns = [...groupBy([...keys], keyOf).values()].flatMap((names) =>
    names.length > 1 && records.some((record) => holdsSeveral(record, names)) ? names.map((key) => [key]) : [names],
  );
  const cell: Table['cell'] = (row, column) => {
    const record = records[row] as Record<string, unknown>;
    const key = columns[column]?.find((spelling) => Object.hasOwn(record, spelling));
    return key === undefined ? undefined : record[key];
  };
  return { name, columns: columns.map(([key]) => (key as string).trim()), length: records.length, cell, placeOf };
}

const listColumns = ({ columns }: Table): string => quotedList(columns.slice(0, 40));

export function findNamed(table: Table, name: string): number | undefined {
  const matching = (same: (column: string) => boolean): number[] =>
    table.columns.flatMap((column, index) => (same(column) ? [index] : []));
  const exact = matching((column) => column === name);
  const found = exact.length > 0 ? exact : matching((column) => keyOf(column) === keyOf(name));
  if (found.length > 1) throw rowError(table.name, `${found.length} columns are named '${name}'`);
  return found[0];
}

export function requireNamed(table: Table, name: string): number {
  const column = findNamed(table, name);
  if (column !== undefined) return column;
  throw rowError(table.name, `there is no column '${name}'. The columns are ${listColumns(table)}`);
}

export function findColumn(table: Table, role: Role, taken?: number): number | undefined {
  const given = table.named?.[role];
  if (given !== undefined) return requireNamed(table, given);
  for (const name of PLAIN_NAMES[role]) {
    const column = findNamed(table, name);
    if (column !== undefined && column !== taken) return column;
  }
  return undefined;
}

export const unclearColumn = (table: Table, role: Role): Error =>
  rowError(
    table.name,
    `it is not clear which column is the ${role}. The columns are ${listColumns(table)}. ` +
      `Name it in the option 'columns', as in { ${role}: '...' }`,
  );

/** Of two columns, one is enough to tell both. A row index, which has no name, does not count. */
export function requirePair(table: Table, first: Role, second: Role): [number, number] {
  const given = table.named?.[second] === undefined ? undefined : findColumn(table, second);
  const one = findColumn(table, first, given);
  const other = findColumn(table, second, one);
  const named = [...table.columns.keys()].filter((index) => table.columns[index]);
  const beside = (column: number | undefined): number | undefined =>
    column !== undefined && named.length === 2 ? named.find((index) => index !== column) : undefined;
  const pair = [one ?? beside(other), other ?? beside(one)] as const;
  if (pair[0] === undefined) throw unclearColumn(table, first);
  if (pair[1] === undefined) throw unclearColumn(table, second);
  return [pair[0], pair[1]];
}

export function textAt(table: Table, row: number, column: number): string {
  const value = table.cell(row, column);
  if (!isBlank(value) && ['string', 'number', 'bigint'].includes(typeof value)) return String(value);
  const fault = isBlank(value) ? 'is empty' : `is ${shown(value)}, not a text`;
  throw rowError(table.placeOf(row), `'${table.columns[column]}' ${fault}`);
}
