// A session's two ends: the public class, and the engine on this thread or in the worker.
import type { Loading } from '../storage/source.js';
import type { OpenerName, openers } from './openers.js';

export interface Link {
  /** Calls run in the order made, and are done with their arguments on return. */
  call(method: string, args: readonly unknown[]): Promise<unknown>;
}

type Opener<Name extends OpenerName> = (typeof openers)[Name];
export type ArgumentsOf<Name extends OpenerName> =
  Parameters<Opener<Name>> extends [Loading, ...infer Rest] ? Rest : never;

export interface Opened<Name extends OpenerName = OpenerName> {
  link: Link;
  description: ReturnType<Awaited<ReturnType<Opener<Name>>>['describe']>;
}
