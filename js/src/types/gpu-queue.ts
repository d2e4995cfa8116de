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
  staged(tensor: Tensor): Staged | undefined;
  /** Every attempt gets what `start` returned to the first that got that far. Its handle is released after the last. */
  keep<State extends { handle: number }>(release: ReleaseName, start: () => State): State;
  /** Before a run: `names` are the outputs that the engine computes. */
  routeOutputs(names: readonly string[], fetches: ReadonlyMap<string, Tensor | null>): void;
  /** After it: the result, if it stayed on the GPU. */
  outputOnGpu(index: number, target: Tensor | null, like: Pick<Tensor, 'type' | 'dims'>): Tensor | undefined;
}

export interface GpuQueue {
  readonly current: GpuCall | undefined;
  /** While a model loads: sends the GPU the weights that have been read so far. */
  sendWeights(): Promise<void>;
  /** `create` may need weights back from the GPU, and is then called again. */
  open(create: () => number): Promise<number>;
  /** `attempt` may be made several times. All but the last end in an error, which the caller never sees. */
  add(args: readonly unknown[], attempt: (args: unknown[]) => unknown): Promise<unknown>;
  close(release: () => unknown): Promise<unknown>;
}
