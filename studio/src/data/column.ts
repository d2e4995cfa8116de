export type Numbers =
  Uint8Array | Int8Array | Uint16Array | Int16Array | Uint32Array | Int32Array | Float32Array | Float64Array;

/** An array with a row for each example, in C order. */
export interface Column {
  values: Numbers;
  dims: number[];
  /** Set if the values stand for these names. */
  classNames?: string[];
}

export const product = (dims: readonly number[]): number => dims.reduce((size, length) => size * length, 1);

/** Numbers the names in natural order, so that folders 0 to 10 become classes 0 to 10. */
export function classColumn(names: readonly string[], dims = [names.length]): Column {
  const classNames = [...new Set(names)].sort(new Intl.Collator('en', { numeric: true }).compare);
  const numbers = new Map(classNames.map((name, index) => [name, index]));
  return { values: Int32Array.from(names, (name) => numbers.get(name) ?? 0), dims, classNames };
}
