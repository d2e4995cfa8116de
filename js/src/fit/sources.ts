// Gets the batches that a task asks for, from each form of data set.
import { countRows, pickRows, snapshot } from '../data/rows.js';
import { isTensorLike, requireFeeds } from '../data/tensors.js';
import type { Task } from '../engine/tasks.js';
import type { Delivery } from '../engine/training.js';
import type { Feeds, FeedsLike } from '../types/feeds.js';
import type { Batches, Dataset } from '../types/fit-options.js';

export interface BatchSource {
  /** What the cursor needs to know of the data. */
  readonly description: { rows?: number };
  read(task: Task): Promise<Omit<Delivery, 'graph'>>;
  close?(): void;
}

/** Runs the user's own code, which may take long and may call the session. */
export type CallUser = <Result>(code: () => Result) => Promise<Awaited<Result>>;

function fromTable(feeds: Feeds, label: string): BatchSource {
  return {
    description: { rows: countRows(feeds, label) },
    async read({ rows, batchCount, batchSize }) {
      const batchAt = (_: unknown, at: number): Feeds =>
        pickRows(feeds, rows.subarray(at * batchSize, (at + 1) * batchSize));
      return { label, batches: Array.from({ length: batchCount }, batchAt) };
    },
  };
}

function fromArray(all: readonly Feeds[], label: string): BatchSource {
  return {
    description: {},
    async read({ firstBatch, batchCount }) {
      const batches = all.slice(firstBatch, firstBatch + batchCount);
      for (const batch of batches) requireFeeds(batch, `Each batch in ${label}`);
      return { label, batches, length: all.length };
    },
  };
}

function isIterable(value: unknown): value is Batches {
  return typeof value === 'object' && value !== null && (Symbol.iterator in value || Symbol.asyncIterator in value);
}

function fromFunction(
  makeBatches: (about: { epoch: number }) => unknown,
  label: string,
  callUser: CallUser,
): BatchSource {
  let iterator: Iterator<FeedsLike> | AsyncIterator<FeedsLike> | undefined;
  let [openEpoch, taken] = [0, 0];
  let length: number | undefined;
  /** The first batch of validation data, between its check and its turn. So the function is called no more often. */
  let checked: Feeds[] | undefined;

  function close(): void {
    const open = iterator;
    iterator = undefined;
    // An iterator that has stalled would not answer.
    (async () => open?.return?.())().catch(() => undefined);
  }

  async function open(epoch: number): Promise<void> {
    const batches = await callUser(() => makeBatches({ epoch }));
    if (!isIterable(batches)) throw new TypeError(`The function for ${label} must return an iterable of batches.`);
    iterator = Symbol.asyncIterator in batches ? batches[Symbol.asyncIterator]() : batches[Symbol.iterator]();
    [openEpoch, taken, length] = [epoch, 0, batches.length];
  }

  async function take({ epoch, firstBatch, batchCount }: Task): Promise<Feeds[]> {
    if (epoch !== openEpoch) await open(epoch);
    const batches: Feeds[] = [];
    while (iterator && batches.length < batchCount) {
      const { done, value } = await callUser(() => (iterator as Iterator<FeedsLike>).next());
      if (done) iterator = undefined;
      if (done || taken++ < firstBatch) continue;
      // An ordinary iterator may yield promises, as `for await` allows.
      const batch: unknown = await callUser(() => value);
      requireFeeds(batch, `Each batch in ${label}`);
      // A stream may fill the same arrays for its next batch.
      batches.push(batchCount > 1 ? snapshot(batch) : batch);
    }
    return batches;
  }

  return {
    description: {},
    close,
    async read(task) {
      if (task.kind === 'checkValidation') {
        if (checked) return { label, batches: [] };
        checked = snapshot(await take(task));
        return { label, batches: checked };
      }
      const batches = checked ?? (await take(task));
      checked = undefined;
      return { label, batches, length };
    },
  };
}

/** `label`, such as "the data", names it in errors. */
export function batchSource(data: Dataset, label: string, callUser: CallUser): BatchSource {
  if (typeof data === 'function') return fromFunction(data, label, callUser);
  if (Array.isArray(data)) return fromArray(data, label);
  if (typeof data !== 'object' || data === null || isTensorLike(data) || isIterable(data)) {
    throw new TypeError(
      `Give ${label} as an object that maps input names to Tensors, an array of such batches, or a function that ` +
        'returns an iterable of them.',
    );
  }
  return fromTable(data as Feeds, label);
}
