// The number of examples in a data set, which Flower weights a node's reply by.

import { exampleCount } from '../data/rows.js';
import type { Feeds } from '../types/feeds.js';
import type { Dataset } from '../types/fit-options.js';

/** A stream can be counted only as it is read, so ask for the `count` after `data` has been through an epoch. */
export function counting(given: Dataset): { data: Dataset; count(): number } {
  if (typeof given !== 'function') {
    const batches = [given].flat() as Feeds[];
    return { data: given, count: () => batches.reduce((sum, batch) => sum + exampleCount(batch), 0) };
  }
  let count = 0;
  return {
    count: () => count,
    async data(about) {
      const batches = await given(about);
      // `fit` has the error for what is not iterable.
      if (about.epoch > 1 || !(Symbol.iterator in Object(batches) || Symbol.asyncIterator in Object(batches)))
        return batches;
      return {
        length: batches.length,
        async *[Symbol.asyncIterator]() {
          for await (const batch of batches) {
            yield batch;
            count += exampleCount(batch as Feeds);
          }
        },
      };
    },
  };
}
