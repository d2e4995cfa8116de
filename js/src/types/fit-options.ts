// The types of the arguments and results of `fit` and `evaluate`.
import type { FeedsLike } from './feeds.js';
import type { LoadCheckpointOptions } from './training-options.js';

/** If they have a `length`, progress is known from the first epoch on. */
export type Batches = (Iterable<FeedsLike> | AsyncIterable<FeedsLike>) & { readonly length?: number };

/** Feeds that hold the whole set along axis 0, an array of batches, or a function that gives an epoch's batches. */
export type Dataset = FeedsLike | readonly FeedsLike[] | ((about: { epoch: number }) => Batches | Promise<Batches>);

export interface EvaluateOptions {
  /** For feeds that hold the whole set. Default 32, or the model's own if it takes only one size. */
  batchSize?: number;
  /** Leaves out a last batch that is short, which a model with a fixed batch size cannot take. */
  dropLast?: boolean;
  /** Stops between steps. The call then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface Evaluation {
  loss: number;
  /** From 0 to 1, over the labels that are not ignored. A loss over classes has it, and so does `bceWithLogits`. */
  accuracy?: number;
}

export interface EpochResult {
  /** The mean over the epoch's examples. */
  loss: number;
  validationLoss?: number;
  validationAccuracy?: number;
}

/** For a stream with no `length`, the members that may be `undefined` are so until one epoch has ended. */
export interface FitProgress {
  /** Counts from 1. */
  epoch: number;
  epochs: number;
  /** Optimizer steps made in this epoch, and how many it has. */
  step: number;
  steps: number | undefined;
  /** From 0 to 1, over all epochs. */
  progress: number | undefined;
  /** These three leave out the time spent in callbacks. */
  secondsElapsed: number;
  secondsLeft: number | undefined;
  examplesPerSecond: number;
}

export interface StepReport extends FitProgress {
  /** Of this step's examples, before the update. */
  loss: number;
}

export interface EpochReport extends FitProgress, EpochResult {}

/** Beside what is set here, `fit` saves after each epoch and however it ends. */
export interface CheckpointOptions extends LoadCheckpointOptions {
  /** As for `checkpoints.save`: a name in the browser's storage, or a file's path under Node. */
  name: string;
  everySteps?: number;
  /** Default 30. */
  everySeconds?: number;
  /** As for `saveCheckpoint`. Default true for a session from `fromModel`, whose model has the other weights. */
  trainableOnly?: boolean;
}

export interface EarlyStopping {
  /** How many epochs in a row may pass with no improvement. */
  patience: number;
  /** A smaller fall of the loss is no improvement. Default 0. */
  minDelta?: number;
}

export interface FitOptions extends EvaluateOptions {
  /** Default 1. */
  epochs?: number;
  /** For feeds that hold the whole set. Default true. */
  shuffle?: boolean;
  /** How many batches make one optimizer step, as if they were one batch. Default 1. */
  accumulate?: number;
  /** Scored after each epoch. A number holds out that share of feeds that hold the whole set. */
  validation?: Dataset | number;
  /** Stops when the validation loss no longer falls, and ends with the weights of its best epoch. */
  earlyStopping?: EarlyStopping;
  /** Training waits for a promise that a callback returns. */
  onStep?: (report: StepReport) => unknown;
  onEpoch?: (report: EpochReport) => unknown;
  /**
   * Told of every step, in order, and never waited for. Unlike `onStep` it does not hold a GPU up, so the session may be
   * some steps further on.
   */
  onLoss?: (report: StepReport) => void;
  /** Where to save as training goes. */
  checkpoint?: string | CheckpointOptions;
  /** Goes on from `checkpoint`, if that exists, at the very batch where it was saved. */
  resume?: boolean;
}

export interface FitResult {
  /** After a resume, it starts with the earlier epochs. */
  epochs: EpochResult[];
  /** With `earlyStopping`: the epoch, from 1, whose weights the session now has. */
  bestEpoch?: number;
  stoppedEarly?: boolean;
}
