import { Tensor } from 'onnxruntime-common';
import { bytesOf, classOf, isBuffer } from '../base/arrays.js';
import { requireNames, requireObject, requireOptions } from '../base/checks.js';
import { invalidArgument, noEvalModelError } from '../base/errors.js';
import type { CallName } from '../types/engine-module.js';
import type { ExportOptions } from '../types/export-options.js';
import type { FeedDescription, Feeds, Outputs, RunArguments, Signature } from '../types/feeds.js';
import type { MemoryEstimate } from '../types/memory-estimate.js';
import type { RunOptions } from '../types/session-options.js';
import type { LoadCheckpointOptions, ParameterInfo, SaveOptions, Schedule } from '../types/training-options.js';
import { loadFromBytes, loadFromStore, type OnSession, saveToStore } from './checkpoint-streams.js';
import { readBlobs, readByteFiles, readBytes } from './files.js';
import type { Frame } from './frame.js';
import { writeOptionTree } from './option-tree.js';
import { writeRunOptions } from './ort-options.js';
import { run, writeFeeds } from './run.js';
import { EngineSession, type SessionHandle } from './session.js';
import { readTask, type StepLoss, type Task } from './tasks.js';
import { readTensor, takeStrings, writeTensor } from './tensors.js';

/** Numbered as in the C ABI. */
const Graph = { train: 0, eval: 1, predict: 2 } as const;
type Graph = (typeof Graph)[keyof typeof Graph];

interface GraphSignature extends Signature {
  /** Inputs that follow the others, and may be left out. */
  readonly optionalNames: readonly string[];
  /** Those of the others that the engine fills if they are left out. */
  readonly filledNames: readonly string[];
}

export interface TrainingDescription {
  executionProvider: string;
  training: Signature;
  evaluation: Signature | undefined;
}

/** Batches for a cursor's task. */
export interface Delivery {
  graph: 'train' | 'eval';
  batches: readonly Feeds[];
  /** Names the data in errors. */
  label: string;
  /** How many batches the epoch has, where a stream tells. */
  length?: number | undefined;
}

export class TrainingEngine extends EngineSession {
  readonly #hasEvalModel: boolean;
  readonly #signatures = new Map<Graph, GraphSignature>();
  readonly #cursors = new Set<number>();
  readonly #generations = new Set<number>();

  constructor(engine: SessionHandle, hasEvalModel: boolean) {
    super(engine);
    this.#hasEvalModel = hasEvalModel;
  }

  describe(): TrainingDescription {
    return {
      executionProvider: this.executionProvider,
      training: this.#signature(Graph.train, 'create'),
      evaluation: this.#hasEvalModel ? this.#signature(Graph.eval, 'create') : undefined,
    };
  }

  step(feeds: Feeds, rest: RunArguments): Outputs {
    return this.#run('step', 'GradletStep', Graph.train, feeds, rest);
  }

  runTrainStep(feeds: Feeds, rest: RunArguments): Outputs {
    return this.#run('runTrainStep', 'OrtTrainingRunTrainStep', Graph.train, feeds, rest);
  }

  runEvalStep(feeds: Feeds, rest: RunArguments): Outputs {
    return this.#run('runEvalStep', 'OrtTrainingEvalStep', Graph.eval, feeds, rest);
  }

  predict(feeds: Feeds, rest: RunArguments): Outputs {
    return this.#run('predict', 'GradletPredict', Graph.predict, feeds, rest);
  }

  runOptimizerStep(options?: RunOptions): void {
    this.use('runOptimizerStep', (frame, handle) =>
      frame.call('OrtTrainingOptimizerStep', handle, writeRunOptions(frame, options)),
    );
  }

  lazyResetGrad(): void {
    this.use('lazyResetGrad', (frame, handle) => frame.call('OrtTrainingLazyResetGrad', handle));
  }

  getParametersSize(trainableOnly: boolean): number {
    return this.#flatSize('getParametersSize', trainableOnly);
  }

  getContiguousParameters(trainableOnly: boolean): Tensor {
    const size = this.#flatSize('getContiguousParameters', trainableOnly);
    return this.use('getContiguousParameters', (frame, handle) => {
      const flat = writeTensor(frame, new Tensor(new Float32Array(size)), 'The buffer');
      frame.call('OrtTrainingCopyParametersToBuffer', handle, flat, size, Boolean(trainableOnly));
      return readTensor(frame, flat);
    });
  }

