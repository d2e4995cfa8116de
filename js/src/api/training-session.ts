import type { Tensor } from 'onnxruntime-common';
import { ErrorCode, GradletError, noEvalModelError, releasedError } from '../base/errors.js';
import type { Opened } from '../engine/link.js';
import type { TrainingDescription, TrainingEngine } from '../engine/training.js';
import type { CallEngine } from '../fit/driving.js';
import { evaluate } from '../fit/evaluate.js';
import { Fitting, type Trainee } from '../fit/fit.js';
import type { ExportOptions } from '../types/export-options.js';
import type {
  FeedDescription,
  Feeds,
  FeedsLike,
  Fetches,
  Outputs,
  Results,
  RunArguments,
  Signature,
} from '../types/feeds.js';
import type { Dataset, EvaluateOptions, Evaluation, FitOptions, FitResult } from '../types/fit-options.js';
import type { GenerateOptions } from '../types/generate-options.js';
import type { MemoryEstimate } from '../types/memory-estimate.js';
import type { RunOptions, SessionOptions } from '../types/session-options.js';
import type { Source } from '../types/source.js';
import type {
  Artifacts,
  LoadCheckpointOptions,
  ParameterInfo,
  SaveOptions,
  Schedule,
  TrainingOptions,
} from '../types/training-options.js';
import { generate } from './generate.js';
import { open, splitLoadOptions } from './open.js';
import { Session } from './session.js';

/** Trains a model: a plain ONNX file through `fromModel`, or ONNX Runtime's artifacts through `create`. */
export class TrainingSession extends Session<TrainingEngine> {
  /** The training names again, where onnxruntime-web keeps them. */
  readonly handler: Signature;
  readonly #description: TrainingDescription;
  readonly #trainee: Trainee;
  /** Those under way or waiting, and when the last of them has ended. */
  readonly #fittings = new Set<Fitting>();
  #fitsEnded: Promise<unknown> = Promise.resolve();

