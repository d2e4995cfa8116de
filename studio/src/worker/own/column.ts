import { type Numbers, sizeOf } from '../../../../js/src/data/npy.ts';
import { compareLabels } from '../../../../js/src/tasks/data/labels.ts';

export { sizeOf };

/** An array with a row for each example, in C order. */
export interface Column {
  /** For messages, such as `The array “x”`. */
  label: string;
  values: Numbers;
  dims: number[];
  /** Set if the values stand for these names. */
  classNames?: string[];
}

export type Order = (a: string, b: string) => number;

export const rowSizeOf = ({ dims }: Column): number => sizeOf(dims.slice(1));

export function rowOf(column: Column, row: number): Numbers {
  const size = rowSizeOf(column);
  return column.values.subarray(row * size, (row + 1) * size);
}

/** Numbers the names in `order`. Those that are `known` keep their numbers. */
export function classColumn(
  label: string,
  names: readonly string[],
  dims: number[],
  order: Order = compareLabels,
  known: readonly string[] = [],
): Column {
  const classNames = [...new Set([...known, ...[...new Set(names)].sort(order)])];
  const numbers = new Map(classNames.map((name, index) => [name, index]));
  return { label, values: Int32Array.from(names, (name) => numbers.get(name) ?? 0), dims, classNames };
}

export const isWhole = ({ values }: Column): boolean => values.every(Number.isInteger);
export const isBinary = ({ values }: Column): boolean => values.every((value) => value === 0 || value === 1);

/** The place of the 1 in each row, if every row has exactly one among zeros. */
export function fromOneHot(column: Column): Column | undefined {
  const [count = 0, width = 0] = column.dims;
  if (column.dims.length !== 2 || width < 2 || column.classNames || !isBinary(column)) return undefined;
  const values = Int32Array.from({ length: count }, (_, row) => rowOf(column, row).indexOf(1));
  const isOneHot = values.every((place, row) => place >= 0 && place === rowOf(column, row).lastIndexOf(1));
  const classNames = Array.from({ length: width }, (_, index) => String(index));
  return isOneHot ? { label: column.label, values, dims: [count], classNames } : undefined;
}