  loadParametersBuffer(buffer: Uint8Array | Float32Array, trainableOnly: boolean): void {
    const size = this.#flatSize('loadParametersBuffer', trainableOnly);
    if (!/^(Uint8|Float32)Array$/.test(classOf(buffer))) {
      throw new TypeError("'buffer' must be a Uint8Array or a Float32Array.");
    }
    if (buffer.byteLength !== 4 * size) {
      throw invalidArgument(`The ${size} parameters take ${4 * size} bytes, but the buffer has ${buffer.byteLength}.`);
    }
    // The bytes may start at an offset that a Float32Array cannot.
    const floats = new Float32Array(bytesOf(buffer).slice().buffer);
    this.use('loadParametersBuffer', (frame, handle) => {
      const flat = writeTensor(frame, new Tensor(floats), 'The buffer');
      frame.call('OrtTrainingCopyParametersFromBuffer', handle, flat, size, Boolean(trainableOnly));
    });
  }

  listParameters(method = 'listParameters'): ParameterInfo[] {
    return this.use(method, (frame, handle) => JSON.parse(frame.text('GradletListParameters', handle)));
  }

  getParameters(names?: readonly string[]): Outputs {
    return this.#getByName('getParameters', 'GradletGetParameter', names, false);
  }

  setParameters(values: Feeds): void {
    this.#setByName('setParameters', 'GradletSetParameters', values);
  }

  getGradients(names?: readonly string[]): Outputs {
    return this.#getByName('getGradients', 'GradletGetGradient', names, true);
  }

  setGradients(values: Feeds): void {
    this.#setByName('setGradients', 'GradletSetGradients', values);
  }

  getLearningRate(): number {
    const [rate = 0] = this.use('getLearningRate', (frame, handle) =>
      frame.doubles(1, (result) => frame.call('GradletGetLearningRate', handle, result)),
    );
    return rate;
  }

  setLearningRate(rate: number): void {
    if (typeof rate !== 'number') throw new TypeError("'rate' must be a number.");
    this.use('setLearningRate', (frame, handle) => frame.call('GradletSetLearningRate', handle, rate));
  }

  setSchedule(schedule: Schedule | null): void {
    this.use('setSchedule', (frame, handle) =>
      frame.call('GradletSetSchedule', handle, writeOptionTree(frame, { schedule })),
    );
  }

  setProximalTerm(mu: number): void {
    if (typeof mu !== 'number') throw new TypeError("'mu' must be a number.");
    this.use('setProximalTerm', (frame, handle) => frame.call('GradletSetProximalTerm', handle, mu));
  }

  setProperty(name: string, value: number | bigint | string): void {
    requireNames([name]);
    this.use('setProperty', (frame, handle) =>
      frame.call('GradletSetProperty', handle, name, writeTensor(frame, propertyTensor(value), 'The value')),
    );
  }

  getProperty(name: string): number | bigint | string | undefined {
    requireNames([name]);
    return this.use('getProperty', (frame, handle) => {
      const [tensor] = frame.results(1, (address) => frame.call('GradletGetProperty', handle, name, address));
      if (!tensor) return undefined;
      const [value] = readTensor(frame, frame.own('OrtReleaseTensor', tensor)).data;
      return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
    });
  }

  readonly onSession: OnSession = <Result>(work: (frame: Frame, session: number) => Result) => {
    const attempt = (): Result => this.use('checkpoint', work);
    return this.queue ? (this.queue.add([], attempt) as Promise<Result>) : attempt();
  };

  saveCheckpoint(options: SaveOptions): Uint8Array {
    return this.use('saveCheckpoint', (frame, handle) =>
      readBytes(frame, () => openCheckpoint(frame, handle, options)),
    );
  }

  /** Under the proxy this and `loadCheckpointFrom` keep all of the work off the page's thread. */
  saveCheckpointAs(name: string, options: SaveOptions, fitProgress = ''): Promise<void> {
    return saveToStore(this.onSession, name, (frame, handle) => openCheckpoint(frame, handle, options, fitProgress));
  }

  checkpointSize(options: SaveOptions): number {
    return this.use('fit', (frame, handle) => {
      const [files, size] = [
        frame.own('GradletReleaseFiles', openCheckpoint(frame, handle, options)),
        frame.allocate(8),
      ];
      frame.call('GradletGetFileSize', files, 0, size);
      const [low = 0, high = 0] = frame.readWords(size, 2);
      return high * 2 ** 32 + low;
    });
  }

  loadCheckpoint(checkpoint: Uint8Array | ArrayBufferLike, options: LoadCheckpointOptions): void {
    if (!ArrayBuffer.isView(checkpoint) && !isBuffer(checkpoint)) {
      throw new TypeError("'checkpoint' must be a Uint8Array or an ArrayBuffer.");
    }
    requireOptions(options, 'options', ['allowMismatch']);
    this.use('loadCheckpoint', (frame, handle) =>
      loadFromBytes(frame, handle, bytesOf(checkpoint), options.allowMismatch),
    );
  }

