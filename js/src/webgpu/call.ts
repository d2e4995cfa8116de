// One call on a GPU session. It waits in a queue and outlasts its return, so it takes its own copy of each argument.
import type { Tensor } from 'onnxruntime-common';
import { bytesOf, classOf, isBuffer, viewLike } from '../base/arrays.js';
import type { EngineModule, ReleaseName } from '../types/engine-module.js';
import type { GpuCall, Staged } from '../types/gpu-queue.js';
import { byteLengthOf, createTensorBuffer, tensorOver, transfer } from './buffers.js';
import { guarded } from './device.js';
import type { Routes } from './executor.js';
import type { Host } from './host.js';

/** The types that ONNX Runtime's Tensor takes a buffer for. Outputs of other types go to the CPU. */
const BUFFER_TYPES = ['float32', 'float16', 'int32', 'int64', 'uint32', 'uint8', 'bool'];

export interface Setting {
  device: GPUDevice;
  host: Host;
  module: EngineModule;
  prefersGpu(output: string): boolean;
}

/** For a tensor on the GPU, the memory at `address` only stands in for `copy`. */
interface Copied extends Staged {
  onGpu?: { original: GPUBuffer; copy: GPUBuffer };
}

export class Call implements GpuCall, Routes {
  readonly args: unknown[];
  /** It rejects if the GPU would not copy one of the caller's buffers. */
  readonly ready: Promise<unknown>;
  sequel: (() => unknown) | undefined;
  readonly #setting: Setting;
  readonly #copies = new Map<unknown, unknown>();
  readonly #staged = new Map<Tensor, Copied>();
  readonly #transfers: Promise<void>[] = [];
  /** By output. */
  #routes: (Copied | 'new' | 'engine' | 'nowhere')[] = [];
  readonly #newBuffers = new Map<number, GPUBuffer>();
  readonly #owned: [ReleaseName, number][] = [];
  #kept: { handle: number } | undefined;

