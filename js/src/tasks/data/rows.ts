// A file's rows as they are, for a program that shows or edits examples before a fit.
import { isNumeric } from '../tables/numbers.js';
import { isTooVaried } from '../tables/schema.js';
import type { Columns, Data, ReadOptions, Rows, Task } from '../types.js';
import { readTable } from './read-table.js';
import { findColumn, isBlank, mapRows, type Role, type Table } from './table.js';

/** The guesses look at this many first rows. */
const SAMPLE = 1000;

const ROLES: Record<Task, readonly Role[]> = {
  'text-classification': ['text', 'label'],
  'feature-extraction': ['anchor', 'positive', 'text', 'label'],
  'image-classification': ['image', 'label'],
  'text-generation': ['messages', 'prompt', 'completion', 'text'],
  'tabular-classification': ['target'],
  'tabular-regression': ['target'],
};

function sampleOf(table: Table, column: number): string[] {
  const cells = Array.from({ length: Math.min(SAMPLE, table.length) }, (_, row) => table.cell(row, column));
  return cells.filter((cell) => !isBlank(cell)).map(String);
}

/** A column of remarks is neither of these: amounts that vary, or a few classes. */
function isPredictable(cells: readonly string[]): boolean {
  const { size } = new Set(cells);
  return size > 1 && (2 * cells.filter(isNumeric).length > cells.length || !isTooVaried(size, cells.length));
}

/** Where no name is plain, the text is the wordiest column, the label the least varied, and the target the last of use. */
function guessRoles(table: Table, task: Task): Columns {
  const found = new Map<Role, number | undefined>();
  for (const role of ROLES[task]) found.set(role, findColumn(table, role, found.get('text')));
  const guess = (role: Role, meritOf: (column: number) => number): void => {
    const free = [...table.columns.keys()].filter((at) => table.columns[at] && ![...found.values()].includes(at));
    found.set(role, found.get(role) ?? free.sort((a, b) => meritOf(b) - meritOf(a))[0]);
  };
  const letters = (column: number): number => sampleOf(table, column).join('').replace(/\P{L}/gu, '').length;
  if (task === 'text-classification') {
    guess('text', letters);
    guess('label', (column) => {
      const { size } = new Set(sampleOf(table, column));
      return size > 1 ? 1 / size : 0;
    });
  } else if (task === 'text-generation' && found.get('messages') === undefined) {
    for (const role of ['prompt', 'completion'] as const) guess(role, (column) => Math.sign(letters(column)));
  } else if (found.has('target')) {
    guess('target', (column) => (isPredictable(sampleOf(table, column)) ? column : -1));
  }
  return Object.fromEntries([...found].flatMap(([role, at]) => (at === undefined ? [] : [[role, table.columns[at]]])));
}

/** Reads a table as `fit` does, and guesses which columns `task` needs. Empty cells are no error here. */
export async function readRows(task: Task, data: Data, options: ReadOptions = {}): Promise<Rows & { guess: Columns }> {
  if (!Object.hasOwn(ROLES, task)) throw new TypeError(`There is no task '${task}'.`);
  const table = await readTable(data, ROLES[task], options);
  return {
    columns: [...table.columns],
    rows: mapRows(table, (row) => table.columns.map((_, column) => table.cell(row, column))),
    delimiter: table.delimiter,
    guess: guessRoles(table, task),
  };
}
