import { isBuffer } from '../base/arrays.js';
import type { InferenceEngine } from '../engine/inference.js';
import type { Opened } from '../engine/link.js';
import type { Feeds, FeedsLike, Fetches, Outputs, Results, RunArguments, Signature } from '../types/feeds.js';
import type { RunOptions, SessionOptions } from '../types/session-options.js';
import type { Source } from '../types/source.js';
import { open, splitLoadOptions } from './open.js';
import { Session } from './session.js';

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
export class InferenceSession extends Session<InferenceEngine> {
  /** The same names again, where onnxruntime-web keeps them. */
  readonly handler: Signature;

  private constructor({ link, description }: Opened<'inference'>) {
    super(link, description.executionProvider);
    this.handler = description.signature;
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
    const [loading, rest] = splitLoadOptions(options);
    return new InferenceSession(
      await open('inference', [isPart ? partOf(model, second, byteLength) : model, rest], loading),
    );
  }

  get inputNames(): readonly string[] {
    return this.handler.inputNames;
  }

  get outputNames(): readonly string[] {
    return this.handler.outputNames;
  }

  run(feeds: FeedsLike, options?: RunOptions): Promise<Results>;
  run(feeds: FeedsLike, fetches: Fetches, options?: RunOptions): Promise<Results>;
  run(feeds: Feeds, ...rest: RunArguments): Promise<Outputs> {
    return this.call('run', feeds, rest);
  }
}

/** onnxruntime-web's names for these types. */
export declare namespace InferenceSession {
  type SessionOptions = import('../types/session-options.js').SessionOptions;
  type RunOptions = import('../types/session-options.js').RunOptions;
  type FeedsType = Feeds;
  type FetchesType = Fetches;
  type ReturnType = Outputs;
  type OnnxValueMapType = Outputs;
}
