import { Tensor } from 'onnxruntime-common';
import type { Frame } from './engine/frame.js';
import type { CallName } from './engine/module.js';
import { writeOptionTree } from './engine/option-tree.js';
import { readTensor, takeFile, takeStrings, writeTensor } from './engine/tensors.js';
import { ErrorCode, GradletError, invalidArgument } from './errors.js';
import { type RunOptions, requireObject, type SessionOptions, writeRunOptions } from './ort-options.js';
import { type Feeds, type Fetches, type Outputs, type RunArguments, run, type Signature } from './run.js';
import { Session, type SessionHandle } from './session.js';
import { isBuffer, type Source } from './source.js';
import { openArtifacts, openModel } from './training-files.js';
import type { Artifacts, SaveOptions, Schedule, TrainingOptions } from './training-options.js';

/** Numbered as in the C ABI. */
const Graph = { train: 0, eval: 1, predict: 2 } as const;
type Graph = (typeof Graph)[keyof typeof Graph];

/** Trains a model: a plain ONNX file through `fromModel`, or ONNX Runtime's artifacts through `create`. */
export class TrainingSession extends Session {
  /** The training names again, where onnxruntime-web keeps them. */
  readonly handler: Signature;
  readonly #hasEvalModel: boolean;
  readonly #signatures = new Map<Graph, Signature>();
  readonly #optionalNames = new Map<Graph, readonly string[]>();

  private constructor(engine: SessionHandle, hasEvalModel: boolean) {
    super(engine);
    this.#hasEvalModel = hasEvalModel;
    this.handler = this.#signature(Graph.train);
  }

  /** Trains from the files that ONNX Runtime's `generate_artifacts` writes. */
  static async create(artifacts: Artifacts, sessionOptions: SessionOptions = {}): Promise<TrainingSession> {
    return new TrainingSession(await openArtifacts(artifacts, sessionOptions), Boolean(artifacts.evalModel));
  }

  /** Trains an ordinary ONNX model. */
  static async fromModel(
    source: Source,
    options: TrainingOptions,
    sessionOptions: SessionOptions = {},
  ): Promise<TrainingSession> {
    return new TrainingSession(await openModel(source, options, sessionOptions), true);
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
    return this.#signature(Graph.eval).inputNames;
  }

  get evalOutputNames(): readonly string[] {
    return this.#signature(Graph.eval).outputNames;
  }

