import { Frame } from './engine/frame.js';
import { loadModel } from './model-file.js';
import { chooseProvider, type RunOptions, type SessionOptions, writeSessionOptions } from './ort-options.js';
import { type Feeds, type Fetches, type Outputs, type RunArguments, run, type Signature } from './run.js';
import { Session, type SessionHandle } from './session.js';
import { isBuffer, type Source } from './source.js';

function partOf(buffer: ArrayBufferLike, offset: number, length: unknown): Uint8Array {
  if (!Number.isSafeInteger(offset) || offset < 0 || offset >= buffer.byteLength) {
    throw new RangeError(`'byteOffset' must be an integer in [0, ${buffer.byteLength}).`);
  }
  const room = buffer.byteLength - offset;
  if (length === undefined) return new Uint8Array(buffer, offset, room);
  if (typeof length !== 'number') throw new TypeError("'byteLength' must be a number.");
  if (!Number.isSafeInteger(length) || length <= 0 || length > room) {
    throw new RangeError(`'byteLength' must be an integer in (0, ${room}].`);
  }
  return new Uint8Array(buffer, offset, length);
}

/** Runs an ONNX model as it is written. */
export class InferenceSession extends Session {
  /** The same names again, where onnxruntime-web keeps them. */
  readonly handler: Signature;

  private constructor(engine: SessionHandle) {
    super(engine);
    this.handler = this.use('create', (frame, handle) => {
      const [inputs = 0, outputs = 0] = frame.results(2, (...counts) =>
        frame.call('OrtGetInputOutputCount', handle, ...counts),
      );
      return {
        inputNames: Array.from({ length: inputs }, (_, index) => frame.text('OrtGetInputName', handle, index)),
        outputNames: Array.from({ length: outputs }, (_, index) => frame.text('OrtGetOutputName', handle, index)),
      };
    });
  }

  static create(model: Source, options?: SessionOptions): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: SessionOptions,
  ): Promise<InferenceSession>;
  static async create(
    model: Source,
    second?: SessionOptions | number,
    byteLength?: number,
    last?: SessionOptions,
  ): Promise<InferenceSession> {
    const isPart = isBuffer(model) && typeof second === 'number';
    const [options = {}] = [isPart ? last : (second as SessionOptions | undefined)];
    const executionProvider = chooseProvider(options);
    const { module, model: loaded } = await loadModel(
      isPart ? partOf(model, second, byteLength) : model,
      options.externalData,
    );
    const handle = Frame.use(module, (frame) =>
      frame.create(
        'GradletCreateInferenceSession',
        frame.own('GradletReleaseModel', loaded),
        writeSessionOptions(frame, options),
      ),
    );
    return new InferenceSession({ module, handle, release: 'OrtReleaseSession', executionProvider });
  }

  get inputNames(): readonly string[] {
    return this.handler.inputNames;
  }

  get outputNames(): readonly string[] {
    return this.handler.outputNames;
  }

  run(feeds: Feeds, options?: RunOptions): Promise<Outputs>;
  run(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Outputs>;
  async run(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.use('run', (frame, handle) => {
      const { inputNames } = this;
      return run(
        frame,
        this.handler,
        feeds,
        rest,
        { computesAll: false },
        ({ inputs, outputs, outputNames, options }) =>
          frame.call(
            'OrtRun',
            handle,
            frame.copyTexts(inputNames),
            inputs,
            inputNames.length,
            frame.copyTexts(outputNames),
            outputNames.length,
            outputs,
            options,
          ),
      );
    });
  }
}

/** onnxruntime-web's names for these types. */
export declare namespace InferenceSession {
  type SessionOptions = import('./ort-options.js').SessionOptions;
  type RunOptions = import('./ort-options.js').RunOptions;
  type FeedsType = Feeds;
  type FetchesType = Fetches;
  type ReturnType = Outputs;
  type OnnxValueMapType = Outputs;
}
