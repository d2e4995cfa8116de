// What a classifier needs to know of texts or of pictures, and how it runs many of them through a model.
import { invalidArgument } from '../../base/errors.js';
import { nextTask } from '../../base/host.js';
import type { Feeds, Tensor, TrainingSession } from '../../index.js';
import type { Labelled } from '../data/labels.js';
import type { Pretrained } from '../models/pretrained.js';
import { chunks, groupBy } from '../training/sampling.js';
import type { Data, Files, ReadOptions } from '../types.js';

export interface Example<Input> extends Labelled {
  input: Input;
}

/** A folder may come in parts. */
export interface Examples<Input> {
  training: Example<Input>[];
  validation?: Example<Input>[];
  test?: Example<Input>[];
}

export interface FeedOptions {
  isTraining?: boolean;
  /** The one input gets no padding. */
  isExact?: boolean;
  augmentSeed?: number;
}

export interface Encoder<Input> {
  read(data: Data, options: ReadOptions): Promise<Examples<Input>>;
  /** Checks and converts the arguments of `predict`. */
  inputsOf(given: readonly unknown[]): Promise<Input[]>;
  /** An input that shows what a label means, if its name can. */
  ofLabel?(label: string): Input | undefined;
  /** Equal contents have equal keys. */
  keyOf(input: Input): string | Promise<string>;
  /** Inputs of one length have one shape. */
  lengthOf(input: Input): number;
  rowsInRun(length: number): number;
  feeds(inputs: readonly Input[], options?: FeedOptions): Promise<Feeds>;
  /** Those of the result that describe the preprocessing. */
  files(): Files;
  maxLength?: number;
}

export interface RunOptions extends Pick<ReadOptions, 'signal' | 'onProgress'> {
  /** Each input runs by itself. */
  isExact?: boolean;
  /** Gets each result as soon as it is known. */
  onResult?: (index: number, result: Float32Array) => void;
}

/** Such a model rounds by the range of a whole batch, so a score would depend on its neighbours and its padding. */
export const roundsByBatch = ({ inspection }: Pretrained): boolean =>
  inspection.operators.some((name) => name.includes('DynamicQuantize'));

export function rowsOf({ data, dims }: Tensor): Float32Array[] {
  const [count = 0, width = 0] = dims;
  if (dims.length !== 2)
    throw invalidArgument(`The model must give a vector for each input, but its output has the shape [${dims}].`);
  return Array.from({ length: count }, (_, row) => (data as Float32Array).slice(row * width, (row + 1) * width));
}

/** The session's first output for each input. */
export async function runAll<Input>(
  session: () => TrainingSession,
  encoder: Encoder<Input>,
  inputs: readonly Input[],
  { signal, onProgress, isExact, onResult }: RunOptions,
): Promise<Float32Array[]> {
  const results = new Array<Float32Array>(inputs.length);
  let loaded = 0;
  for (const [length, rows] of groupBy(inputs.keys(), (row) => encoder.lengthOf(inputs[row] as Input))) {
    // Batches of equal size share one compiled plan, so the last is filled up with repeats.
    const size = isExact ? 1 : Math.ceil(rows.length / Math.ceil(rows.length / encoder.rowsInRun(length)));
    for (const batch of chunks(rows, size)) {
      signal?.throwIfAborted();
      const filled = Array.from({ length: size }, (_, at) => inputs[batch[at % batch.length] as number] as Input);
      const feeds = await encoder.feeds(filled, { isExact });
      const vectors = rowsOf(Object.values(await session().predict(feeds))[0] as Tensor);
      for (const [at, row] of batch.entries()) {
        results[row] = vectors[at] as Float32Array;
        onResult?.(row, vectors[at] as Float32Array);
      }
      loaded += batch.length;
      onProgress?.({ stage: 'features', file: 'examples', loaded, total: inputs.length });
      if (loaded < inputs.length) await nextTask();
    }
  }
  return results;
}
