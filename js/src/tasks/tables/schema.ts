// Which columns of a table are amounts and which are categories, and their cells as one number each.
import { warnOnce } from '../../base/env.js';
import { Tensor } from '../../index.js';
import { shown } from '../data/files.js';
import { tidyName } from '../data/labels.js';
import { findNamed, isBlank, keyOf, mapRows, requireNamed, rowError, type Table } from '../data/table.js';
import { groupBy } from '../training/sampling.js';
import type { ReadOptions } from '../types.js';
import { isMissing, isNumeric, type Mark, marksOf, numberAt, toNumber } from './numbers.js';

export interface Amount {
  name: string;
  mean: number;
  deviation: number;
  /** The model then learns what a gap means. Otherwise a gap counts as the mean. */
  hasGaps: boolean;
}

export interface Category {
  name: string;
  categories: string[];
}

export type Feature = Amount | Category;

export interface Schema {
  target: string;
  features: Feature[];
  /** That of the first data, as a hint for later numbers that leave it open. */
  decimal: Mark;
}

export const MOST_COLUMNS = 5000;
/** Rarer ones are treated as unknown. */
export const MOST_CATEGORIES = 100;
const ROW_NUMBER = /^(id|index|unnamed:0|indexlevel0|no\.|nr\.?|#)$/;
/** Fewer numbers may follow each other by chance. */
const LEAST_ROWS_TO_COUNT = 10;

export const isCategory = (feature: Feature): feature is Category => 'categories' in feature;

export function momentsOf(values: readonly number[]): { mean: number; deviation: number } {
  const mean = values.reduce((total, value) => total + value / values.length, 0);
  const deviation = Math.sqrt(values.reduce((total, value) => total + (value - mean) ** 2 / values.length, 0));
  // Less than this is the rounding of a constant.
  return { mean, deviation: deviation > 1e-9 * Math.abs(mean) ? deviation : Math.abs(mean) || 1 };
}

const cellsOf = (table: Table, column: number): unknown[] => mapRows(table, (row) => table.cell(row, column));

/** Beside only a target, such a column is all that there is to learn from. */
function countsRows(table: Table, column: number): boolean {
  if (table.length < LEAST_ROWS_TO_COUNT || table.columns.length <= 2) return false;
  const countAt = (row: number): number | undefined => toNumber(table.cell(row, column), '.');
  const first = countAt(0);
  return (first === 0 || first === 1) && mapRows(table, Number).every((row) => countAt(row) === first + row);
}

function isNamedAsRowNumber(table: Table, column: number): boolean {
  const name = table.columns[column] as string;
  if (name === '') return true;
  return ROW_NUMBER.test(keyOf(name)) && new Set(cellsOf(table, column)).size === table.length;
}

/** A row number would let a model cheat on sorted data. */
export const isRowNumber = (table: Table, column: number): boolean =>
  isNamedAsRowNumber(table, column) || countsRows(table, column);

function featureColumnsOf(table: Table, target: number): number[] {
  return [...table.columns.keys()].filter((column) => {
    if (column === target || isNamedAsRowNumber(table, column)) return false;
    if (!countsRows(table, column)) return true;
    const name = shown(table.columns[column]);
    warnOnce(`The column ${name} is left out, as it counts the rows. To use it, list it in 'columns.features'.`);
    return false;
  });
}

/** A few cells that are no numbers among many that are count as mistakes, and are reported. */
export function holdsAmounts(table: Table, column: number): boolean {
  const present = cellsOf(table, column).filter((cell) => !isMissing(cell));
  const numbers = present.filter(isNumeric);
  return (
    numbers.length > 0 &&
    (numbers.length === present.length || (numbers.length >= 0.9 * present.length && new Set(numbers).size > 5))
  );
}

/** Such a column holds names, timestamps or free text. */
export const isTooVaried = (distinct: number, count: number): boolean => distinct > 20 && distinct > count / 2;

/** Letter case does not part categories, and nor does the `.0` that pandas gives the codes of a column with gaps. */
export const categoryKeyOf = (cell: unknown): string =>
  tidyName(cell)
    .toLowerCase()
    .replace(/^(-?\d+)\.0$/, '$1');

const commonestFirst = <Item>(groups: Map<unknown, Item[]>): Item[][] =>
  [...groups.values()].sort((a, b) => b.length - a.length);

function categoryOf(table: Table, column: number): Category | undefined {
  const name = table.columns[column] as string;
  const cells = cellsOf(table, column).filter((cell) => !isBlank(cell));
  const groups = cells.some((cell) => typeof cell === 'object') ? [] : commonestFirst(groupBy(cells, categoryKeyOf));
  if (groups.length === 0 || isTooVaried(groups.length, cells.length)) {
    warnOnce(`The column ${shown(name)} is left out, as it holds neither numbers nor a few categories.`);
    return undefined;
  }
  const spellingOf = (group: unknown[]): string => tidyName(commonestFirst(groupBy(group, String))[0]?.[0]);
  return { name, categories: groups.slice(0, MOST_CATEGORIES).map(spellingOf).sort() };
}

/** A word among numbers may be a slip, or a category such as `5+`, so it is no error. */
function warnOfWordAmongNumbers(table: Table, column: number): void {
  const cells = cellsOf(table, column);
  const words = [...cells.keys()].filter((row) => !isMissing(cells[row]) && !isNumeric(cells[row]));
  const [row] = words;
  if (row === undefined || cells.filter((cell) => !isMissing(cell)).length <= 2 * words.length) return;
  warnOnce(
    `In ${table.placeOf(row)}, ${shown(cells[row])} is no number, so ${shown(table.columns[column])} is not read as ` +
      "numbers. Correct the cell, or list the column in 'columns.categories'.",
  );
}

export function inferSchema(
  table: Table,
  target: number,
  isRegression: boolean,
  { columns: named = {}, decimal }: ReadOptions,
): Schema {
  if (table.columns.length > MOST_COLUMNS)
    throw rowError(table.name, `there are more columns than the limit of ${MOST_COLUMNS}`);
  const chosen = named.features?.map((name) => requireNamed(table, name)) ?? featureColumnsOf(table, target);
  const columns = [...new Set(chosen)].filter((column) => column !== target);
  const codes = named.categories?.map((name) => requireNamed(table, name)) ?? [];
  const amounts = columns.filter((column) => !codes.includes(column) && holdsAmounts(table, column));
  const marks = marksOf(table, isRegression ? [...amounts, target] : amounts, decimal);
  const features = columns.flatMap((column): Feature | [] => {
    const mark = marks[amounts.indexOf(column)];
    if (mark === undefined && !codes.includes(column)) warnOfWordAmongNumbers(table, column);
    if (mark === undefined) return categoryOf(table, column) ?? [];
    const values = mapRows(table, (row) => numberAt(table, row, column, mark)).filter((value) => !Number.isNaN(value));
    return { name: table.columns[column] as string, ...momentsOf(values), hasGaps: values.length < table.length };
  });
  if (features.length === 0)
    throw rowError(table.name, 'there is no column of numbers or categories beside the target');
  return { target: table.columns[target] as string, features, decimal: marks.includes(',') ? ',' : '.' };
}

/** Gives a cell's position among the categories, or NaN. Only the first value that is unknown gets a warning. */
function categoryReader({ name, categories }: Category): (cell: unknown) => number {
  const positions = new Map([
    ...categories.map((category, position) => [categoryKeyOf(category), position] as const),
    ...categories.map((category, position) => [category, position] as const),
  ]);
  let hasWarned = false;
  return (cell) => {
    if (isBlank(cell)) return Number.NaN;
    const position = positions.get(cell as string) ?? positions.get(categoryKeyOf(cell));
    if (position === undefined && !hasWarned && !isMissing(cell)) {
      hasWarned = true;
      warnOnce(`${shown(cell)} is none of the model's categories under ${shown(name)}, so it counts as missing.`);
    }
    return position ?? Number.NaN;
  };
}

/**
 * A category is its position, and what is missing or unknown is NaN. Only a file must have every column. A `target` of
 * numbers shares in the choice of the decimal marks.
 */
export function encodeRows(
  table: Table,
  { features, decimal }: Schema,
  given?: Mark,
  target?: number,
): { rows: Float32Array[]; targetMark?: Mark } {
  const columns = features.map(({ name }) => (table.source ? requireNamed(table, name) : findNamed(table, name)));
  if (columns.every((column) => column === undefined)) requireNamed(table, features[0]?.name as string);
  const amounts = [...columns.filter((_, at) => !isCategory(features[at] as Feature)), target].filter(
    (column) => column !== undefined,
  );
  const marks = marksOf(table, amounts, given, decimal);
  const readers = features.map((feature, at): ((row: number) => number) => {
    const column = columns[at];
    if (column === undefined) {
      warnOnce(`No row has ${shown(feature.name)}, so it counts as missing.`);
      return () => Number.NaN;
    }
    const mark = marks[amounts.indexOf(column)] as Mark;
    if (!isCategory(feature)) return (row) => numberAt(table, row, column, mark);
    const positionOf = categoryReader(feature);
    return (row) => positionOf(table.cell(row, column));
  });
  return {
    rows: mapRows(table, (row) => Float32Array.from(readers, (read) => read(row))),
    targetMark: target === undefined ? undefined : marks.at(-1),
  };
}

export function stacked(rows: readonly Float32Array[]): Tensor {
  const width = rows[0]?.length ?? 0;
  const values = new Float32Array(rows.length * width);
  for (const [row, cells] of rows.entries()) values.set(cells, row * width);
  return new Tensor('float32', values, [rows.length, width]);
}
