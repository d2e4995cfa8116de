import { releasedError } from '../base/errors.js';
import type { Link } from '../engine/link.js';
import type { EngineSession } from '../engine/session.js';
import type { ProfileEntry } from '../types/profile.js';

type Method<Engine, Name extends keyof Engine> = Extract<Engine[Name], (...args: never[]) => unknown>;

// A session that is dropped without `release` would otherwise keep its part of the engine's memory for good.
const abandoned = new FinalizationRegistry<Link>((link) => link.call('release', []).catch(() => undefined));

/** What training and inference sessions share. The work is done by an `Engine`, on this thread or in the worker. */
export abstract class Session<Engine extends EngineSession> {
  /** The one that runs this session. */
  readonly executionProvider: string;
  #link: Link | undefined;

  /** @internal */
  protected constructor(link: Link, executionProvider: string) {
    this.#link = link;
    this.executionProvider = executionProvider;
    abandoned.register(this, link, this);
  }

  /** Starts a new profile. The session option `enableProfiling` does the same from the start. */
  startProfiling(): Promise<void> {
    return this.#send('startProfiling', []);
  }

  /** Stops profiling and gives the profile, which is empty if none was running. */
  endProfiling(): Promise<ProfileEntry[]> {
    return this.#send('endProfiling', []);
  }

  /** Frees the session's memory, after the calls made so far. Any later call is an error. */
  release(): Promise<void> {
    const released = this.#send<void>('release', []);
    this.#link = undefined;
    abandoned.unregister(this);
    return released;
  }

  /** @internal */
  protected call<Name extends keyof Engine & string>(
    method: Name,
    ...args: Parameters<Method<Engine, Name>>
  ): Promise<Awaited<ReturnType<Method<Engine, Name>>>> {
    return this.#send(method, args);
  }

  #send<Result>(method: string, args: unknown[]): Promise<Result> {
    return (this.#link?.call(method, args) ?? Promise.reject(releasedError(method))) as Promise<Result>;
  }
}
