import { bytesOf } from '../base/arrays.js';
import { ErrorCode, GradletError, invalidArgument } from '../base/errors.js';
import type { CallName, EngineModule, ReleaseName } from '../types/engine-module.js';
import type { GpuCall } from '../types/gpu-queue.js';

type Argument = number | boolean | string;

const encoder = new TextEncoder();
const exportedNames: Record<string, string> = {};

/** A name that was joined anew would have to be hashed again at every call. */
function exportedAs<Name extends string>(name: Name): `_${Name}` {
  exportedNames[name] ??= `_${name}`;
  return exportedNames[name] as `_${Name}`;
}

/** Calls into the engine, and frees whatever the calls needed or made, however they end. */
export class Frame {
  readonly #module: EngineModule;
  readonly #owned: [ReleaseName, number][] = [];

  /** The call under way, if the session is on a GPU. */
  readonly gpu: GpuCall | undefined;

  private constructor(module: EngineModule, gpu: GpuCall | undefined) {
    this.#module = module;
    this.gpu = gpu;
  }

  static use<Result>(module: EngineModule, work: (frame: Frame) => Result, gpu?: GpuCall): Result {
    const frame = new Frame(module, gpu);
    try {
      return work(frame);
    } finally {
      for (const [release, pointer] of frame.#owned.reverse()) module[exportedAs(release)](pointer);
    }
  }

  /** What `work` takes is freed as soon as it ends. */
  nested<Result>(work: (frame: Frame) => Result): Result {
    return Frame.use(this.#module, work, this.gpu);
  }

  /** Gives the call's result. On a GPU that comes later and in a new frame, so this must be the last thing done. */
  conclude<Result>(read: (frame: Frame) => Result): Result {
    const { gpu } = this;
    if (gpu === undefined) return read(this);
    gpu.sequel = () => Frame.use(this.#module, read, gpu);
    return undefined as Result;
  }

  /** For calls that return an error code. Strings are copied in. */
  call(name: CallName, ...values: Argument[]): void {
    if (this.#invoke(name, values) !== 0) throw this.#lastError();
  }

  /** For calls that return a handle. It outlives the frame unless it is passed to `own`. */
  create(name: CallName, ...values: Argument[]): number {
    const handle = this.#invoke(name, values) >>> 0;
    if (handle === 0) throw this.#lastError();
    return handle;
  }

  /** Makes every call before it reports a failure, so that a GPU is asked for all that they wait for at once. */
  createEach(calls: readonly [CallName, ...Argument[]][], release: ReleaseName): number[] {
    let failure: GradletError | undefined;
    const handles = calls.map(([name, ...values]) => {
      const handle = this.#invoke(name, values) >>> 0;
      if (handle === 0) failure ??= this.#lastError();
      return this.own(release, handle);
    });
    if (failure) throw failure;
    return handles;
  }

  /** For calls that return a string. */
  text(name: CallName, ...values: Argument[]): string {
    return this.readText(this.own('OrtFree', this.create(name, ...values)));
  }

  own(release: ReleaseName, handle: number): number {
    this.#owned.push([release, handle]);
    return handle;
  }

  /** A feed or an output of a run, which on a GPU outlasts the frame. */
  ownTensorOfRun(handle: number): number {
    return (this.gpu ?? this).own('OrtReleaseTensor', handle);
  }

  allocate(size: number): number {
    const pointer = size < 2 ** 32 ? this.#module._malloc(Math.max(size, 1)) >>> 0 : 0;
    if (pointer === 0) {
      throw new GradletError(ErrorCode.runtimeException, `The engine has no room for another ${size} bytes.`);
    }
    return this.own('OrtFree', pointer);
  }

  /** A window on the engine's memory. The next call may move that memory, so it must be used at once. */
  bytesAt(pointer: number, length: number): Uint8Array {
    return new Uint8Array(this.#module.wasmMemory.buffer, pointer, length);
  }

  copyBytes(view: ArrayBufferView): number {
    const pointer = this.allocate(view.byteLength);
    this.bytesAt(pointer, view.byteLength).set(bytesOf(view));
    return pointer;
  }

  copyText(text: string): number {
    if (text.includes('\0')) throw invalidArgument('A name or a string cannot hold the character U+0000.');
    return this.copyBytes(encoder.encode(`${text}\0`));
  }

  copyTexts(texts: readonly string[]): number {
    return this.copyWords(texts.map((text) => this.copyText(text)));
  }

  /** An array of pointers or sizes. */
  copyWords(words: readonly number[]): number {
    const pointer = this.allocate(4 * words.length);
    new Uint32Array(this.#module.wasmMemory.buffer, pointer, words.length).set(words);
    return pointer;
  }

  readWords(pointer: number, count: number): number[] {
    const words: number[] = [];
    // A loop is several times faster than spreading the array.
    for (const word of new Uint32Array(this.#module.wasmMemory.buffer, pointer, count)) words.push(word);
    return words;
  }

  readText(pointer: number, maxBytes?: number): string {
    return this.#module.UTF8ToString(pointer, maxBytes);
  }

  /** Hands `call` the addresses of `count` words, and returns what it wrote there. */
  results(count: number, call: (...addresses: number[]) => void): number[] {
    const zeros = new Array<number>(count).fill(0);
    const first = this.copyWords(zeros);
    call(...zeros.map((_, index) => first + 4 * index));
    return this.readWords(first, count);
  }

  /** As `results`, for doubles. */
  doubles(count: number, call: (...addresses: number[]) => void): number[] {
    const first = this.allocate(8 * count);
    call(...Array.from({ length: count }, (_, index) => first + 8 * index));
    return [...new Float64Array(this.#module.wasmMemory.buffer, first, count)];
  }

  #invoke(name: CallName, values: Argument[]): number {
    return this.#module[exportedAs(name)](
      ...values.map((value) => (typeof value === 'string' ? this.copyText(value) : value)),
    );
  }

  #lastError(): GradletError {
    // The stack has room for these two words even when the heap is what ran out.
    const top = this.#module.stackSave();
    const address = this.#module.stackAlloc(8);
    this.#module._OrtGetLastError(address, address + 4);
    const [code = ErrorCode.fail, message = 0] = this.readWords(address, 2);
    this.#module.stackRestore(top);
    // Programs written for onnxruntime-web look for this form in the engine's errors.
    const error = new GradletError(code, `ERROR_CODE: ${code}, ERROR_MESSAGE: ${this.readText(message)}`);
    return Object.assign(error, {
      details: JSON.parse(this.readText(this.#module._GradletGetLastErrorDetails() >>> 0)),
    });
  }
}