  /** A train step, an optimizer step and a gradient reset in one call. */
  step(feeds: Feeds, options?: RunOptions): Promise<Outputs>;
  step(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Outputs>;
  async step(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.#run('step', 'GradletStep', Graph.train, feeds, rest);
  }

  /** Computes the loss and adds its gradients to those since the last reset. */
  runTrainStep(feeds: Feeds, options?: RunOptions): Promise<Outputs>;
  runTrainStep(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Outputs>;
  async runTrainStep(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.#run('runTrainStep', 'OrtTrainingRunTrainStep', Graph.train, feeds, rest);
  }

  /** Computes the loss with no dropout and with running statistics, and changes nothing. */
  runEvalStep(feeds: Feeds, options?: RunOptions): Promise<Outputs>;
  runEvalStep(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Outputs>;
  async runEvalStep(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.#run('runEvalStep', 'OrtTrainingEvalStep', Graph.eval, feeds, rest);
  }

  /** The model's own outputs with the live weights. It needs no labels, and ignores any that it is given. */
  predict(feeds: Feeds, options?: RunOptions): Promise<Outputs>;
  predict(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Outputs>;
  async predict(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.#run('predict', 'GradletPredict', Graph.predict, feeds, rest);
  }

  /** Updates the parameters from the gradients, which it does not clear. */
  async runOptimizerStep(options?: RunOptions): Promise<void> {
    this.use('runOptimizerStep', (frame, handle) =>
      frame.call('OrtTrainingOptimizerStep', handle, writeRunOptions(frame, options)),
    );
  }

  /** Makes the next train step overwrite the gradients instead of adding to them. */
  async lazyResetGrad(): Promise<void> {
    this.use('lazyResetGrad', (frame, handle) => frame.call('OrtTrainingLazyResetGrad', handle));
  }

  /** How many elements the parameters have. */
  async getParametersSize(trainableOnly = true): Promise<number> {
    return this.#flatSize('getParametersSize', trainableOnly);
  }

  /** A copy of the parameters as one float32 tensor, in the order of `getParameters`. */
  async getContiguousParameters(trainableOnly = true): Promise<Tensor> {
    const size = this.#flatSize('getContiguousParameters', trainableOnly);
    return this.use('getContiguousParameters', (frame, handle) => {
      const flat = writeTensor(frame, new Tensor(new Float32Array(size)), 'The buffer');
      frame.call('OrtTrainingCopyParametersToBuffer', handle, flat, size, Boolean(trainableOnly));
      return readTensor(frame, flat);
    });
  }

  /** The reverse of `getContiguousParameters`. It takes the floats, or their little-endian bytes. */
  async loadParametersBuffer(buffer: Uint8Array | Float32Array, trainableOnly = true): Promise<void> {
    const size = this.#flatSize('loadParametersBuffer', trainableOnly);
    if (!/^\[object (Uint8|Float32)Array]$/.test(Object.prototype.toString.call(buffer))) {
      throw new TypeError("'buffer' must be a Uint8Array or a Float32Array.");
    }
    if (buffer.byteLength !== 4 * size) {
      throw invalidArgument(`The ${size} parameters take ${4 * size} bytes, but the buffer has ${buffer.byteLength}.`);
    }
    // The bytes may start at an offset that a Float32Array cannot.
    const floats = new Float32Array(new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.byteLength).slice().buffer);
    this.use('loadParametersBuffer', (frame, handle) => {
      const flat = writeTensor(frame, new Tensor(floats), 'The buffer');
      frame.call('OrtTrainingCopyParametersFromBuffer', handle, flat, size, Boolean(trainableOnly));
    });
  }

  /** Copies of the named parameters. By default, of all of them, frozen ones and running statistics too. */
  async getParameters(names?: readonly string[]): Promise<Outputs> {
    return this.#getByName('getParameters', 'GradletGetParameter', names, false);
  }

  /** Sets the parameters that `values` names: all of them, or none if one does not fit. */
  async setParameters(values: Feeds): Promise<void> {
    this.#setByName('setParameters', 'GradletSetParameters', values);
  }

  /** Copies of the accumulated gradients. By default, of every trainable parameter. */
  async getGradients(names?: readonly string[]): Promise<Outputs> {
    return this.#getByName('getGradients', 'GradletGetGradient', names, true);
  }

  /** Replaces the accumulated gradients that `values` names, such as to mask them before an optimizer step. */
  async setGradients(values: Feeds): Promise<void> {
    this.#setByName('setGradients', 'GradletSetGradients', values);
  }

  /** The rate of the next optimizer step, with any schedule applied. */
  async getLearningRate(): Promise<number> {
    return this.use('getLearningRate', (frame, handle) => {
      const address = frame.allocate(8);
      frame.call('GradletGetLearningRate', handle, address);
      return new DataView(frame.bytesAt(address, 8).slice().buffer).getFloat64(0, true);
    });
  }

  /** Sets the rate that any schedule scales. Parameter groups with a rate of their own keep it. */
  async setLearningRate(rate: number): Promise<void> {
    if (typeof rate !== 'number') throw new TypeError("'rate' must be a number.");
    this.use('setLearningRate', (frame, handle) => frame.call('GradletSetLearningRate', handle, rate));
  }

  /** It counts every optimizer step so far, not just those from now on. `null` removes the schedule. */
  async setSchedule(schedule: Schedule | null): Promise<void> {
    this.use('setSchedule', (frame, handle) =>
      frame.call('GradletSetSchedule', handle, writeOptionTree(frame, { schedule })),
    );
  }

  /** Metadata that is saved with the checkpoint. Whole numbers are kept exactly, others as float32. */
  async setProperty(name: string, value: number | bigint | string): Promise<void> {
    requireNames([name]);
    this.use('setProperty', (frame, handle) =>
      frame.call('GradletSetProperty', handle, name, writeTensor(frame, propertyTensor(value), 'The value')),
    );
  }

  /** `undefined` if there is no such property. */
  async getProperty(name: string): Promise<number | bigint | string | undefined> {
    requireNames([name]);
    return this.use('getProperty', (frame, handle) => {
      const [tensor] = frame.results(1, (address) => frame.call('GradletGetProperty', handle, name, address));
      if (!tensor) return undefined;
      const [value] = readTensor(frame, frame.own('OrtReleaseTensor', tensor)).data;
      return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
    });
  }

  /** A checkpoint in ONNX Runtime's format. Training that resumes from it goes on bit for bit. */
  async saveCheckpoint(options: SaveOptions = {}): Promise<Uint8Array> {
    requireObject(options, 'options');
    const { optimizerState = true, trainableOnly = false, ...others } = options;
    const [name] = Object.keys(others);
    if (name !== undefined) {
      throw invalidArgument(`There is no option '${name}'. The options are 'optimizerState' and 'trainableOnly'.`);
    }
    return this.use('saveCheckpoint', (frame, handle) =>
      takeFile(frame, [frame.create('GradletSaveCheckpoint', handle, Boolean(optimizerState), Boolean(trainableOnly))]),
    );
  }

  /**
   * Goes on from a checkpoint's bytes, such as another adapter's. Parameters that it lacks stay as they are. The
   * gradients are dropped, and the optimizer starts afresh unless the checkpoint has its state.
   */
  async loadCheckpoint(checkpoint: Uint8Array | ArrayBufferLike): Promise<void> {
    if (!ArrayBuffer.isView(checkpoint) && !isBuffer(checkpoint)) {
      throw new TypeError("'checkpoint' must be a Uint8Array or an ArrayBuffer.");
    }
    const file = isBuffer(checkpoint) ? new Uint8Array(checkpoint) : checkpoint;
    this.use('loadCheckpoint', (frame, handle) => {
      const loaded = frame.create('OrtTrainingLoadCheckpoint', frame.copyBytes(file), file.byteLength);
      frame.call('GradletLoadCheckpoint', handle, frame.own('OrtTrainingReleaseCheckpoint', loaded));
    });
  }

  /** An ONNX model for inference, with the trained weights. By default it has the outputs of `predict`. */
  async exportModel(outputNames: readonly string[] = []): Promise<Uint8Array> {
    requireNames(outputNames);
    return this.use('exportModel', (frame, handle) => {
      const count = frame.allocate(4);
      const parts = frame.create(
        'GradletExportModelParts',
        handle,
        frame.copyTexts(outputNames),
        outputNames.length,
        count,
      );
      return takeFile(frame, frame.readWords(frame.own('OrtFree', parts), frame.readWords(count, 1)[0] ?? 0));
    });
  }

  #signature(graph: Graph, method = 'the name getters'): Signature {
    if (graph !== Graph.train && !this.#hasEvalModel) {
      // Programs compare the whole message with this.
      throw new GradletError(ErrorCode.fail, 'This training session has no evalModel loaded.');
    }
    const signature =
      this.#signatures.get(graph) ??
      this.use(method, (frame, handle) => {
        const counts = frame.results(2, (...addresses) =>
          frame.call('OrtTrainingGetModelInputOutputCount', handle, ...addresses, graph),
        );
        const namesOf = (isInput: boolean, length = 0): readonly string[] =>
          Object.freeze(
            Array.from({ length }, (_, index) =>
              frame.text('OrtTrainingGetModelInputOutputName', handle, index, isInput, graph),
            ),
          );
        this.#optionalNames.set(graph, takeStrings(frame, 'GradletGetOptionalInputNames', handle, graph));
        return { inputNames: namesOf(true, counts[0]), outputNames: namesOf(false, counts[1]) };
      });
    this.#signatures.set(graph, signature);
    return signature;
  }

  #run(method: string, call: CallName, graph: Graph, feeds: Feeds, rest: RunArguments): Outputs {
    const signature = this.#signature(graph, method);
    const optionalNames = this.#optionalNames.get(graph) ?? [];
    const inputCount = signature.inputNames.length + optionalNames.length;
    const spareNames =
      graph === Graph.predict ? [...this.inputNames, ...(this.#optionalNames.get(Graph.train) ?? [])] : [];
    const settings = { computesAll: true, optionalNames, spareNames };
    return this.use(method, (frame, handle) =>
      run(frame, signature, feeds, rest, settings, ({ inputs, outputs, outputNames, options }) =>
        frame.call(call, handle, inputs, inputCount, outputs, outputNames.length, options),
      ),
    );
  }

  #flatSize(method: string, trainableOnly: boolean): number {
    return this.use(method, (frame, handle) => {
      const [size = 0] = frame.results(1, (count) =>
        frame.call('OrtTrainingGetParametersSize', handle, count, Boolean(trainableOnly)),
      );
      return size;
    });
  }

  #getByName(method: string, call: CallName, names: readonly string[] | undefined, trainableOnly: boolean): Outputs {
    if (names !== undefined) requireNames(names);
    return this.use(method, (frame, handle) =>
      Object.fromEntries(
        (names ?? parameterNames(frame, handle, trainableOnly)).map((name) => [
          name,
          readTensor(frame, frame.own('OrtReleaseTensor', frame.create(call, handle, name))),
        ]),
      ),
    );
  }

  #setByName(method: string, call: CallName, values: Feeds): void {
    requireObject(values, 'values');
    this.use(method, (frame, handle) => {
      const entries = Object.entries(values);
      const names = frame.copyTexts(Object.keys(values));
      const tensors = frame.copyWords(
        entries.map(([name, value]) => writeTensor(frame, value, `The value for '${name}'`)),
      );
      frame.call(call, handle, names, tensors, entries.length);
    });
  }
}

