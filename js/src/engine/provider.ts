// What opening a session needs of a back end.

import type { EngineModule } from '../types/engine-module.js';
import type { GpuQueue } from '../types/gpu-queue.js';
import type { Frame } from './frame.js';

export interface Provider {
  load(): Promise<EngineModule>;
  /** Completes the session options that `handle` stands for, and returns it. */
  configure(frame: Frame, handle: number): number;
  queueFor?(module: EngineModule, session: number): GpuQueue;
}
