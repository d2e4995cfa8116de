// Times the contenders on one workload, in turns.
import type { Browser } from 'playwright-core';
import { python } from '../tools/install.ts';
import { type Contender, type Entrant, enterPage, enterProcess, inTurns, median, NAMES } from './entrants.ts';
import type { Hardware, Workload } from './workloads.ts';

const ROUNDS = 15;
const ROUND_MILLISECONDS = 120;
const WARM_UP_MILLISECONDS = 1000;
/** A contender this many times slower than the fastest peer is no rival, and only its warm-up is timed. */
const FAR_BEHIND = 2.5;

/** jax-js and TensorFlow.js read no ONNX. They trail onnxruntime-web on these, so the others are not written for them. */
const WRITTEN_AS_FUNCTIONS = ['mlp', 'cnn', 'gpt', 'encoder'];

export interface Result {
  workload: string;
  threads: Hardware;
  contender: Contender;
  /** Milliseconds per step. */
  median: number;
  fastest: number;
  slowest: number;
  gigaflops: number;
  megabytes: number;
  /** Against the fastest other engine of its kind: in the browser, or native. The median of the rounds' ratios. */
  speed: number;
}

const isOurs = (contender: Contender): boolean => NAMES[contender].startsWith('gradlet');

/** Engines add Adam's epsilon at different places, so after the first step they agree only roughly. */
export function requireSameLosses([first, ...others]: readonly Entrant[]): void {
  for (const { contender, losses } of others) {
    const agrees = (loss: number, step: number): boolean =>
      Math.abs((losses[step] ?? Number.NaN) / loss - 1) <
      (step > 0 ? 0.1 : contender === 'mixed' || contender === 'int8' ? 0.03 : 1e-4);
    if (!first?.losses.every(agrees))
      throw new Error(`The losses of ${NAMES[contender]} are ${losses}, not ${first?.losses}.`);
  }
}

export async function race(entrants: readonly Entrant[], workload: Workload, threads: Hardware): Promise<Result[]> {
  requireSameLosses(entrants);
  const times = new Map<Entrant, number[]>();
  const megabytes = new Map<Entrant, number>();
  const timesOf = (entrant: Entrant): number[] => times.get(entrant) ?? [];
  // On a GPU the peers are those on WebGPU, where there are any, and PyTorch is a yardstick.
  const peers = entrants.filter(({ contender }) => !isOurs(contender));
  const alike = peers.filter(({ contender }) => contender !== 'pytorch');
  const fastestPeer = (): Entrant =>
    (alike.length > 0 ? alike : peers).toSorted((a, b) => median(timesOf(a)) - median(timesOf(b)))[0] ??
    (entrants[0] as Entrant);
  async function retire(entrant: Entrant): Promise<void> {
    megabytes.set(entrant, (await entrant.memoryBytes()) / 1e6);
    await entrant.close();
  }

  for (const entrant of entrants) times.set(entrant, [await entrant.time(WARM_UP_MILLISECONDS)]);
  const limit = FAR_BEHIND * median(timesOf(fastestPeer()));
  const rivals = entrants.filter((entrant) => isOurs(entrant.contender) || median(timesOf(entrant)) < limit);
  for (const entrant of entrants) if (!rivals.includes(entrant)) await retire(entrant);
  const rounds = await inTurns(
    ROUNDS,
    rivals.map((entrant) => () => entrant.time(ROUND_MILLISECONDS)),
  );
  for (const [index, entrant] of rivals.entries()) {
    times.set(entrant, rounds[index] ?? []);
    await retire(entrant);
  }

  // The machine's speed changes from second to second, so only times of the same round are divided.
  const theirs = timesOf(fastestPeer());
  return entrants.map((entrant) => {
    const own = timesOf(entrant);
    return {
      workload: workload.name,
      threads,
      contender: entrant.contender,
      median: median(own),
      fastest: Math.min(...own),
      slowest: Math.max(...own),
      gigaflops: workload.flops / median(own) / 1e6,
      megabytes: megabytes.get(entrant) ?? 0,
      speed: median(theirs.map((time, round) => time / (own[round] ?? median(own)))),
    };
  });
}

export async function raceInBrowser(browser: Browser, workload: Workload, threads: number): Promise<Result[]> {
  const functional = WRITTEN_AS_FUNCTIONS.includes(workload.network) ? (['jax', 'tfjs'] as const) : [];
  const contenders = [
    'peer',
    ...functional,
    'artifacts',
    'plain',
    ...(workload.lora ? (['int8'] as const) : []),
  ] as const;
  const entrants: Entrant[] = [];
  for (const contender of contenders) entrants.push(await enterPage(browser, contender, workload, threads));
  return race(entrants, workload, threads);
}

export async function racePredictions(browser: Browser, workload: Workload, threads: number): Promise<Result[]> {
  const entrants: Entrant[] = [];
  for (const contender of ['current', 'predict'] as const)
    entrants.push(await enterPage(browser, contender, workload, threads));
  // The workload's FLOPs are those of training.
  return race(entrants, { ...workload, flops: 0 }, threads);
}

export async function raceNatively(workload: Workload, threads: number): Promise<Result[]> {
  return race(
    [await enterProcess('pytorch', workload, threads, python()), await enterProcess('native', workload, threads)],
    workload,
    threads,
  );
}
