import type { Numbers } from '../../../js/src/data/npy.ts';

export { sizeOf as product } from '../../../js/src/data/npy.ts';

/** An array with a row for each example, in C order. */
export interface Column {
  values: Numbers;
  dims: number[];
  /** Set if the values stand for these names. */
  classNames?: string[];
}

/** Numbers the names in natural order, so that folders 0 to 10 become classes 0 to 10. */
export function classColumn(names: readonly string[], dims = [names.length]): Column {
  const classNames = [...new Set(names)].sort(new Intl.Collator('en', { numeric: true }).compare);
  const numbers = new Map(classNames.map((name, index) => [name, index]));
  return { values: Int32Array.from(names, (name) => numbers.get(name) ?? 0), dims, classNames };
}