  loadCheckpointFrom(name: string, options: LoadCheckpointOptions): Promise<boolean> {
    requireOptions(options, 'options', ['allowMismatch']);
    return loadFromStore(this.onSession, name, options.allowMismatch);
  }

  exportModel(outputNames: readonly string[]): Uint8Array {
    requireNames(outputNames);
    return this.use('exportModel', (frame, handle) =>
      readBytes(frame, () =>
        frame.create('GradletExportFiles', handle, 0, false, frame.copyTexts(outputNames), outputNames.length),
      ),
    );
  }

  exportFiles(options: ExportOptions): Record<string, Blob> {
    requireOptions(options, 'options', ['name', 'outputNames']);
    const { name = 'model.onnx', outputNames = [] } = options;
    if (typeof name !== 'string') throw new TypeError("'name' must be a string.");
    requireNames(outputNames);
    return this.use('exportFiles', (frame, handle) =>
      readBlobs(frame, () =>
        frame.create('GradletExportFiles', handle, name, true, frame.copyTexts(outputNames), outputNames.length),
      ),
    );
  }

  exportAdapter(): Record<string, Uint8Array> {
    return this.use('exportAdapter', (frame, handle) =>
      readByteFiles(frame, () => frame.create('GradletExportAdapter', handle)),
    );
  }

  loadAdapter(files: Readonly<Record<string, Uint8Array | ArrayBufferLike>>): void {
    requireObject(files, 'files');
    const contents = ['adapter_config.json', 'adapter_model.safetensors'].map((name) => {
      const file = files[name];
      if (file === undefined) throw invalidArgument(`The adapter's files lack '${name}'.`);
      if (!ArrayBuffer.isView(file) && !isBuffer(file))
        throw new TypeError(`'${name}' must be a Uint8Array or an ArrayBuffer.`);
      return bytesOf(file);
    });
    this.use('loadAdapter', (frame, handle) =>
      frame.call('GradletLoadAdapter', handle, ...contents.flatMap((bytes) => [frame.copyBytes(bytes), bytes.length])),
    );
  }

  describeFeeds(dimsByInput: Readonly<Record<string, readonly number[]>>): FeedDescription[] {
    return this.use('describeFeeds', (frame, handle) =>
      JSON.parse(frame.text('GradletDescribeFeeds', handle, Graph.train, writeDims(frame, dimsByInput))),
    );
  }

  estimateMemory(dimsByInput: Readonly<Record<string, readonly number[]>>): MemoryEstimate {
    return this.use('estimateMemory', (frame, handle) =>
      JSON.parse(frame.text('GradletEstimateMemory', handle, writeDims(frame, dimsByInput))),
    );
  }

  /** Returns a generation, which the two methods after this take. */
  generate(ids: readonly number[], options: object): number {
    const generation = this.use('generate', (frame, handle) =>
      frame.create(
        'GradletCreateGeneration',
        handle,
        frame.copyWords(ids),
        ids.length,
        writeOptionTree(frame, options),
      ),
    );
    this.#generations.add(generation);
    return generation;
  }

  generateNext(generation: number): number {
    const [id = 0] = this.use('generate', (frame) =>
      frame.results(1, (token) => frame.call('GradletGetNextToken', generation, token)),
    );
    return id | 0;
  }

