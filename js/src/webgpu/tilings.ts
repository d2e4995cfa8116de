// Finds the tilings of the matrix product that are fastest on a GPU, by a short timing that is remembered.
import type { Tilings, WebGpuFlags } from '../base/env.js';
import type { Setting } from './call.js';
import type { Command } from './commands.js';
import { prompted } from './device.js';
import { Executor } from './executor.js';

interface Candidate {
  tiling: number;
  program: number;
}

/** src/gpu/trials.cpp writes these. */
interface Trials {
  commands: Command[];
  trials: [forFewResults: Candidate[], forManyResults: Candidate[]];
}

const CACHE_NAME = 'gradlet-tilings';
/** Long enough that the delay of the GPU's answer does not decide. */
const ROUND_MILLISECONDS = 12;
const MOST_REPEATS = 1024;
const ROUNDS = 3;

const chosen = new WeakMap<GPUDevice, Promise<Tilings>>();

async function fastestOf(candidates: readonly Candidate[], executor: Executor, device: GPUDevice): Promise<number> {
  async function time({ program }: Candidate, repeats: number): Promise<number> {
    const start = performance.now();
    const answer = executor.submit(new Array<Command>(repeats).fill(['run', program, 0]));
    await prompted(device, Promise.all([answer, device.queue.onSubmittedWorkDone()]));
    return performance.now() - start;
  }
  // A driver may finish compiling only at the first run.
  for (const candidate of candidates) await time(candidate, 1);
  let repeats = 1;
  while (repeats < MOST_REPEATS && (await time(candidates[0] as Candidate, repeats)) < ROUND_MILLISECONDS) repeats *= 2;
  let best = { tiling: 0, milliseconds: Infinity };
  for (let round = 0; round < ROUNDS; round++) {
    for (const candidate of candidates) {
      const milliseconds = await time(candidate, repeats);
      if (milliseconds < best.milliseconds) best = { tiling: candidate.tiling, milliseconds };
    }
  }
  return best.tiling;
}

async function timeTilings({ device, host, module }: Setting, { commands, trials }: Trials): Promise<Tilings> {
  const executor = new Executor(device, host, module.wasmMemory);
  try {
    await executor.compile(commands);
    await prompted(device, executor.submit(commands));
    return [await fastestOf(trials[0], executor, device), await fastestOf(trials[1], executor, device)];
  } finally {
    executor.destroy();
  }
}

/** Cache Storage is what pages and workers both have. Where it is missing or refused, each start times anew. */
async function remembered(device: GPUDevice, find: () => Promise<Tilings>): Promise<Tilings> {
  const { vendor = '', architecture = '', description = '' } = device.adapterInfo ?? {};
  const query = new URLSearchParams({ vendor, architecture, description, version: GRADLET_VERSION });
  const key = `https://gradlet.invalid/tilings?${query}`;
  const cache = await (async () => caches.open(CACHE_NAME))().catch(() => undefined);
  const known: Tilings | undefined = await cache
    ?.match(key)
    .then((found) => found?.json())
    .catch(() => undefined);
  if (known) return known;
  const found = await find();
  await cache?.put(key, new Response(JSON.stringify(found))).catch(() => undefined);
  return found;
}

/** `describeTrials` returns JSON. */
export async function chooseTilings(
  setting: Setting,
  wish: WebGpuFlags['tilings'],
  describeTrials: () => string,
): Promise<Tilings> {
  const { device } = setting;
  const find = (): Promise<Tilings> => timeTilings(setting, JSON.parse(describeTrials()));
  if (wish !== undefined) return wish === 'timed' ? find() : wish;
  // On a software adapter the timing would take many seconds, and so does compiling large tiles.
  if (device.adapterInfo?.isFallbackAdapter) return [0, 2];
  const choice = chosen.get(device) ?? remembered(device, find);
  chosen.set(device, choice);
  choice.catch(() => chosen.delete(device));
  return choice;
}
