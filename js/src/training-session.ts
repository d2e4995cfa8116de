import { Tensor } from 'onnxruntime-common';
import { Frame } from './engine/frame.js';
import { loadEngine } from './engine/loader.js';
import type { CallName } from './engine/module.js';
import { writeOptionTree } from './engine/option-tree.js';
import { readTensor, writeTensor } from './engine/tensors.js';
import { invalidArgument } from './errors.js';
import { chooseProvider, type RunOptions, requireObject, type SessionOptions, writeRunOptions, writeSessionOptions } from './ort-options.js';
import { type Feeds, type Fetches, type Outputs, type RunArguments, run, type Signature } from './run.js';
import { Session, type SessionHandle } from './session.js';
import { readSource, type Source } from './source.js';
import type { Artifacts, TrainingOptions } from './training-options.js';

/** Numbered as in the C ABI. */
const Graph = { train: 0, eval: 1, predict: 2 } as const;
type Graph = (typeof Graph)[keyof typeof Graph];

const NO_FILE = [0, 0] as const;

/** Trains a model: a plain ONNX file through `fromModel`, or ONNX Runtime's artifacts through `create`. */
export class TrainingSession extends Session {
  /** The training names again, where onnxruntime-web keeps them. */
  readonly handler: Signature;
  readonly #signatures = new Map<Graph, Signature>();

  private constructor(engine: Omit<SessionHandle, 'release'>) {
    super({ ...engine, release: 'OrtTrainingReleaseSession' });
    this.handler = this.#signature(Graph.train);
  }

  /** Trains from the files that ONNX Runtime's `generate_artifacts` writes. */
  static async create(artifacts: Artifacts, sessionOptions: SessionOptions = {}): Promise<TrainingSession> {
    requireObject(artifacts, 'artifacts');
    const executionProvider = chooseProvider(sessionOptions);
    const [module, checkpointFile, ...models] = await Promise.all([
      loadEngine(),
      readSource(artifacts.checkpointState, 'checkpoint'),
      readSource(artifacts.trainModel, 'training model'),
      artifacts.evalModel ? readSource(artifacts.evalModel, 'eval model') : undefined,
      artifacts.optimizerModel ? readSource(artifacts.optimizerModel, 'optimizer model') : undefined,
    ]);
    const handle = Frame.use(module, (frame) => {
      // The file's copy is freed before the session takes its own memory.
      const checkpoint = Frame.use(module, (inner) => inner.create('OrtTrainingLoadCheckpoint', inner.copyBytes(checkpointFile), checkpointFile.length));
      frame.own('OrtTrainingReleaseCheckpoint', checkpoint);
      const files = models.flatMap((file) => (file ? [frame.copyBytes(file), file.length] : NO_FILE));
      return frame.create('OrtTrainingCreateSession', writeSessionOptions(frame, sessionOptions), checkpoint, ...files);
    });
    return new TrainingSession({ module, handle, executionProvider });
  }

  /** Trains an ordinary ONNX model. */
  static async fromModel(source: Source, options: TrainingOptions, sessionOptions: SessionOptions = {}): Promise<TrainingSession> {
    requireObject(options, 'options');
    const executionProvider = chooseProvider(sessionOptions);
    const [module, file] = await Promise.all([loadEngine(), readSource(source, 'model')]);
    const handle = Frame.use(module, (frame) => {
      const model = Frame.use(module, (inner) => inner.create('GradletLoadModel', inner.copyBytes(file), file.length));
      frame.own('GradletReleaseModel', model);
      const [length = 0] = frame.results(1, (count) => frame.call('GradletGetInitializerCount', model, count));
      const names = Array.from({ length }, (_, index) => frame.text('GradletGetInitializerName', model, index));
      return frame.create('GradletCreateTrainingSession', model, writeOptionTree(frame, options, names), writeSessionOptions(frame, sessionOptions));
    });
    return new TrainingSession({ module, handle, executionProvider });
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
    this.use('runOptimizerStep', (frame, handle) => frame.call('OrtTrainingOptimizerStep', handle, writeRunOptions(frame, options)));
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

  #signature(graph: Graph, method = 'the name getters'): Signature {
    const signature =
      this.#signatures.get(graph) ??
      this.use(method, (frame, handle) => {
        const counts = frame.results(2, (...addresses) => frame.call('OrtTrainingGetModelInputOutputCount', handle, ...addresses, graph));
        const namesOf = (isInput: boolean, length = 0): readonly string[] =>
          Object.freeze(Array.from({ length }, (_, index) => frame.text('OrtTrainingGetModelInputOutputName', handle, index, isInput, graph)));
        return { inputNames: namesOf(true, counts[0]), outputNames: namesOf(false, counts[1]) };
      });
    this.#signatures.set(graph, signature);
    return signature;
  }

  #run(method: string, call: CallName, graph: Graph, feeds: Feeds, rest: RunArguments): Outputs {
    const signature = this.#signature(graph, method);
    const settings = { computesAll: true, spareNames: graph === Graph.predict ? this.inputNames : [] };
    return this.use(method, (frame, handle) =>
      run(frame, signature, feeds, rest, settings, ({ inputs, outputs, outputNames, options }) =>
        frame.call(call, handle, inputs, signature.inputNames.length, outputs, outputNames.length, options),
      ),
    );
  }

  #flatSize(method: string, trainableOnly: boolean): number {
    return this.use(method, (frame, handle) => {
      const [size = 0] = frame.results(1, (count) => frame.call('OrtTrainingGetParametersSize', handle, count, Boolean(trainableOnly)));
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
      const names = frame.copyWords(entries.map(([name]) => frame.copyText(name)));
      const tensors = frame.copyWords(entries.map(([name, value]) => writeTensor(frame, value, `The value for '${name}'`)));
      frame.call(call, handle, names, tensors, entries.length);
    });
  }
}

function requireNames(names: readonly string[]): void {
  if (!Array.isArray(names) || names.some((name) => typeof name !== 'string')) {
    throw new TypeError('The names must be an array of strings.');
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