  generateClose(generation: number): void {
    if (this.#generations.delete(generation))
      this.use('generate', (frame) => frame.own('GradletReleaseGeneration', generation));
  }

  override release(): void {
    for (const generation of this.#generations) this.generateClose(generation);
    for (const cursor of this.#cursors) this.fitClose(cursor);
    super.release();
  }

  /** This and `evaluate` return a cursor, which the methods after them take. */
  fit(options: object): number {
    return this.#openCursor('fit', 'GradletCreateFit', options);
  }

  evaluate(options: object): number {
    this.#signature(Graph.eval, 'evaluate');
    return this.#openCursor('evaluate', 'GradletCreateEvaluation', options);
  }

  fitTakeUp(cursor: number): void {
    this.use('fit', (frame) => frame.call('GradletResumeFit', cursor));
  }

  fitTask(cursor: number): Task {
    return this.use('fit', (frame) => readTask(frame, cursor));
  }

  /** Finishes the task, and returns the next. */
  fitFinish(
    cursor: number,
    { graph, batches, label, length }: Delivery = { graph: 'train', batches: [], label: '' },
  ): Task {
    const signature = this.#signature(Graph[graph], 'fit');
    return this.use('fit', (frame) => {
      if (graph === 'train' && length !== undefined) frame.call('GradletSetBatchCount', cursor, length);
      const inputs = batches.flatMap((feeds) =>
        writeFeeds(frame, feeds, signature.inputNames, { ...signature, label }),
      );
      const each = inputs.length / (batches.length || 1);
      frame.call('GradletFinishTask', cursor, frame.copyWords(inputs), each, batches.length);
      return frame.conclude((reader) => readTask(reader, cursor));
    });
  }

  fitLosses(cursor: number): StepLoss[] {
    return this.use('fit', (frame) => JSON.parse(frame.text('GradletTakeStepLosses', cursor), reviveNumber));
  }

  fitResult(cursor: number): unknown {
    return this.use('fit', (frame) => JSON.parse(frame.text('GradletGetCursorResult', cursor), reviveNumber));
  }

  fitPosition(cursor: number): string {
    return this.use('fit', (frame) => frame.text('GradletGetFitPosition', cursor));
  }

  fitClose(cursor: number): void {
    if (this.#cursors.delete(cursor)) this.use('fit', (frame) => frame.own('GradletReleaseCursor', cursor));
  }

  #openCursor(method: string, call: CallName, options: object): number {
    const cursor = this.use(method, (frame, handle) => frame.create(call, handle, writeOptionTree(frame, options)));
    this.#cursors.add(cursor);
    return cursor;
  }

  #signature(graph: Graph, method: string): GraphSignature {
    if (graph !== Graph.train && !this.#hasEvalModel) throw noEvalModelError();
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
        const optionalNames = takeStrings(frame, 'GradletGetOptionalInputNames', handle, graph);
        const inputNames = namesOf(true, counts[0]);
        const filledNames = inputNames.filter(
          (_, index) => frame.results(1, (may) => frame.call('GradletMayLeaveOutInput', handle, index, graph, may))[0],
        );
        return { inputNames, outputNames: namesOf(false, counts[1]), optionalNames, filledNames };
      });
    this.#signatures.set(graph, signature);
    return signature;
  }

  #run(method: string, call: CallName, graph: Graph, feeds: Feeds, rest: RunArguments): Outputs {
    const signature = this.#signature(graph, method);
    const { optionalNames, filledNames } = signature;
    const training = this.#signature(Graph.train, method);
    const inputCount = signature.inputNames.length + optionalNames.length;
    const spareNames = graph === Graph.predict ? [...training.inputNames, ...training.optionalNames] : [];
    const settings = { computesAll: true, optionalNames, filledNames, spareNames };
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
    const wanted =
      names ?? this.listParameters(method).flatMap(({ name, trainable }) => (trainable || !trainableOnly ? name : []));
    return this.use(method, (frame, handle) => {
      const handles = frame.createEach(
        wanted.map((name) => [call, handle, name]),
        'OrtReleaseTensor',
      );
      return Object.fromEntries(handles.map((tensor, index) => [wanted[index], readTensor(frame, tensor)]));
    });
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

/** A loss that is not finite comes as a string. */
function reviveNumber(_key: string, value: unknown): unknown {
  return typeof value === 'string' ? Number(value) : value;
}

function writeDims(frame: Frame, dimsByInput: Readonly<Record<string, readonly number[]>>): number {
  requireObject(dimsByInput, 'dimsByInput');
  return writeOptionTree(frame, { inputs: Object.entries(dimsByInput).map(([name, dims]) => ({ name, dims })) });
}

/** Returns a GradletFiles, which the caller releases. */
function openCheckpoint(frame: Frame, session: number, options: SaveOptions, fitProgress = ''): number {
  requireOptions(options, 'options', ['optimizerState', 'trainableOnly']);
  const { optimizerState = true, trainableOnly = false } = options;
  return frame.create(
    'GradletSaveCheckpointFile',
    session,
    Boolean(optimizerState),
    Boolean(trainableOnly),
    fitProgress,
  );
}

function propertyTensor(value: number | bigint | string): Tensor {
  if (typeof value === 'string') return new Tensor('string', [value]);
  if (typeof value === 'number' && !Number.isSafeInteger(value)) return new Tensor('float32', [value]);
  if (typeof value !== 'number' && (typeof value !== 'bigint' || value !== BigInt.asIntN(64, value))) {
    throw new TypeError('A property must be a string, a number or a 64-bit bigint.');
  }
  return new Tensor('int64', [BigInt(value)]);
}