  private constructor({ link, description }: Opened<'model' | 'artifacts'>, modelHoldsWeights: boolean) {
    super(link, description.executionProvider);
    const { inputNames, outputNames } = description.training;
    this.handler = { inputNames, outputNames };
    this.#description = description;
    this.#trainee = {
      modelHoldsWeights,
      call: (method, ...args) => this.callInTurn(method, args),
      changeCount: () => this.changeCount,
    };
  }

  /** Trains from the files that ONNX Runtime's `generate_artifacts` writes. */
  static async create(artifacts: Artifacts, sessionOptions: SessionOptions = {}): Promise<TrainingSession> {
    const [loading, rest] = splitLoadOptions(sessionOptions);
    return new TrainingSession(await open('artifacts', [artifacts, rest], loading), false);
  }

  /** Trains an ordinary ONNX model. */
  static async fromModel(
    source: Source,
    options: TrainingOptions,
    sessionOptions: SessionOptions = {},
  ): Promise<TrainingSession> {
    const [[loading, rest], [sessionLoading, sessionRest]] = [
      splitLoadOptions(options),
      splitLoadOptions(sessionOptions),
    ];
    return new TrainingSession(
      await open('model', [source, rest, sessionRest], { ...sessionLoading, ...loading }),
      true,
    );
  }

  get trainingInputNames(): readonly string[] {
    return this.handler.inputNames;
  }

  get trainingOutputNames(): readonly string[] {
    return this.handler.outputNames;
  }

  /** The same as `trainingInputNames`. */
  get inputNames(): readonly string[] {
    return this.handler.inputNames;
  }

  /** The same as `trainingOutputNames`. */
  get outputNames(): readonly string[] {
    return this.handler.outputNames;
  }

  get evalInputNames(): readonly string[] {
    return this.#evalSignature().inputNames;
  }

  get evalOutputNames(): readonly string[] {
    return this.#evalSignature().outputNames;
  }

  /** Trains on a whole data set, a step at a time. Calls made meanwhile run between the steps. */
  async fit(data: Dataset, options: FitOptions = {}): Promise<FitResult> {
    if (this.isReleased) throw releasedError('fit');
    const fitting = new Fitting(this.#trainee, data, options);
    if ([...this.#fittings].some(({ isEnding }) => !isEnding))
      throw new GradletError(ErrorCode.fail, 'This session is already in a fit. Await it, or stop it by its signal.');
    const running = this.#fittings.size > 0 ? this.#fitsEnded.then(() => fitting.run()) : fitting.run();
    this.#fittings.add(fitting);
    const result = running.finally(() => this.#fittings.delete(fitting));
    this.#fitsEnded = result.catch(() => undefined);
    return result;
  }

  /** The loss of a data set as one large batch, and any accuracy. It changes nothing, and later calls wait for it. */
  async evaluate(data: Dataset, options: EvaluateOptions = {}): Promise<Evaluation> {
    if (this.isReleased) throw releasedError('evaluate');
    const call: CallEngine = (method, ...args) => this.callAtOnce(method, args);
    return this.turns.take(() => evaluate(call, (code) => this.turns.lend(code, options.signal), data, options));
  }

  /** The inputs of a train step. Given the dims of the model's own, it has the exact dims of labels and targets too. */
  describeFeeds(dimsByInput: Readonly<Record<string, readonly number[]>> = {}): Promise<FeedDescription[]> {
    return this.call('describeFeeds', dimsByInput);
  }

  /** The bytes that a train step would need at these dims of the model's inputs. It does not take them. */
  estimateMemory(dimsByInput: Readonly<Record<string, readonly number[]>> = {}): Promise<MemoryEstimate> {
    return this.call('estimateMemory', dimsByInput);
  }

  /** Yields the ids of the tokens that follow `ids`, from a language model with the live weights. */
  generate(ids: ArrayLike<number>, options: GenerateOptions = {}): AsyncGenerator<number, void, undefined> {
    const call: CallEngine = (method, ...args) =>
      this.isReleased ? Promise.reject(releasedError('generate')) : this.callInTurn(method, args);
    return generate(call, ids, options);
  }

  /** @internal */
  protected override endWork(): Promise<unknown> | undefined {
    for (const fitting of this.#fittings) fitting.stopForRelease();
    return this.#fittings.size > 0 ? this.#fitsEnded : undefined;
  }

  /** A train step, an optimizer step and a gradient reset in one call. */
  step(feeds: FeedsLike, options?: RunOptions): Promise<Results>;
  step(feeds: FeedsLike, fetches: Fetches, options?: RunOptions): Promise<Results>;
  step(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.call('step', feeds, rest);
  }

  /** Computes the loss and adds its gradients to those since the last reset. */
  runTrainStep(feeds: FeedsLike, options?: RunOptions): Promise<Results>;
  runTrainStep(feeds: FeedsLike, fetches: Fetches, options?: RunOptions): Promise<Results>;
  runTrainStep(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.call('runTrainStep', feeds, rest);
  }

  /** Computes the loss with no dropout and with running statistics, and changes nothing. */
  runEvalStep(feeds: FeedsLike, options?: RunOptions): Promise<Results>;
  runEvalStep(feeds: FeedsLike, fetches: Fetches, options?: RunOptions): Promise<Results>;
  runEvalStep(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.call('runEvalStep', feeds, rest);
  }

  /** The model's own outputs with the live weights. It needs no labels, and ignores any that it is given. */
  predict(feeds: FeedsLike, options?: RunOptions): Promise<Results>;
  predict(feeds: FeedsLike, fetches: Fetches, options?: RunOptions): Promise<Results>;
  predict(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.call('predict', feeds, rest);
  }

  /** Updates the parameters from the gradients, which it does not clear. */
  runOptimizerStep(options?: RunOptions): Promise<void> {
    return this.call('runOptimizerStep', options);
  }

  /** Makes the next train step overwrite the gradients instead of adding to them. */
  lazyResetGrad(): Promise<void> {
    return this.call('lazyResetGrad');
  }

  /** How many elements the parameters have. */
  getParametersSize(trainableOnly = true): Promise<number> {
    return this.call('getParametersSize', trainableOnly);
  }

  /** A copy of the parameters as one float32 tensor, in the order of `getParameters`. */
  getContiguousParameters(trainableOnly = true): Promise<Tensor> {
    return this.call('getContiguousParameters', trainableOnly);
  }

  /** The reverse of `getContiguousParameters`. It takes the floats, or their little-endian bytes. */
  loadParametersBuffer(buffer: Uint8Array | Float32Array, trainableOnly = true): Promise<void> {
    return this.call('loadParametersBuffer', buffer, trainableOnly);
  }

  /** What `getParameters` would give, without the values. */
  listParameters(): Promise<ParameterInfo[]> {
    return this.call('listParameters');
  }

  /** Copies of the named parameters. By default, of all of them, frozen ones and running statistics too. */
  getParameters(names?: readonly string[]): Promise<Outputs> {
    return this.call('getParameters', names) as Promise<Outputs>;
  }

  /** Sets the parameters that `values` names: all of them, or none if one does not fit. */
  setParameters(values: Feeds): Promise<void> {
    return this.call('setParameters', values);
  }

  /** Copies of the accumulated gradients. By default, of every trainable parameter. */
  getGradients(names?: readonly string[]): Promise<Outputs> {
    return this.call('getGradients', names) as Promise<Outputs>;
  }

  /** Replaces the accumulated gradients that `values` names, such as to mask them before an optimizer step. */
  setGradients(values: Feeds): Promise<void> {
    return this.call('setGradients', values);
  }

  /** The rate of the next optimizer step, with any schedule applied. */
  getLearningRate(): Promise<number> {
    return this.call('getLearningRate');
  }

  /** Sets the rate that any schedule scales. Parameter groups with a rate of their own keep it. */
  setLearningRate(rate: number): Promise<void> {
    return this.call('setLearningRate', rate);
  }

  /** It counts every optimizer step so far, not just those from now on. `null` removes the schedule. */
  setSchedule(schedule: Schedule | null): Promise<void> {
    return this.call('setSchedule', schedule);
  }

  /**
   * From now on optimizer steps add `mu * (w - the present w)` to each gradient, which keeps the weights near where
   * they are, as FedProx does. 0 ends that. Checkpoints do not hold it.
   */
  setProximalTerm(mu: number): Promise<void> {
    return this.call('setProximalTerm', mu);
  }

  /** Metadata that is saved with the checkpoint. Whole numbers are kept exactly, others as float32. */
  setProperty(name: string, value: number | bigint | string): Promise<void> {
    return this.call('setProperty', name, value);
  }

  /** `undefined` if there is no such property. */
  getProperty(name: string): Promise<number | bigint | string | undefined> {
    return this.call('getProperty', name);
  }

  /** A checkpoint in ONNX Runtime's format. Training that resumes from it goes on bit for bit. */
  saveCheckpoint(options: SaveOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    return this.call('saveCheckpoint', options) as Promise<Uint8Array<ArrayBuffer>>;
  }

  /**
   * Goes on from a checkpoint's bytes, such as another adapter's. Parameters that it lacks stay as they are. The
   * gradients are dropped, and the optimizer starts afresh unless the checkpoint has its state.
   */
  loadCheckpoint(checkpoint: Uint8Array | ArrayBufferLike, options: LoadCheckpointOptions = {}): Promise<void> {
    return this.call('loadCheckpoint', checkpoint, options);
  }

  /** Keeps a checkpoint as `checkpoints.save` does, but in pieces, so that it may have any size. */
  saveCheckpointAs(name: string, options: SaveOptions = {}): Promise<void> {
    return this.call('saveCheckpointAs', name, options);
  }

  /** Goes on from the checkpoint that is kept under `name`, in pieces. Resolves to whether there is one. */
  loadCheckpointFrom(name: string, options: LoadCheckpointOptions = {}): Promise<boolean> {
    return this.call('loadCheckpointFrom', name, options);
  }

  /** An ONNX model for inference, with the trained weights. By default it has the outputs of `predict`. */
  exportModel(outputNames: readonly string[] = []): Promise<Uint8Array<ArrayBuffer>> {
    return this.call('exportModel', outputNames) as Promise<Uint8Array<ArrayBuffer>>;
  }

  /**
   * The same model as files, by name, with no limit on its size. Its weights are in `${name}_data` if the source had
   * external data, or if the model would pass 2 GiB.
   */
  exportFiles(options: ExportOptions = {}): Promise<Record<string, Blob>> {
    return this.call('exportFiles', options);
  }

  /** The adapters as PEFT saves them, by file name: `adapter_config.json` and `adapter_model.safetensors`. */
  exportAdapter(): Promise<Record<string, Uint8Array<ArrayBuffer>>> {
    return this.call('exportAdapter') as Promise<Record<string, Uint8Array<ArrayBuffer>>>;
  }

  /**
   * Takes the weights and the alpha of such files, from any export of the model or from PEFT. Their modules and shapes
   * must be this session's. The gradients are dropped, and the optimizer starts afresh.
   */
  loadAdapter(files: Readonly<Record<string, Uint8Array | ArrayBufferLike>>): Promise<void> {
    return this.call('loadAdapter', files);
  }

  #evalSignature(): Signature {
    if (this.#description.evaluation === undefined) throw noEvalModelError();
    return this.#description.evaluation;
  }
}

/** onnxruntime-web's names for these types. */
export declare namespace TrainingSession {
  type SessionOptions = import('../types/session-options.js').SessionOptions;
  type RunOptions = import('../types/session-options.js').RunOptions;
  type FeedsType = Feeds;
  type FetchesType = Fetches;
  type ReturnType = Outputs;
  type UriOrBuffer = Source;
}
