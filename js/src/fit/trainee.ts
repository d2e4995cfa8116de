import type { BatchScore } from '../engine/training.js';
import type { Feeds } from '../types/feeds.js';

/** What a loop over a data set needs of a session. `TrainingEngine` does the work. */
export interface Trainee {
  /** 0 if the model takes batches of any size. */
  readonly fixedBatchSize: number;
  /** Whether frozen weights can be had again without a checkpoint. */
  readonly modelHoldsWeights: boolean;
  evalInputNames(): readonly string[];
  step(batches: readonly Feeds[]): Promise<number>;
  score(batch: Feeds): Promise<BatchScore>;
  shuffle(count: number, key: number | undefined): Promise<{ key: number; order: Uint32Array }>;
  keepCheckpoint(name: string, trainableOnly: boolean, progress: string): Promise<void>;
  takeUpCheckpoint(name: string): Promise<unknown>;
}
