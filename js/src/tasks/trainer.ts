import { ErrorCode, GradletError, invalidArgument } from '../base/errors.js';
import type { Dataset, TrainingSession } from '../index.js';
import { isRecord } from './data/table.js';
import { destinationOf, saveFiles } from './models/save.js';
import { OPENERS } from './open.js';
import {
  checkEvaluateOptions,
  checkFitOptions,
  checkPredictOptions,
  checkPrepareOptions,
  checkTrainerOptions,
  requireChoice,
} from './options.js';
import type {
  Columns,
  Data,
  DataPair,
  EvaluateOptions,
  Files,
  FitOptions,
  Folder,
  Learner,
  Metrics,
  PredictOptions,
  PrepareOptions,
  Report,
  Task,
  Tasks,
  TrainerOptions,
} from './types.js';

/** Takes a user's examples to a model that they can ship. */
export class Trainer<Name extends Task = Task> {
  readonly task: Name;
  readonly #onProgress: TrainerOptions['onProgress'];
  #learner: Learner | undefined;
  /** Those of the last fit, which serve for other data that has them. */
  #columns: Columns | undefined;
  /** Stops the fit that is under way, and tells when it has ended. */
  #fitting: { stopper: AbortController; ended: Promise<unknown> } | undefined;

  private constructor(task: Name, learner: Learner, { onProgress }: TrainerOptions) {
    this.task = task;
    this.#learner = learner;
    this.#onProgress = onProgress;
  }

  /**
   * `model` is a hub id, a URL or a folder in transformers.js's layout, such as one that `save` wrote. Without it, the
   * task's default is used. For pictures, `'scratch'` is a small network that needs no download.
   */
  static async create<Name extends Task>(
    task: Name,
    model?: Folder | null,
    options: TrainerOptions = {},
  ): Promise<Trainer<Name>> {
    requireChoice(task ?? null, 'task', Object.keys(OPENERS));
    checkTrainerOptions(options);
    options.signal?.throwIfAborted();
    const learner = await OPENERS[task](model ?? undefined, { ...options, seed: options.seed ?? 0 });
    if (options.signal?.aborted) await learner.release();
    options.signal?.throwIfAborted();
    return new Trainer(task, learner, options);
  }

  /** The class names, in the order of the model's outputs. */
  get labels(): string[] {
    return [...this.#live().labels];
  }

  /** The session of the whole model. A fit may replace it, and a table has none before its first. */
  get session(): TrainingSession | undefined {
    return this.#live().session;
  }

  /** Learns from `data`, and goes on from what has been learned before. */
  async fit(data: Data, options: FitOptions = {}): Promise<Report> {
    const learner = this.#live();
    checkFitOptions(options);
    if (this.#fitting)
      throw new GradletError(ErrorCode.fail, 'This trainer is already in a fit. Await it, or stop it by its signal.');
    const { signal, onProgress = this.#onProgress } = options;
    signal?.throwIfAborted();
    const stopper = new AbortController();
    const stop = (): void => stopper.abort(signal?.reason);
    signal?.addEventListener('abort', stop);
    const report = learner.fit(data, { ...options, onProgress, usualColumns: this.#columns, signal: stopper.signal });
    this.#fitting = { stopper, ended: report.catch(() => undefined) };
    try {
      const finished = await report;
      this.#columns = options.columns ?? this.#columns;
      return finished;
    } catch (error) {
      // A download that was stopped reports that in its own words.
      throw stopper.signal.aborted && (error as Error)?.cause === stopper.signal.reason ? stopper.signal.reason : error;
    } finally {
      signal?.removeEventListener('abort', stop);
      this.#fitting = undefined;
    }
  }

  /** Sets the session up for training, and gives the data as its batches, for a loop such as `joinFederation`'s. */
  async prepare(
    data: DataPair<Data>,
    options: PrepareOptions = {},
  ): Promise<DataPair<Dataset> & { session: TrainingSession }> {
    const learner = this.#live();
    checkPrepareOptions(options);
    if (this.#fitting) throw new GradletError(ErrorCode.fail, 'This trainer is in a fit. Await it first.');
    if (!learner.prepare)
      throw invalidArgument(
        `Only classifiers of texts and pictures, and text generation, can be prepared. This task is '${this.task}'.`,
      );
    const batches = await learner.prepare(data, { onProgress: this.#onProgress, ...options });
    return { ...batches, session: learner.session as TrainingSession };
  }

  async evaluate(data: Data, options: EvaluateOptions = {}): Promise<Metrics> {
    checkEvaluateOptions(options);
    return this.#live().evaluate(data, { onProgress: this.#onProgress, ...options, usualColumns: this.#columns });
  }

  predict(input: Tasks[Name]['input'], options?: PredictOptions): Promise<Tasks[Name]['output']>;
  predict(inputs: readonly Tasks[Name]['input'][], options?: PredictOptions): Promise<Tasks[Name]['output'][]>;
  async predict(given: unknown, options: PredictOptions = {}): Promise<unknown> {
    const learner = this.#live();
    checkPredictOptions(options);
    const isConversation = this.task === 'text-generation' && Array.isArray(given) && isRecord(given[0]);
    if (!Array.isArray(given) || isConversation) return (await learner.predict([given], options))[0];
    return given.length > 0 ? learner.predict(given, options) : [];
  }

  /** The text of `predict`, in pieces as it is generated. */
  async *stream(input: Tasks['text-generation']['input'], options: PredictOptions = {}): AsyncGenerator<string> {
    const learner = this.#live();
    checkPredictOptions(options);
    if (!learner.stream)
      throw invalidArgument(`Only 'text-generation' streams, and this trainer's task is '${this.task}'.`);
    yield* learner.stream(input, options);
  }

  /** The result by path: what `save` writes. */
  async files(): Promise<Files> {
    return this.#live().files();
  }

  async save(folder: string | URL | FileSystemDirectoryHandle): Promise<void> {
    await saveFiles(await destinationOf(folder), await this.files());
  }

  /** Stops any fit and frees the model. Any later call is an error. */
  async release(): Promise<void> {
    const [learner, fitting] = [this.#live(), this.#fitting];
    this.#learner = undefined;
    fitting?.stopper.abort(new GradletError(ErrorCode.fail, 'This trainer has been released.'));
    // A callback of the fit may be awaiting this call, so it must not wait for the fit.
    if (fitting) void fitting.ended.then(() => learner.release()).catch(() => undefined);
    else await learner.release();
  }

  #live(): Learner {
    if (this.#learner) return this.#learner;
    throw new GradletError(ErrorCode.fail, 'This trainer has been released.');
  }
}