/** onnxruntime-web's names for these types. */
export declare namespace TrainingSession {
  type SessionOptions = import('./ort-options.js').SessionOptions;
  type RunOptions = import('./ort-options.js').RunOptions;
  type FeedsType = Feeds;
  type FetchesType = Fetches;
  type ReturnType = Outputs;
  type UriOrBuffer = Source;
}

function propertyTensor(value: number | bigint | string): Tensor {
  if (typeof value === 'string') return new Tensor('string', [value]);
  if (typeof value === 'number' && !Number.isSafeInteger(value)) return new Tensor('float32', [value]);
  if (typeof value !== 'number' && (typeof value !== 'bigint' || value !== BigInt.asIntN(64, value))) {
    throw new TypeError('A property must be a string, a number or a 64-bit bigint.');
  }
  return new Tensor('int64', [BigInt(value)]);
}

function requireNames(names: readonly string[]): void {
  if (!Array.isArray(names) || names.some((name) => typeof name !== 'string')) {
    throw new TypeError('Names must be strings, and several go in an array.');
  }
}

function parameterNames(frame: Frame, handle: number, trainableOnly: boolean): string[] {
  const [count = 0] = frame.results(1, (address) => frame.call('GradletGetParameterCount', handle, address));
  const isTrainable = frame.allocate(1);
  const names: string[] = [];
  for (let index = 0; index < count; index++) {
    const name = frame.text('GradletGetParameterName', handle, index, isTrainable);
    if (!trainableOnly || frame.bytesAt(isTrainable, 1)[0] === 1) names.push(name);
  }
  return names;
}
