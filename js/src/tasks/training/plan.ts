// Fills in the options of a fit from a task's defaults, and runs it.
import { invalidArgument, quotedList } from '../../base/errors.js';
import type * as gradlet from '../../index.js';
import type { Data, FitOptions, Method } from '../types.js';
import { batchesByLength, chunks, holdOut, type Split, seededRandom } from './sampling.js';

export interface Defaults {
  batchSize: number;
  learningRate: number;
  /** The epochs are as many as make this many steps, within `epochs`. */
  steps: number;
  epochs: readonly [least: number, most: number];
  /** Of early stopping, as a share of the epochs. */
  patience: number;
  /** As a share of the steps. */
  warmup: number;
  schedule?: gradlet.Schedule['type'];
  optimizer: gradlet.OptimizerOptions;
}

const DEFAULT_SHARE = 0.1;
const MOST_HELD_OUT = 2000;

export function methodOf({ method, lora }: FitOptions, allowed: readonly [Method, ...Method[]]): Method {
  const chosen = method ?? (lora ? 'lora' : allowed[0]);
  if (allowed.includes(chosen)) return chosen;
  throw invalidArgument(
    `The method '${chosen}' is not for this task and model. The methods are ${quotedList(allowed)}.`,
  );
}

/** What trains under `method`, beside any head. */
export const adaptationOf = (
  method: Method,
  { lora }: FitOptions,
): Pick<gradlet.TrainingOptions, 'lora' | 'trainable'> =>
  ({ head: {}, lora: { lora: { rank: 8, alpha: 2 * (lora?.rank ?? 8), ...lora } }, full: { trainable: [/./] } })[
    method
  ];

/** By default, a stratum of fewer than `least` examples keeps them all for training. */
export async function splitOf<Item>(
  items: Item[],
  { validation }: FitOptions,
  how: { seed: number; least: number; stratumOf?: (item: Item) => unknown; read: (data: Data) => Promise<Item[]> },
): Promise<Split<Item>> {
  if (validation !== undefined && typeof validation !== 'number')
    return { training: items, validation: await how.read(validation) };
  const share = validation ?? Math.min(DEFAULT_SHARE, MOST_HELD_OUT / items.length);
  return holdOut(items, share, { ...how, least: validation === undefined ? how.least : 2 });
}

/** Batches that are made only when their turn comes. */
export const lazily = <Group>(
  groups: readonly Group[],
  feedsOf: (group: Group, index: number) => gradlet.Feeds | Promise<gradlet.Feeds>,
): gradlet.Batches => ({
  length: groups.length,
  async *[Symbol.asyncIterator]() {
    for (const [index, group] of groups.entries()) yield feedsOf(group, index);
  },
});

export class Plan {
  readonly batchSize: number;
  readonly epochs: number;
  /** Without the rate, which a session that is used again takes later. */
  readonly optimizer: gradlet.OptimizerOptions;
  readonly learningRate: number;
  readonly #options: FitOptions;
  readonly #defaults: Defaults;
  readonly #batchCount: number;

  constructor(options: FitOptions, defaults: Defaults, examples: number) {
    const { learningRate, ...optimizer } = { ...defaults.optimizer, ...options.optimizer };
    const [least, most] = defaults.epochs;
    this.#options = options;
    this.#defaults = defaults;
    this.optimizer = optimizer;
    this.learningRate = options.learningRate ?? learningRate ?? defaults.learningRate;
    this.batchSize = options.batchSize ?? Math.min(defaults.batchSize, examples);
    this.#batchCount = Math.ceil(examples / this.batchSize);
    this.epochs = options.epochs ?? Math.max(least, Math.min(most, Math.ceil(defaults.steps / this.#batchCount)));
  }

  /** An epoch's batches depend only on the seed, so a run that resumes sees the same ones. */
  batchesOf<Item>(items: readonly Item[], seed: number, lengthOf: (item: Item) => number): Item[][] {
    const { shuffle = true, dropLast } = this.#options;
    const batches = shuffle
      ? batchesByLength(items, this.batchSize, lengthOf, seededRandom(seed))
      : chunks(items, this.batchSize);
    return dropLast ? batches.filter(({ length }) => length === this.batchSize) : batches;
  }

  /** The session's optimizer must be at its start. */
  async run(
    session: gradlet.TrainingSession,
    data: gradlet.Dataset,
    validation: gradlet.Dataset | undefined,
    batchCount = this.#batchCount,
  ): Promise<gradlet.FitResult> {
    const { accumulate, shuffle, dropLast, signal, onEpoch, onLoss, checkpoint, resume, schedule } = this.#options;
    const { patience, warmup, schedule: type = 'cosine' } = this.#defaults;
    const totalSteps = schedule?.totalSteps ?? this.epochs * Math.ceil(batchCount / (accumulate ?? 1));
    const setPace = async (): Promise<void> => {
      await session.setLearningRate(this.learningRate);
      await session.setSchedule(
        schedule === null ? null : { type, warmupSteps: Math.floor(warmup * totalSteps), ...schedule, totalSteps },
      );
    };
    await setPace();
    // The session's fit loads the checkpoint itself, and its first report is the first chance to change what that set.
    let revising: Promise<void> | undefined;
    const reviseAndReport = async (report: gradlet.StepReport): Promise<unknown> => {
      revising ??= setPace();
      await revising;
      return this.#options.onStep?.(report);
    };
    const onStep = resume && this.#options.revise ? reviseAndReport : this.#options.onStep;
    const stopsByDefault = validation !== undefined && this.#options.epochs === undefined;
    const { earlyStopping = stopsByDefault && { patience: Math.ceil(patience * this.epochs) } } = this.#options;
    const batching = typeof data === 'function' ? {} : { batchSize: this.batchSize, shuffle, dropLast };
    const options = {
      epochs: this.epochs,
      ...batching,
      accumulate,
      validation,
      signal,
      onStep,
      onEpoch,
      onLoss,
      checkpoint,
      resume,
    };
    return session.fit(data, { ...options, earlyStopping: earlyStopping || undefined });
  }
}

/** Drops the moments and the count of steps, and keeps the weights. */
export async function restartOptimizer(session: gradlet.TrainingSession): Promise<void> {
  await session.loadCheckpoint(await session.saveCheckpoint({ optimizerState: false, trainableOnly: true }));
}

/** The options for learning the held-out examples too. That is not saved, and only `onProgress` hears of it. */
export const unreported = ({
  onStep,
  onLoss,
  checkpoint,
  resume,
  earlyStopping,
  ...others
}: FitOptions): FitOptions => ({
  ...others,
  onEpoch: ({ epoch, epochs }) =>
    others.onProgress?.({ stage: 'refit', file: 'examples', loaded: epoch, total: epochs }),
});
