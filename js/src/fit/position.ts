// How far `fit` has come. As JSON it is the property "gradlet.fit" of a checkpoint, so later releases must read it.
import { invalidArgument } from '../base/errors.js';
import type { EpochResult } from '../types/fit-options.js';

/** The part of an epoch that is done. */
export interface PartialEpoch {
  batches: number;
  steps: number;
  examples: number;
  lossSum: number;
  /** Repeats the epoch's order, if it was shuffled. */
  shuffleKey?: number;
  /** How feeds that hold the whole set were cut. */
  rows?: number;
  batchSize?: number;
}

export interface Position {
  version: 1;
  epochs: EpochResult[];
  current: PartialEpoch;
}

export const startOfEpoch = (): PartialEpoch => ({ batches: 0, steps: 0, examples: 0, lossSum: 0 });

export const startOfFit = (): Position => ({ version: 1, epochs: [], current: startOfEpoch() });

/** JSON has no numbers that are not finite, and a loss may be one. */
export function writePosition(position: Position): string {
  return JSON.stringify(position, (_, value) =>
    typeof value === 'number' && !Number.isFinite(value) ? String(value) : value,
  );
}

export function readPosition(text: string, checkpointName: string): Position {
  try {
    const position: Position = JSON.parse(text, (_, value) => (typeof value === 'string' ? Number(value) : value));
    const { batches, steps, examples, lossSum } = position.current;
    const areCounts = [batches, steps, examples].every((count) => Number.isSafeInteger(count) && count >= 0);
    const areLosses = [lossSum, ...position.epochs.map(({ loss }) => loss)].every((loss) => typeof loss === 'number');
    if (position.version === 1 && areCounts && areLosses) return position;
  } catch {
    // The error below says more.
  }
  throw invalidArgument(
    `The progress in the checkpoint '${checkpointName}' is damaged, or comes from a newer gradlet.`,
  );
}
