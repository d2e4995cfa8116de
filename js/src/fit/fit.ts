// The loop over a data set. It stays on the caller's thread, where the data and the callbacks are.
import { requireCount, requireTypes } from '../base/checks.js';
import { invalidArgument } from '../base/errors.js';
import { nextTask } from '../base/host.js';
import type { Feeds } from '../types/feeds.js';
import type { Dataset, EpochResult, FitOptions, FitProgress, FitResult } from '../types/fit-options.js';
import { type BatchSource, batchSource, copyRows, exampleCount } from './batches.js';
import { checkEvaluateOptions, scoreAll } from './evaluate.js';
import { Keeper } from './keeper.js';
import { type Position, startOfEpoch, startOfFit } from './position.js';
import type { Trainee } from './trainee.js';

function checkOptions(options: FitOptions): void {
  const own = ['epochs', 'shuffle', 'accumulate', 'validation', 'onStep', 'onEpoch', 'checkpoint', 'resume'];
  checkEvaluateOptions(options, own);
  requireCount(options.epochs, 'epochs');
  requireCount(options.accumulate, 'accumulate');
  requireTypes(options, 'boolean', 'shuffle', 'resume');
  requireTypes(options, 'function', 'onStep', 'onEpoch');
  if (options.resume && options.checkpoint === undefined) {
    throw invalidArgument("The option 'resume' needs 'checkpoint', which names what to resume from.");
  }
}

/** A mistake here would otherwise show only after a whole epoch. */
function checkValidation(source: BatchSource, inputNames: readonly string[]): void {
  const missing = inputNames.find((name) => source.table && source.table.feeds[name] === undefined);
  if (missing !== undefined) throw invalidArgument(`The input '${missing}' is missing in the validation data.`);
}

class Fitting {
  readonly #trainee: Trainee;
  readonly #options: FitOptions;
  readonly #epochs: number;
  readonly #accumulate: number;
  readonly #data: BatchSource;
  readonly #validation: BatchSource | undefined;
  readonly #keeper: Keeper | undefined;
  #position: Position = startOfFit();
  #stepsPerEpoch: number | undefined;
  /** Since this call began. The clock's start moves on by the time spent in callbacks, which may be a pause. */
  readonly #run = { steps: 0, examples: 0, start: 0 };

