// What a session needs of the WebGPU executor in js/src/webgpu.
import type { Tensor } from 'onnxruntime-common';
import type { ReleaseName } from './engine-module.js';

/** A tensor's contents when the call was made, in the engine's memory unless it is `onGpu`. */
export interface Staged extends Pick<Tensor, 'type' | 'dims'> {
  address: number;
  byteLength: number;
  onGpu?: object;
}

export interface GpuCall {
  /** If it is set, it gives the call's result, after what the call has recorded is submitted. */
  sequel: (() => unknown) | undefined;
  staged(tensor: Tensor): Staged | undefined;
  /** The handle is released once the call's runs have been collected. */
  own(release: ReleaseName, handle: number): number;
  /** Every attempt gets what `start` returned to the first that got that far. Its handle is released after the last. */
  keep<State extends { handle: number }>(release: ReleaseName, start: () => State): State;
  /** Before a run: `names` are the outputs that the engine computes. */
  routeOutputs(names: readonly string[], fetches: ReadonlyMap<string, Tensor | null>): void;
  /** After it: the result, if it stayed on the GPU. */
  outputOnGpu(index: number, target: Tensor | null, like: Pick<Tensor, 'type' | 'dims'>): Tensor | undefined;
}

/** The engine's side of the GPU. include/gradlet/device.h describes the calls. */
export interface Recorder {
  beginCall(areFeedsOnHost: boolean): void;
  takeOrders(): string;
  collect(number: number): void;
  release(): void;
}

export interface GpuQueue {
  readonly current: GpuCall | undefined;
  /** While a model loads: sends the GPU the weights that have been read so far. */
  sendWeights(): Promise<void>;
  /** `create` may need weights back from the GPU, and is then called again. */
  open(create: () => number): Promise<number>;
  /**
   * `attempt` is made again if it cannot end without data from the GPU. Unless the call `overlaps`, the GPU has finished
   * all earlier work before it begins, and its own before it resolves.
   */
  add(args: readonly unknown[], attempt: (args: unknown[]) => unknown, overlaps?: boolean): Promise<unknown>;
  close(release: () => unknown): Promise<unknown>;
}
