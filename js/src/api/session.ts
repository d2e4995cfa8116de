import { releasedError } from '../base/errors.js';
import { snapshot } from '../data/rows.js';
import { isTransfer } from '../engine/checkpoint-streams.js';
import type { Link } from '../engine/link.js';
import type { EngineSession } from '../engine/session.js';
import type { ProfileEntry } from '../types/profile.js';
import { Turns } from './turns.js';

type Method<Engine, Name extends keyof Engine> = Extract<Engine[Name], (...args: never[]) => unknown>;

// A session that is dropped without `release` would otherwise keep its part of the engine's memory for good.
const abandoned = new FinalizationRegistry<Link>((link) => link.call('release', []).catch(() => undefined));

/** For a call that must wait. Tensors for outputs, which come later in the arguments, must stay the caller's own. */
const keep = (args: readonly unknown[]): unknown[] =>
  args.map((value, index) => (index === 0 ? snapshot(value) : value));

/** What training and inference sessions share. The work is done by an `Engine`, on this thread or in the worker. */
export abstract class Session<Engine extends EngineSession> {
  /** The one that runs this session. */
  readonly executionProvider: string;
  /** @internal */
  protected readonly turns = new Turns();
  /** @internal Counts the calls that may change what training does next. */
  protected changeCount = 0;
  /** Holds every call back while a checkpoint is saved or loaded, even those that `turns` lets pass. */
  readonly #transfers = new Turns();
  #link: Link | undefined;
  #isReleased = false;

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
    if (this.#isReleased) return Promise.reject(releasedError('release'));
    this.#isReleased = true;
    abandoned.unregister(this);
    const end = (): void => this.turns.end(releasedError('evaluate'));
    const free = (): Promise<void> => this.callInTurn<void>('release', []).finally(end);
    return this.endWork()?.then(free) ?? free();
  }

  /** @internal Ends what would otherwise go on after a release, and tells when it has ended. */
  protected endWork(): Promise<unknown> | undefined {
    return undefined;
  }

  /** @internal */
  protected get isReleased(): boolean {
    return this.#isReleased;
  }

  /** @internal */
  protected call<Name extends keyof Engine & string>(
    method: Name,
    ...args: Parameters<Method<Engine, Name>>
  ): Promise<Awaited<ReturnType<Method<Engine, Name>>>> {
    return this.#send(method, args);
  }

  /** @internal For work that began before any release. */
  protected callInTurn<Result>(method: string, args: readonly unknown[]): Promise<Result> {
    if (!this.turns.isTaken) return this.callAtOnce(method, args);
    const kept = keep(args);
    return this.turns.take(() => this.callAtOnce(method, kept));
  }

  /** @internal For work that has the turn. */
  protected callAtOnce<Result>(method: string, args: readonly unknown[]): Promise<Result> {
    const link = this.#link;
    if (link === undefined) return Promise.reject(releasedError(method));
    if (method === 'release') this.#link = undefined;
    if (!this.#transfers.isTaken && !isTransfer(method)) return link.call(method, args) as Promise<Result>;
    const kept = keep(args);
    return this.#transfers.take(() => link.call(method, kept)) as Promise<Result>;
  }

  #send<Result>(method: string, args: unknown[]): Promise<Result> {
    if (this.#isReleased) return Promise.reject(releasedError(method));
    if (/^(set|load|step|runTrain|runOptimizer)/.test(method)) this.changeCount++;
    return this.callInTurn(method, args);
  }
}
