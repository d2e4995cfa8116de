// Drives the engine's loop from the caller's thread, where the data and the callbacks are.
import { requireTypes } from '../base/checks.js';
import { warnOnce } from '../base/env.js';
import { invalidArgument, messageOf, releasedError } from '../base/errors.js';
import { nextTask } from '../base/host.js';
import type { Task } from '../engine/tasks.js';
import type { Dataset, EpochReport, FitOptions, FitResult } from '../types/fit-options.js';
import { Clock } from './clock.js';
import { type CallEngine, checkEvaluateOptions, unlessAborted } from './driving.js';
import { Keeper } from './keeper.js';
import { type BatchSource, batchSource, type CallUser } from './sources.js';

/** What a fit needs of its session. */
export interface Trainee {
  call: CallEngine;
  readonly modelHoldsWeights: boolean;
  /** Counts the user's calls that may have changed the session. */
  changeCount(): number;
}

function checkOptions(options: FitOptions): void {
  const own = ['epochs', 'shuffle', 'accumulate', 'validation', 'earlyStopping', 'onStep', 'onEpoch'];
  checkEvaluateOptions(options, [...own, 'onLoss', 'checkpoint', 'resume']);
  requireTypes(options, 'boolean', 'shuffle', 'resume');
  requireTypes(options, 'function', 'onStep', 'onEpoch', 'onLoss');
  if (options.resume && options.checkpoint === undefined) {
    throw invalidArgument("The option 'resume' needs 'checkpoint', which names what to resume from.");
  }
}

export class Fitting {
  readonly #trainee: Trainee;
  readonly #options: FitOptions;
  readonly #data: BatchSource;
  readonly #validation: BatchSource | undefined;
  readonly #keeper: Keeper | undefined;
  /** The user's signal and a release both stop it. Only a release ends the wait for a callback, which may await it. */
  readonly #stopper = new AbortController();
  readonly #release = new AbortController();
  #isInCallback = false;
  #onLoss: FitOptions['onLoss'];
  #cursor = 0;

