// Which columns of a table are amounts and which are categories, and their cells as one number each.
import { warnOnce } from '../../base/env.js';
import { Tensor } from '../../index.js';
import { shown } from '../data/files.js';
import { tidyName } from '../data/labels.js';
import { findNamed, isBlank, keyOf, mapRows, requireNamed, rowError, type Table } from '../data/table.js';
import { groupBy } from '../training/sampling.js';
import type { ReadOptions } from '../types.js';
import { isMissing, isNumeric, type Mark, marksOf, numberAt } from './numbers.js';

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
  /** That of the first data, for later numbers that leave it open. */
  decimal: Mark;
}

export const MOST_COLUMNS = 5000;
/** Rarer ones are treated as unknown. */
export const MOST_CATEGORIES = 100;

export const isCategory = (feature: Feature): feature is Category => 'categories' in feature;

export function momentsOf(values: readonly number[]): { mean: number; deviation: number } {
  const mean = values.reduce((total, value) => total + value / values.length, 0);
  const deviation = Math.sqrt(values.reduce((total, value) => total + (value - mean) ** 2 / values.length, 0));
  // Less than this is the rounding of a constant.
  return { mean, deviation: deviation > 1e-9 * Math.abs(mean) ? deviation : Math.abs(mean) || 1 };
}

const cellsOf = (table: Table, column: number): unknown[] => mapRows(table, (row) => table.cell(row, column));

/** A row number would let a model cheat on sorted data. */
export function isRowNumber(table: Table, column: number): boolean {
  const name = table.columns[column] as string;
  if (name === '') return true;
  return (
    /^(id|index|unnamed:0|indexlevel0)$/.test(keyOf(name)) && new Set(cellsOf(table, column)).size === table.length
  );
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

/** Such a column holds names, dates or free text. */
export const isTooVaried = (distinct: number, count: number): boolean => distinct > 20 && distinct > count / 2;

function categoryOf(table: Table, column: number): Category | undefined {
  const name = table.columns[column] as string;
  const cells = cellsOf(table, column).filter((cell) => !isBlank(cell));
  const groups = [...groupBy(cells, (cell) => (typeof cell === 'object' ? '' : tidyName(cell)))];
  if (
    isTooVaried(groups.length, cells.length) ||
    cells.length === 0 ||
    cells.some((cell) => typeof cell === 'object')
  ) {
    warnOnce(`The column ${shown(name)} is left out, as it holds neither numbers nor a few categories.`);
    return undefined;
  }
  const common = groups.sort((a, b) => b[1].length - a[1].length).slice(0, MOST_CATEGORIES);
  return { name, categories: common.map(([category]) => category).sort() };
}

export function inferSchema(
  table: Table,
  target: number,
  isRegression: boolean,
  { columns: named = {}, decimal }: ReadOptions,
): Schema {
  if (table.columns.length > MOST_COLUMNS)
    throw rowError(table.name, `there are more columns than the limit of ${MOST_COLUMNS}`);
  const chosen =
    named.features?.map((name) => requireNamed(table, name)) ??
    [...table.columns.keys()].filter((column) => !isRowNumber(table, column));
  const columns = [...new Set(chosen)].filter((column) => column !== target);
  const codes = named.categories?.map((name) => requireNamed(table, name)) ?? [];
  const amounts = columns.filter((column) => !codes.includes(column) && holdsAmounts(table, column));
  const marks = marksOf(table, isRegression ? [...amounts, target] : amounts, decimal);
  const features = columns.flatMap((column): Feature | [] => {
    const mark = marks[amounts.indexOf(column)];
    if (mark === undefined) return categoryOf(table, column) ?? [];
    const values = mapRows(table, (row) => numberAt(table, row, column, mark)).filter((value) => !Number.isNaN(value));
    return { name: table.columns[column] as string, ...momentsOf(values), hasGaps: values.length < table.length };
  });
  if (features.length === 0)
    throw rowError(table.name, 'there is no column of numbers or categories beside the target');
  return { target: table.columns[target] as string, features, decimal: marks.includes(',') ? ',' : '.' };
}

/** A category is its position, and what is missing or unknown is NaN. Only a file must have every column. */
export function encodeRows(table: Table, { features, decimal }: Schema, given?: Mark): Float32Array[] {
  const columns = features.map(({ name }) => (table.source ? requireNamed(table, name) : findNamed(table, name)));
  if (columns.every((column) => column === undefined)) requireNamed(table, features[0]?.name as string);
  const amounts = columns.filter(
    (column, at): column is number => column !== undefined && !isCategory(features[at] as Feature),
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
    const positions = new Map(feature.categories.map((category, position) => [category, position]));
    return (row) => positions.get(tidyName(table.cell(row, column) ?? '')) ?? Number.NaN;
  });
  return mapRows(table, (row) => Float32Array.from(readers, (read) => read(row)));
}

export function stacked(rows: readonly Float32Array[]): Tensor {
  const width = rows[0]?.length ?? 0;
  const values = new Float32Array(rows.length * width);
  for (const [row, cells] of rows.entries()) values.set(cells, row * width);
  return new Tensor('float32', values, [rows.length, width]);
}
