// Times the contenders on one workload, in turns.
import type { Browser } from 'playwright-core';
import { type Contender, type Entrant, enterPage, enterProcess, inTurns, median, NAMES } from './entrants.ts';
import type { Workload } from './workloads.ts';

const ROUNDS = 7;
const ROUND_MILLISECONDS = 300;
const WARM_UP_MILLISECONDS = 1000;
/** A contender this many times slower than the fastest peer is no rival, and is timed in fewer rounds. */
const FAR_BEHIND = 4;

export interface Result {
  workload: string;
  threads: number;
  contender: Contender;
  /** Milliseconds per step. */
  median: number;
  fastest: number;
  slowest: number;
  gigaflops: number;
  megabytes: number;
  /** Against the fastest other engine of its kind: in the browser, or native. */
  speed: number;
}

const isOurs = (contender: Contender): boolean => NAMES[contender].startsWith('gradlet');

/** Engines add Adam's epsilon at different places, so after the first step they agree only roughly. */
function requireSameLosses([first, ...others]: readonly Entrant[]): void {
  for (const { contender, losses } of others) {
    const agrees = (loss: number, step: number): boolean =>
      Math.abs((losses[step] ?? Number.NaN) / loss - 1) < (step === 0 ? 1e-4 : 0.1);
    if (!first?.losses.every(agrees))
      throw new Error(`The losses of ${NAMES[contender]} are ${losses}, not ${first?.losses}.`);
  }
}

async function race(entrants: readonly Entrant[], workload: Workload, threads: number): Promise<Result[]> {
  requireSameLosses(entrants);
  const times = new Map<Entrant, number[]>();
  const warm = new Map<Entrant, number>();
  for (const entrant of entrants) warm.set(entrant, await entrant.time(WARM_UP_MILLISECONDS));
  const fastestPeer = (timeOf: (entrant: Entrant) => number): number =>
    Math.min(...entrants.filter(({ contender }) => !isOurs(contender)).map(timeOf));
  const limit = FAR_BEHIND * fastestPeer((entrant) => warm.get(entrant) ?? 0);
  for (const isRival of [true, false]) {
    const group = entrants.filter((entrant) => (warm.get(entrant) ?? 0) < limit === isRival);
    const rounds = await inTurns(
      isRival ? ROUNDS : 1,
      group.map((entrant) => () => entrant.time(ROUND_MILLISECONDS)),
    );
    for (const [index, entrant] of group.entries()) times.set(entrant, rounds[index] ?? []);
  }

  const rival = fastestPeer((entrant) => median(times.get(entrant) ?? []));
  const results: Result[] = [];
  for (const [{ contender, memoryBytes, close }, rounds] of times) {
    const step = median(rounds);
    const spread = { fastest: Math.min(...rounds), slowest: Math.max(...rounds) };
    const [gigaflops, megabytes] = [workload.flops / step / 1e6, (await memoryBytes()) / 1e6];
    results.push({
      workload: workload.name,
      threads,
      contender,
      median: step,
      ...spread,
      gigaflops,
      megabytes,
      speed: rival / step,
    });
    await close();
  }
  return results;
}

export async function raceInBrowser(browser: Browser, workload: Workload, threads: number): Promise<Result[]> {
  // TensorFlow.js has no gradients of depthwise convolutions, and jax-js takes seconds for far smaller ones.
  const functional = workload.network === 'mobilenet' ? [] : (['jax', 'tfjs'] as const);
  const entrants: Entrant[] = [];
  for (const contender of ['peer', ...functional, 'artifacts', 'plain'] as const)
    entrants.push(await enterPage(browser, contender, workload, threads));
  return race(entrants, workload, threads);
}

export async function raceNatively(workload: Workload, threads: number): Promise<Result[]> {
  return race(
    [await enterProcess('pytorch', workload, threads), await enterProcess('native', workload, threads)],
    workload,
    threads,
  );
}
