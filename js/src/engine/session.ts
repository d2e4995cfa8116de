import { releasedError } from '../base/errors.js';
import { TRACE } from '../base/trace.js';
import type { EngineModule, ReleaseName } from '../types/engine-module.js';
import type { GpuQueue } from '../types/gpu-queue.js';
import type { ProfileEntry } from '../types/profile.js';
import { Frame } from './frame.js';

export interface SessionHandle {
  module: EngineModule;
  handle: number;
  release: ReleaseName;
  executionProvider: string;
  /** For a session on a GPU. */
  queue?: GpuQueue;
}

/**
 * A session on the thread that has the engine. Every method does its work there before it first yields, so calls run
 * in the order made, awaited or not. On a GPU they go through `queue`. The public classes document the methods.
 */
export abstract class EngineSession {
  protected readonly executionProvider: string;
  readonly queue: GpuQueue | undefined;
  #engine: SessionHandle | undefined;

  constructor(engine: SessionHandle) {
    this.#engine = engine;
    this.queue = engine.queue;
    this.executionProvider = engine.executionProvider;
  }

  /** What the public class must know without waiting. */
  abstract describe(): { executionProvider: string };

  startProfiling(): void {
    this.use('startProfiling', (frame, handle) => frame.call('GradletStartProfiling', handle));
  }

  endProfiling(): ProfileEntry[] {
    return this.use('endProfiling', (frame, handle) => JSON.parse(frame.text('GradletEndProfiling', handle)));
  }

  release(): void {
    const { module, release, handle } = this.#live('release');
    this.#engine = undefined;
    module[`_${release}`](handle);
  }

  protected use<Result>(method: string, work: (frame: Frame, handle: number) => Result): Result {
    const { module, handle } = this.#live(method);
    TRACE('CPU', `BEGIN::${method}`);
    try {
      return Frame.use(module, (frame) => work(frame, handle), this.queue?.current);
    } finally {
      TRACE('CPU', `END::${method}`);
    }
  }

  #live(method: string): SessionHandle {
    if (this.#engine === undefined) throw releasedError(method);
    return this.#engine;
  }
}
