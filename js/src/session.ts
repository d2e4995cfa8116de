import { Frame } from './engine/frame.js';
import type { EngineModule, ReleaseName } from './engine/module.js';
import { ErrorCode, GradletError } from './errors.js';
import { TRACE } from './trace.js';

/** One step of a compiled plan, with the time spent in it. */
export interface ProfileEntry {
  /** `train`, `eval`, `predict`, `optimizer` or `run`. */
  computation: string;
  /** The name and the operator of the ONNX node that the step came from. Empty if gradlet added the step. */
  node: string;
  operator: string;
  kernel: string;
  /** Per call, for matrix products and convolutions; otherwise 0. */
  flops: number;
  calls: number;
  /** Over all calls. */
  milliseconds: number;
}

/** @internal */
export interface SessionHandle {
  module: EngineModule;
  handle: number;
  release: ReleaseName;
  executionProvider: string;
}

// A session that is dropped without `release` would otherwise keep its part of the engine's memory for good.
const abandoned = new FinalizationRegistry<SessionHandle>(({ module, release, handle }) =>
  module[`_${release}`](handle),
);

/**
 * What training and inference sessions share. Every method does its work before it first yields, so calls run
 * in the order made, awaited or not.
 */
export abstract class Session {
  /** The one that runs this session. */
  readonly executionProvider: string;
  #engine: SessionHandle | undefined;

  /** @internal */
  protected constructor(engine: SessionHandle) {
    this.#engine = engine;
    this.executionProvider = engine.executionProvider;
    abandoned.register(this, engine, this);
  }

  /** Starts a new profile. The session option `enableProfiling` does the same from the start. */
  startProfiling(): void {
    this.use('startProfiling', (frame, handle) => frame.call('GradletStartProfiling', handle));
  }

  /** Stops profiling and returns the profile, which is empty if none was running. */
  endProfiling(): ProfileEntry[] {
    return this.use('endProfiling', (frame, handle) => JSON.parse(frame.text('GradletEndProfiling', handle)));
  }

  /** Frees the session's memory. Any later call is an error. */
  async release(): Promise<void> {
    const { module, release, handle } = this.#live('release');
    this.#engine = undefined;
    abandoned.unregister(this);
    module[`_${release}`](handle);
  }

  /** @internal */
  protected use<Result>(method: string, work: (frame: Frame, handle: number) => Result): Result {
    const { module, handle } = this.#live(method);
    TRACE('CPU', `BEGIN::${method}`);
    try {
      return Frame.use(module, (frame) => work(frame, handle));
    } finally {
      TRACE('CPU', `END::${method}`);
    }
  }

  #live(method: string): SessionHandle {
    if (this.#engine === undefined) {
      throw new GradletError(ErrorCode.fail, `Cannot call ${method}: the session has been released.`);
    }
    return this.#engine;
  }
}
