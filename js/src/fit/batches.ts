// Turns each form of data set into batches.
import { bytesOf, viewLike } from '../base/arrays.js';
import { invalidArgument } from '../base/errors.js';
import { checkedData, isTensorLike, requireFeeds } from '../data/tensors.js';
import type { Feeds } from '../types/feeds.js';
import type { Batches, Dataset, EvaluateOptions } from '../types/fit-options.js';

const DEFAULT_BATCH_SIZE = 32;

export interface BatchSource {
  /** Set if the feeds hold the whole set. Only then can the examples be put in another order. */
  table?: { feeds: Feeds; rows: number; batchSize: number };
  /** The batches after the first `skipped`. `count` includes those. */
  open(
    epoch: number,
    skipped: number,
    order?: Uint32Array,
  ): Promise<{ batches: Iterable<Feeds> | AsyncIterable<Feeds>; count: number | undefined }>;
}

/** As the engine counts them. */
export function exampleCount(batch: Feeds): number {
  return Object.values(batch).find((tensor) => tensor?.dims?.length > 0)?.dims[0] ?? 1;
}

/** The given rows, or else all of them, in new arrays. Scalars pass as they are. */
export function copyRows(feeds: Feeds, rows?: Uint32Array): Feeds {
  const copies = Object.entries(feeds).map(([name, tensor]) => {
    if (tensor === undefined) return [name, tensor];
    const data = checkedData(tensor, `The input '${name}'`);
    if (Array.isArray(data)) return [name, tensor];
    const { type, dims } = tensor;
    const bytes = bytesOf(data);
    if (rows === undefined || dims.length === 0)
      return [name, { type, dims, data: viewLike(data, bytes.slice().buffer) }];
    const rowSize = bytes.length / (dims[0] as number);
    const picked = new Uint8Array(rows.length * rowSize);
    for (const [index, row] of rows.entries()) {
      picked.set(bytes.subarray(row * rowSize, (row + 1) * rowSize), index * rowSize);
    }
    return [name, { type, dims: [rows.length, ...dims.slice(1)], data: viewLike(data, picked.buffer) }];
  });
  return Object.fromEntries(copies);
}

function countRows(feeds: Feeds, label: string): number {
  const given = Object.entries(feeds).filter(([, tensor]) => tensor !== undefined);
  for (const [name, tensor] of given) checkedData(tensor, `The input '${name}' in ${label}`);
  const sizes = given.filter(([, { dims }]) => dims.length > 0).map(([name, { dims }]) => ({ name, rows: dims[0] }));
  const [first] = sizes;
  if (!first?.rows) throw invalidArgument(`There are no examples in ${label}.`);
  const other = sizes.find(({ rows }) => rows !== first.rows);
  if (other) {
    throw invalidArgument(
      `Each input in ${label} needs a row for every example, but '${first.name}' has ${first.rows} and ` +
        `'${other.name}' has ${other.rows}.`,
    );
  }
  return first.rows;
}

function fromTable(feeds: Feeds, label: string, options: EvaluateOptions, fixedSize: number): BatchSource {
  const rows = countRows(feeds, label);
  const { batchSize = fixedSize || DEFAULT_BATCH_SIZE, dropLast } = options;
  if (fixedSize > 0 && batchSize !== fixedSize) {
    throw invalidArgument(
      `The model takes batches of exactly ${fixedSize}, but 'batchSize' is ${batchSize}. Leave it out; ` +
        "'accumulate' makes one step of several batches.",
    );
  }
  if (fixedSize > 0 && rows % fixedSize !== 0 && !dropLast) {
    throw invalidArgument(
      `The model takes batches of exactly ${fixedSize}, but the ${rows} examples in ${label} leave a last one of ` +
        `${rows % fixedSize}. Set 'dropLast' to leave it out.`,
    );
  }
  const count = dropLast ? Math.floor(rows / batchSize) : Math.ceil(rows / batchSize);
  if (count === 0) throw invalidArgument(`The ${rows} examples in ${label} do not fill a batch of ${batchSize}.`);

  function* read(skipped: number, order: Uint32Array | undefined): Generator<Feeds> {
    for (let start = skipped * batchSize; start < count * batchSize; start += batchSize) {
      const length = Math.min(batchSize, rows - start);
      yield copyRows(
        feeds,
        order?.subarray(start, start + length) ?? Uint32Array.from({ length }, (_, i) => start + i),
      );
    }
  }
  return {
    table: { feeds, rows, batchSize },
    open: async (_, skipped, order) => ({ batches: read(skipped, order), count }),
  };
}

function isIterable(value: unknown): value is Batches {
  return typeof value === 'object' && value !== null && (Symbol.iterator in value || Symbol.asyncIterator in value);
}

function fromStream(makeBatches: (about: { epoch: number }) => unknown, label: string): BatchSource {
  async function* read(batches: Batches, epoch: number, skipped: number): AsyncGenerator<Feeds> {
    let seen = 0;
    for await (const batch of batches) {
      requireFeeds(batch, `Each batch in ${label}`);
      if (seen++ >= skipped) yield batch;
    }
    if (seen > 0) return;
    const hint = epoch > 1 ? ' Its function must return a new iterator each time.' : '';
    throw invalidArgument(`There are no batches in ${label} for epoch ${epoch}.${hint}`);
  }
  return {
    async open(epoch, skipped) {
      const batches = await makeBatches({ epoch });
      if (!isIterable(batches)) throw new TypeError(`The function for ${label} must return an iterable of batches.`);
      return { batches: read(batches, epoch, skipped), count: batches.length };
    },
  };
}

/** `label`, such as "the data", names it in errors. */
export function batchSource(data: Dataset, label: string, options: EvaluateOptions, fixedSize: number): BatchSource {
  if (typeof data === 'function') return fromStream(data, label);
  if (Array.isArray(data)) return fromStream(() => data, label);
  if (typeof data !== 'object' || data === null || isTensorLike(data) || isIterable(data)) {
    throw new TypeError(
      `Give ${label} as an object that maps input names to Tensors, an array of such batches, or a function that ` +
        'returns an iterable of them.',
    );
  }
  return fromTable(data as Feeds, label, options, fixedSize);
}
