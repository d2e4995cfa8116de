// Keeps a session's calls in order while one of them, such as `evaluate`, takes many trips to the engine.
import { unlessAborted } from '../fit/driving.js';

export class Turns {
  #last: Promise<unknown> | undefined;
  #loans = 0;
  readonly #end = new AbortController();

  /** Whether a call that is made now must wait. */
  get isTaken(): boolean {
    return this.#last !== undefined && this.#loans === 0;
  }

  /** Runs `work` after all earlier turns, and makes later ones wait for it. */
  take<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#loans > 0) return work();
    const result = (this.#last ?? Promise.resolve()).then(work);
    const end = (): void => {
      if (this.#last === last) this.#last = undefined;
    };
    const last: Promise<void> = result.then(end, end);
    this.#last = last;
    return result;
  }

  /** The user's own code may await the session, so calls go ahead while it runs or until `signal` gives it up. */
  lend<Result>(code: () => Result, signal: AbortSignal | undefined): Promise<Awaited<Result>> {
    this.#loans++;
    try {
      const outcome = code();
      const awaited = unlessAborted(unlessAborted(outcome, signal), this.#end.signal);
      if (typeof (outcome as { then?: unknown } | undefined)?.then !== 'function') return awaited;
      this.#loans++;
      return awaited.finally(() => this.#loans--);
    } finally {
      this.#loans--;
    }
  }

  /** Gives up on the user's code that is still awaited. */
  end(reason: Error): void {
    this.#end.abort(reason);
  }
}
