// Pauses, repeats and parallel work, all of which end early when something fails.
import { CallFailure, callsFor } from './failures.js';

const FIRST_PAUSE_SECONDS = 0.25;
const LONGEST_PAUSE_SECONDS = 30;
/** As many requests as a node has under way for one message. */
const LANES = 4;

export const nowInSeconds = (): number => performance.now() / 1000;

export async function pause(seconds: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  await new Promise<void>((resolve) => {
    const timer = setTimeout(end, 1000 * seconds);
    function end(): void {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    }
    signal?.addEventListener('abort', end);
  });
  signal?.throwIfAborted();
}

export interface Patience {
  seconds: number;
  signal: AbortSignal | undefined;
  /** Gets each failure before its pause, and nothing once the trouble is over. */
  report?: (failure?: CallFailure) => void;
}

/** Repeats an attempt for as long as its failures may pass, with ever longer pauses. */
export async function persist<Result>(attempt: () => Promise<Result>, patience: Patience): Promise<Result> {
  let deadline: number | undefined;
  for (let longest = FIRST_PAUSE_SECONDS; ; longest = Math.min(2 * longest, LONGEST_PAUSE_SECONDS)) {
    try {
      const result = await attempt();
      if (deadline !== undefined) patience.report?.();
      return result;
    } catch (error) {
      if (!callsFor('repeat', error)) throw error;
      deadline ??= nowInSeconds() + patience.seconds;
      if (nowInSeconds() >= deadline) {
        throw new CallFailure('none', `${error.message} The node gave up after ${patience.seconds} s.`, {
          cause: error,
        });
      }
      patience.report?.(error);
      // Chance keeps the nodes of a restarted server from all coming back at once.
      await pause((longest * (1 + Math.random())) / 2, patience.signal);
    }
  }
}

/** After a failure it starts nothing more, and waits for what is under way. */
export async function mapInLanes<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const [queue, results, failures] = [items.entries(), [] as Result[], [] as unknown[]];
  async function lane(): Promise<void> {
    for (const [index, item] of queue) {
      if (failures.length > 0) return;
      results[index] = await work(item);
    }
  }
  await Promise.all(Array.from({ length: LANES }, () => lane().catch((error) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
  return results;
}
