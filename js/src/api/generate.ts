// The waiting that generating needs. The engine holds the loop, the cache and the sampling.
import { requireOptions, requireSignal } from '../base/checks.js';
import { nextTask } from '../base/host.js';
import type { CallEngine } from '../fit/driving.js';
import type { GenerateOptions } from '../types/generate-options.js';

/** Numbered as in the C ABI. */
const [END, NOT_YET] = [-1, -2];
/** The engine may be on this thread, so a page gets to draw, and a signal to fire, after this many milliseconds. */
const LONGEST_BUSY = 8;

function listOf(ids: ArrayLike<number>): number[] {
  const list = Array.isArray(ids) || ArrayBuffer.isView(ids) ? Array.from<unknown>(ids) : [undefined];
  const numbers = list.map((id) => (typeof id === 'bigint' ? Number(id) : id));
  if (numbers.every((id) => typeof id === 'number' && id === (id | 0))) return numbers as number[];
  throw new TypeError("'ids' must be an array of token ids, which are whole numbers.");
}

export async function* generate(
  call: CallEngine,
  ids: ArrayLike<number>,
  options: GenerateOptions,
): AsyncGenerator<number, void, undefined> {
  requireOptions(options, 'options', ['maxTokens', 'temperature', 'topK', 'topP', 'stop', 'seed', 'signal']);
  const { signal, ...settings } = options;
  requireSignal(signal);
  signal?.throwIfAborted();
  const generation = await call('generate', listOf(ids), settings);
  try {
    for (let busySince = performance.now(); ; ) {
      if (performance.now() - busySince > LONGEST_BUSY) {
        await nextTask();
        busySince = performance.now();
      }
      signal?.throwIfAborted();
      const id = await call('generateNext', generation);
      if (id === END) return;
      if (id !== NOT_YET) yield id;
    }
  } finally {
    // A session that was released has closed it already.
    await call('generateClose', generation).catch(() => undefined);
  }
}