  constructor(setting: Setting, args: readonly unknown[]) {
    this.#setting = setting;
    this.args = args.map((value) => this.#copyOf(value));
    this.ready = Promise.all(this.#transfers);
    // It is awaited only when the call's turn comes.
    this.ready.catch(() => undefined);
  }

  get areFeedsOnHost(): boolean {
    return [...this.#staged.values()].every(({ onGpu }) => !onGpu);
  }

  staged(tensor: Tensor): Staged | undefined {
    return this.#staged.get(tensor);
  }

  keep<State extends { handle: number }>(release: ReleaseName, start: () => State): State {
    if (this.#kept === undefined) {
      this.#kept = start();
      this.own(release, this.#kept.handle);
    }
    return this.#kept as State;
  }

  own(release: ReleaseName, handle: number): number {
    this.#owned.push([release, handle]);
    return handle;
  }

  routeOutputs(names: readonly string[], fetches: ReadonlyMap<string, Tensor | null>): void {
    this.#routes = names.map((name) => {
      const target = fetches.get(name);
      if (target === undefined) return 'nowhere';
      if (target === null) return this.#setting.prefersGpu(name) ? 'new' : 'engine';
      const staged = this.#staged.get(target);
      return staged?.onGpu ? staged : 'engine';
    });
  }

  outputOnGpu(index: number, target: Tensor | null, like: Pick<Tensor, 'type' | 'dims'>): Tensor | undefined {
    const { device, host } = this.#setting;
    const route = this.#routes[index];
    if (typeof route === 'object' && route.onGpu && target) {
      transfer(device, route.onGpu.copy, route.onGpu.original, route.byteLength);
      return target;
    }
    if (route !== 'new' || !BUFFER_TYPES.includes(like.type)) return undefined;
    const buffer = this.#newBuffers.get(index) ?? createTensorBuffer(device, 0);
    this.#newBuffers.delete(index);
    return tensorOver(device, host, buffer, like);
  }

  feedAt(address: number): GPUBuffer | undefined {
    return [...this.#staged.values()].find((staged) => staged.address === address)?.onGpu?.copy;
  }

  bufferForOutput(index: number, size: number, type: number): GPUBuffer | null | undefined {
    const route = this.#routes[index];
    if (typeof route === 'object') return size === route.byteLength ? route.onGpu?.copy : null;
    if (route === 'nowhere') return null;
    if (route !== 'new' || !BUFFER_TYPES.includes(this.#setting.host.typeNameOf(type))) return undefined;
    this.#newBuffers.set(index, createTensorBuffer(this.#setting.device, size));
    return this.#newBuffers.get(index);
  }

  free(): void {
    for (const [release, handle] of this.#owned) this.#setting.module[`_${release}`](handle);
    for (const { address, onGpu } of this.#staged.values()) {
      this.#setting.module._OrtFree(address);
      onGpu?.copy.destroy();
    }
    for (const buffer of this.#newBuffers.values()) buffer.destroy();
  }

  #copyOf(value: unknown): unknown {
    if (this.#copies.has(value)) return this.#copies.get(value);
    if (this.#setting.host.isTensorLike(value)) {
      this.#copies.set(value, value);
      this.#stage(value);
      return value;
    }
    if (isBuffer(value)) return bytesOf(value).slice().buffer;
    if (ArrayBuffer.isView(value)) return viewLike(value, bytesOf(value).slice().buffer);
    if (!Array.isArray(value) && classOf(value) !== 'Object') return value;
    const copy: object = Array.isArray(value) ? [] : {};
    this.#copies.set(value, copy);
    // Assignment would mistake an input named __proto__.
    for (const [key, member] of Object.entries(value as object))
      Object.defineProperty(copy, key, { value: this.#copyOf(member), enumerable: true });
    return copy;
  }

  /** One that is not in order is left alone, for the engine to say what is wrong with it. */
  #stage(tensor: Tensor): void {
    const { host, module } = this.#setting;
    let data: Tensor['data'] | undefined;
    try {
      if (tensor.location !== 'gpu-buffer') data = host.checkedData(tensor, '');
    } catch {
      return;
    }
    if (Array.isArray(data)) return;
    const byteLength = byteLengthOf(host, tensor);
    const address = byteLength < 2 ** 31 ? module._malloc(byteLength + 4) >>> 0 : 0;
    if (address === 0) {
      const message = `The engine has no room for another ${byteLength} bytes.`;
      this.#transfers.push(Promise.reject(new host.GradletError(host.ErrorCode.runtimeException, message)));
      return;
    }
    const staged: Copied = { type: tensor.type, dims: [...tensor.dims], address, byteLength };
    this.#staged.set(tensor, staged);
    const memory = new Uint8Array(module.wasmMemory.buffer, address, byteLength);
    // After a failed check the engine looks through the feeds, and must not find old numbers in a stand-in.
    if (data) memory.set(bytesOf(data));
    else memory.fill(0);
    if (!data) this.#transfers.push(this.#copyOnGpu(staged, tensor.gpuBuffer as GPUBuffer));
  }

  /** With a check of its own, so that a bad buffer costs only this call. */
  async #copyOnGpu(staged: Copied, original: GPUBuffer): Promise<void> {
    const { device, host } = this.#setting;
    try {
      await guarded(device, host, () => {
        staged.onGpu = { original, copy: createTensorBuffer(device, staged.byteLength) };
        transfer(device, original, staged.onGpu.copy, staged.byteLength);
      });
    } catch (cause) {
      throw new host.GradletError(
        host.ErrorCode.invalidArgument,
        `Cannot use the buffer of a ${staged.type} tensor with dims [${staged.dims.join(', ')}]. It must be alive, ` +
          `belong to the session's device, have STORAGE usage and hold ${staged.byteLength} bytes. ${(cause as Error).message}`,
        { cause },
      );
    }
  }
}
