// What opening a session needs of a back end.

import type { EngineModule } from '../types/engine-module.js';
import type { GpuQueue } from '../types/gpu-queue.js';
import { Frame } from './frame.js';

export interface Provider {
  load(): Promise<EngineModule>;
  /** Completes the session options that `handle` stands for, and returns it. */
  configure(frame: Frame, handle: number): number;
  /** For a GPU: a new model's large weights are to go straight to it. */
  receiveWeights?(frame: Frame, model: number): void;
  queue?: GpuQueue;
}

/** Returns the handle of the session that `create` makes. */
export async function createSession(provider: Provider, module: EngineModule, create: (frame: Frame) => number) {
  const attempt = (): number => Frame.use(module, create);
  return provider.queue ? provider.queue.open(attempt) : attempt();
}
