// What a session needs of the WebGPU executor in js/src/webgpu.
import type { Tensor } from 'onnxruntime-common';

/** A tensor's contents when the call was made, in the engine's memory unless it is `onGpu`. */
export interface Staged extends Pick<Tensor, 'type' | 'dims'> {
  address: number;
  byteLength: number;
  onGpu?: object;
}

export interface GpuCall {
  staged(tensor: Tensor): Staged | undefined;
  /** Before a run: `names` are the outputs that the engine computes. */
  routeOutputs(names: readonly string[], fetches: ReadonlyMap<string, Tensor | null>): void;
  /** After it: the result, if it stayed on the GPU. */
  outputOnGpu(index: number, target: Tensor | null, like: Pick<Tensor, 'type' | 'dims'>): Tensor | undefined;
}

export interface GpuQueue {
  readonly current: GpuCall | undefined;
  /** `attempt` may be made several times. All but the last end in an error, which the caller never sees. */
  add(args: readonly unknown[], attempt: (args: unknown[]) => unknown): Promise<unknown>;
  close(release: () => unknown): Promise<unknown>;
}
