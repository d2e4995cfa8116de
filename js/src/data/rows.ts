// Copies of feeds, whole or by rows.
import { bytesOf, classOf, isBuffer, viewLike } from '../base/arrays.js';
import { invalidArgument } from '../base/errors.js';
import type { Feeds } from '../types/feeds.js';
import { checkedData, isTensorLike } from './tensors.js';

export function exampleCount(batch: Feeds): number {
  return Object.values(batch).find((tensor) => tensor?.dims?.length > 0)?.dims[0] ?? 1;
}

/** Of feeds that hold a whole set. `label`, such as "the data", names them in errors. */
export function countRows(feeds: Feeds, label: string): number {
  const given = Object.entries(feeds).filter(([, tensor]) => tensor !== undefined);
  for (const [name, tensor] of given) checkedData(tensor, `The input '${name}' in ${label}`);
  const sizes = given.filter(([, { dims }]) => dims.length > 0).map(([name, { dims }]) => ({ name, rows: dims[0] }));
  const [first] = sizes;
  const other = sizes.find(({ rows }) => rows !== first?.rows);
  if (first && other) {
    throw invalidArgument(
      `Each input in ${label} needs a row for every example, but '${first.name}' has ${first.rows} and ` +
        `'${other.name}' has ${other.rows}.`,
    );
  }
  return first?.rows ?? 0;
}

/** Scalars pass as they are. */
export function pickRows(feeds: Feeds, rows: Uint32Array): Feeds {
  const picks = Object.entries(feeds).map(([name, tensor]) => {
    const data = tensor && checkedData(tensor, `The input '${name}'`);
    if (data === undefined || Array.isArray(data) || tensor.dims.length === 0) return [name, tensor];
    const { type, dims } = tensor;
    const bytes = bytesOf(data);
    const rowSize = bytes.length / (dims[0] as number);
    const picked = new Uint8Array(rows.length * rowSize);
    for (const [index, row] of rows.entries()) {
      picked.set(bytes.subarray(row * rowSize, (row + 1) * rowSize), index * rowSize);
    }
    return [name, { type, dims: [rows.length, ...dims.slice(1)], data: viewLike(data, picked.buffer) }];
  });
  return Object.fromEntries(picks);
}

/** A copy of an argument that its owner may go on to change. What is wrong with it is left for the engine to say. */
export function snapshot<Value>(value: Value, depth?: number): Value;
export function snapshot(value: unknown, depth = 2): unknown {
  if (isBuffer(value)) return bytesOf(value).slice().buffer;
  if (ArrayBuffer.isView(value)) return viewLike(value, bytesOf(value).slice().buffer);
  if (isTensorLike(value)) {
    const { type, dims, location = 'cpu' } = value;
    return location.startsWith('cpu') ? { type, dims: [...dims], data: snapshot(value.data) } : value;
  }
  if (depth > 0 && Array.isArray(value)) return value.map((item) => snapshot(item, depth - 1));
  if (depth === 0 || classOf(value) !== 'Object') return value;
  return Object.fromEntries(Object.entries(value as object).map(([key, item]) => [key, snapshot(item, depth - 1)]));
}