  constructor(trainee: Trainee, data: Dataset, options: FitOptions) {
    checkOptions(options);
    const { validation, checkpoint } = options;
    const callUser: CallUser = (code) => unlessAborted(code(), this.#stopper.signal);
    this.#trainee = trainee;
    this.#options = { ...options };
    this.#onLoss = options.onLoss;
    this.#data = batchSource(data, 'the data', callUser);
    if (validation !== undefined && typeof validation !== 'number')
      this.#validation = batchSource(validation, 'the validation data', callUser);
    if (checkpoint !== undefined) this.#keeper = new Keeper(trainee.call, checkpoint, trainee.modelHoldsWeights);
  }

  /** Whether it will end without waiting for the user's code. */
  get isEnding(): boolean {
    return Boolean(this.#options.signal?.aborted) && !this.#isInCallback;
  }

  stopForRelease(): void {
    const { signal } = this.#options;
    this.#stopper.abort(signal?.aborted ? signal.reason : releasedError('fit'));
    this.#release.abort(this.#stopper.signal.reason);
  }

  async run(): Promise<FitResult> {
    const { call } = this.#trainee;
    const { signal, resume = false, onStep, onEpoch, onLoss, ...settings } = this.#options;
    signal?.throwIfAborted();
    const stop = (): void => this.#stopper.abort(signal?.reason);
    signal?.addEventListener('abort', stop);
    try {
      this.#cursor = await call('fit', {
        ...settings,
        data: this.#data.description,
        validation: this.#validation?.description ?? settings.validation,
        checkpoint: this.#keeper?.timing,
        reportSteps: onStep !== undefined,
        keepLosses: onLoss !== undefined,
      });
      await this.#keeper?.start(this.#cursor, resume);
      const clock = new Clock();
      await this.#doTasks(clock).catch((error) => this.#endAfter(error, clock));
      return (await call('fitResult', this.#cursor)) as FitResult;
    } finally {
      signal?.removeEventListener('abort', stop);
      this.#data.close?.();
      this.#validation?.close?.();
      await call('fitClose', this.#cursor).catch(() => undefined);
    }
  }

  async #doTasks(clock: Clock): Promise<void> {
    const { call } = this.#trainee;
    for (let task = await call('fitTask', this.#cursor); task.kind !== 'done'; ) {
      if (task.kind === 'save') {
        await this.#keeper?.save(this.#cursor);
        task = await call('fitFinish', this.#cursor);
      } else if (task.kind === 'reportStep' || task.kind === 'reportEpoch') {
        await this.#report(task, clock);
        task = await call('fitFinish', this.#cursor);
      } else {
        await nextTask();
        this.#stopper.signal.throwIfAborted();
        const isTraining = task.kind === 'train';
        const delivery = await ((!isTraining && this.#validation) || this.#data).read(task);
        task = await call('fitFinish', this.#cursor, { graph: isTraining ? 'train' : 'eval', ...delivery });
        if (isTraining && delivery.batches.length > 0) clock.steps++;
        if (isTraining) await this.#reportLosses(task, clock);
      }
    }
  }

  /** `task` is the one that follows the steps. */
  async #reportLosses(task: Task, clock: Clock): Promise<void> {
    if (this.#onLoss === undefined) return;
    const losses = await this.#trainee.call('fitLosses', this.#cursor);
    // One that throws is not called again.
    const onLoss = this.#onLoss;
    this.#onLoss = undefined;
    for (const made of losses) onLoss({ ...clock.progressAt({ ...task, ...made }), loss: made.loss });
    this.#onLoss = onLoss;
  }

  /** A report that is not finished stays in the checkpoint, and a resumed run makes it first. */
  async #report(task: Task, clock: Clock): Promise<void> {
    const { call, changeCount } = this.#trainee;
    const callback = task.kind === 'reportStep' ? this.#options.onStep : this.#options.onEpoch;
    if (callback === undefined) return;
    const report: EpochReport = { ...clock.progressAt(task), loss: task.loss };
    if (task.kind === 'reportEpoch')
      Object.assign(report, ((await call('fitResult', this.#cursor)) as FitResult).epochs.at(-1));
    // Programs copy or upload the epoch's checkpoint in this callback. The save after it adds what the callback changes.
    if (task.kind === 'reportEpoch') await this.#keeper?.save(this.#cursor);
    const release = this.#release.signal;
    release.throwIfAborted();
    const changesBefore = changeCount();
    let isReleasedByCallback = true;
    this.#isInCallback = true;
    try {
      await clock.without(async () => {
        const outcome = callback(report);
        isReleasedByCallback = release.aborted;
        if (typeof outcome === 'object') await unlessAborted(outcome, release);
      });
    } catch (error) {
      // Only a callback that was cut short before it changed anything can safely be made again.
      const isCutShort = release.aborted && !isReleasedByCallback && changeCount() === changesBefore;
      if (!isCutShort) await call('fitFinish', this.#cursor).catch(() => undefined);
      throw error;
    } finally {
      this.#isInCallback = false;
    }
  }

  /** However it ends, the good steps are saved and reported. */
  async #endAfter(error: unknown, clock: Clock): Promise<never> {
    const nextTaskOfFit = (): Promise<Task> => this.#trainee.call('fitTask', this.#cursor);
    let cause = error;
    const task = await nextTaskOfFit().catch((earlier) => {
      // A step that was still in flight has failed, and it came first.
      cause = earlier;
      return nextTaskOfFit().catch(() => {
        cause = error;
        return undefined;
      });
    });
    await this.#saveAfter(cause, task);
    if (task) await this.#reportLosses(task, clock).catch(() => undefined);
    throw cause;
  }

  async #saveAfter(cause: unknown, task: Task | undefined): Promise<void> {
    if (this.#keeper === undefined) return;
    try {
      if (!task?.isSaved) await this.#keeper.save(this.#cursor);
    } catch (error) {
      // Whoever stops a run takes the signal's reason to mean that it was saved.
      if (this.#stopper.signal.aborted && cause === this.#stopper.signal.reason) throw error;
      if (task?.kind !== 'save') warnOnce(`The steps since the last checkpoint were not saved. ${messageOf(error)}`);
    }
  }
}