  constructor(trainee: Trainee, data: Dataset, options: FitOptions) {
    checkOptions(options);
    const { epochs = 1, accumulate = 1, validation, checkpoint } = options;
    this.#trainee = trainee;
    this.#options = options;
    this.#epochs = epochs;
    this.#accumulate = accumulate;
    this.#data = batchSource(data, 'the data', options, trainee.fixedBatchSize);
    if (validation !== undefined) {
      this.#validation = batchSource(validation, 'the validation data', options, trainee.fixedBatchSize);
      checkValidation(this.#validation, trainee.evalInputNames());
    }
    if (checkpoint !== undefined) this.#keeper = new Keeper(trainee, checkpoint);
  }

  async run(): Promise<FitResult> {
    const { signal, resume = false, onEpoch } = this.#options;
    signal?.throwIfAborted();
    if (this.#keeper) this.#position = await this.#keeper.start(resume);
    const position = this.#position;
    this.#run.start = performance.now();
    try {
      while (position.epochs.length < this.#epochs) {
        signal?.throwIfAborted();
        await this.#train();
        const result = await this.#summarise();
        const progress = this.#progress();
        position.epochs.push(result);
        position.current = startOfEpoch();
        await this.#keeper?.save(position);
        await this.#notify(onEpoch, { ...progress, ...result });
      }
    } catch (error) {
      if (signal?.aborted) await this.#keeper?.saveIfBehind(position);
      throw error;
    }
    return { epochs: position.epochs };
  }

  get #epoch(): number {
    return this.#position.epochs.length + 1;
  }

  /** The order of this epoch's rows, if they are shuffled. A resumed epoch keeps the one that it began with. */
  async #arrange(): Promise<Uint32Array | undefined> {
    const { current } = this.#position;
    const { rows, batchSize } = this.#data.table ?? {};
    const isResumed = current.batches > 0;
    if (isResumed && (current.rows !== rows || current.batchSize !== batchSize)) {
      const describe = (count?: number, size?: number): string =>
        count === undefined ? 'a stream of batches' : `${count} examples in batches of ${size}`;
      throw invalidArgument(
        `The checkpoint was saved within an epoch of ${describe(current.rows, current.batchSize)}, so it cannot ` +
          `resume with ${describe(rows, batchSize)}. Its weights are loaded; leave out 'resume' to train on from them.`,
      );
    }
    Object.assign(current, { rows, batchSize });
    const shuffles = isResumed ? current.shuffleKey !== undefined : (this.#options.shuffle ?? true);
    if (rows === undefined || !shuffles) return undefined;
    const { key, order } = await this.#trainee.shuffle(rows, current.shuffleKey);
    current.shuffleKey = key;
    return order;
  }

  async #train(): Promise<void> {
    const { current } = this.#position;
    const { batches, count } = await this.#data.open(this.#epoch, current.batches, await this.#arrange());
    if (count !== undefined)
      this.#stepsPerEpoch = current.steps + Math.ceil((count - current.batches) / this.#accumulate);
    // A stream may fill the same arrays for its next batch.
    const mustCopy = this.#accumulate > 1 && !this.#data.table;
    let group: Feeds[] = [];
    for await (const batch of batches) {
      this.#options.signal?.throwIfAborted();
      group.push(mustCopy ? copyRows(batch) : batch);
      if (group.length < this.#accumulate) continue;
      await this.#step(group);
      group = [];
    }
    if (group.length > 0) await this.#step(group);
    this.#stepsPerEpoch = current.steps;
  }

  async #step(group: readonly Feeds[]): Promise<void> {
    const examples = group.reduce((sum, batch) => sum + exampleCount(batch), 0);
    const loss = await this.#trainee.step(group);
    const { current } = this.#position;
    current.batches += group.length;
    current.steps++;
    current.examples += examples;
    current.lossSum += examples * loss;
    this.#run.steps++;
    this.#run.examples += examples;
    await this.#keeper?.afterStep(this.#position);
    await this.#notify(this.#options.onStep, { ...this.#progress(), loss });
    await nextTask();
  }

  async #summarise(): Promise<EpochResult> {
    const { lossSum, examples } = this.#position.current;
    const result: EpochResult = { loss: lossSum / examples };
    if (this.#validation === undefined) return result;
    const { loss, accuracy } = await scoreAll(this.#trainee, this.#validation, this.#epoch, this.#options.signal);
    return { ...result, validationLoss: loss, ...(accuracy !== undefined && { validationAccuracy: accuracy }) };
  }

  #progress(): FitProgress {
    const [epoch, epochs, step] = [this.#epoch, this.#epochs, this.#position.current.steps];
    // A stream's epoch may be longer than its last.
    const steps = this.#stepsPerEpoch && Math.max(this.#stepsPerEpoch, step);
    const stepsLeft = steps && (epochs - epoch + 1) * steps - step;
    const seconds = (performance.now() - this.#run.start) / 1000;
    return {
      epoch,
      epochs,
      step,
      steps,
      progress: steps && (epoch - 1 + step / steps) / epochs,
      secondsElapsed: seconds,
      secondsLeft: stepsLeft && (stepsLeft * seconds) / Math.max(this.#run.steps, 1),
      // A page's clock is coarse, and may not have moved yet.
      examplesPerSecond: this.#run.examples / Math.max(seconds, 1e-4),
    };
  }

  async #notify<Report>(callback: ((report: Report) => unknown) | undefined, report: Report): Promise<void> {
    const before = performance.now();
    await callback?.(report);
    this.#run.start += performance.now() - before;
  }
}

export async function runFit(trainee: Trainee, data: Dataset, options: FitOptions): Promise<FitResult> {
  return new Fitting(trainee, data, options).run();
}
