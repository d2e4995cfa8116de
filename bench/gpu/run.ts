// gradlet against TensorFlow.js and jax-js on WebGPU, and PyTorch on CUDA. A software adapter is only counted.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { launchChromium, openPage, WEBGPU_FLAGS } from '../../tools/browser.ts';
import { openDawnPage } from '../../tools/dawn/page.ts';
import { root } from '../../tools/process.ts';
import {
  callerOf,
  type Entrant,
  enterOpenPage,
  enterProcess,
  inTurns,
  median,
  NAMES,
  type PageEntrant,
} from '../entrants.ts';
import type { Contender } from '../page.ts';
import { race, requireSameLosses } from '../race.ts';
import { describeProfile, describeResult, RESULT_HEADER } from '../report.ts';
import { GPU_FOLDER, type Workload } from '../workloads.ts';
import { makeData } from './data.ts';

/** Headless Chromium on Linux reaches a real GPU only through Vulkan. */
const GPU_FLAGS = ['--enable-features=Vulkan', '--disable-vulkan-surface', '--ignore-gpu-blocklist'];
/** Unless they are named, a software adapter leaves out the workloads of more FLOPs than this. */
const MOST_FLOPS_IN_SOFTWARE = 2e9;
const TRAFFIC_HEADER =
  '| Workload | Engine | Dispatches | Command buffers | Bytes up | Bytes down | Pipelines |\n|---|---|--:|--:|--:|--:|--:|';

const flag = { type: 'boolean', default: false } as const;
const { values: options, positionals: names } = parseArgs({
  allowPositionals: true,
  options: { webgpu: flag, dawn: flag, profile: flag, python: { type: 'string', default: 'python3' } },
});
const listed: Workload[] = JSON.parse(readFileSync(join(root, GPU_FOLDER, 'workloads.json'), 'utf8'));
const unknown = names.find((name) => listed.every((workload) => workload.name !== name));
if (unknown !== undefined) {
  console.error(`'${unknown}' is none of the GPU's workloads: ${listed.map(({ name }) => name).join(', ')}.`);
  process.exit(2);
}

const browser = options.dawn ? undefined : await launchChromium([...WEBGPU_FLAGS, ...GPU_FLAGS]);
const newPage = async () => (browser ? openPage(browser, false) : openDawnPage());
const pythonSays = (code: string): string =>
  spawnSync(options.python, ['-c', `import numpy, torch; print(${code})`], { encoding: 'utf8' }).stdout?.trim() ?? '';

async function findAdapter() {
  const page = await newPage();
  const adapter = await callerOf(page)('adapter').finally(() => page.close());
  if (adapter === undefined) throw new Error('There is no WebGPU adapter.');
  return adapter;
}

const adapter = await findAdapter();
/** Without CUDA, PyTorch only confirms the losses. */
const torchDevice = pythonSays("'cuda' if torch.cuda.is_available() else 'cpu'");
const [counts, timings, notes] = [[], [], []] as [string[], string[], string[]];

/** A peer that fails is left out, so that a card's short time is not lost to it. */
async function enter(contender: Contender, workload: Workload): Promise<PageEntrant[]> {
  const page = await newPage();
  try {
    const entrant = await enterOpenPage(page, contender, workload, 'webgpu');
    const traffic = Object.values((await entrant.call('gpuTraffic')) ?? {});
    counts.push(`| ${[workload.name, NAMES[contender], ...traffic].join(' | ')} |`);
    return [entrant];
  } catch (error) {
    await page.close();
    if (contender !== 'jax' && contender !== 'tfjs') throw error;
    notes.push(`${NAMES[contender]} failed on ${workload.name}: ${String(error).split('\n')[0]}`);
    return [];
  }
}

async function compareFits(ours: PageEntrant, workload: Workload): Promise<void> {
  const providers = ['webgpu', 'wasm'] as const;
  const times = await inTurns(
    5,
    providers.map((provider) => () => ours.call('timeFit', workload, provider)),
  );
  const [onGpu, onCpu] = times.map((each) => median(each).toFixed(3));
  notes.push(`A step of fit on ${workload.name} takes ${onGpu} ms on WebGPU and ${onCpu} ms on WebAssembly.`);
}

async function tryNewLengths(ours: PageEntrant, workload: Workload): Promise<void> {
  for (const cut of [32, 96, 127]) {
    const { length, steps, pipelines } = await ours.call('tryLength', workload, cut);
    const cost = adapter.isSoftware ? '' : `, and its first step takes as long as ${steps.toFixed(1)} later ones`;
    notes.push(`On ${workload.name}, the new length ${length} compiles ${pipelines} pipelines${cost}.`);
  }
}

async function measure(workload: Workload): Promise<void> {
  makeData(workload);
  const peers = workload.lora ? [] : (['tfjs', 'jax'] as const);
  const pages: PageEntrant[] = [];
  for (const contender of ['plain', 'mixed', ...peers] as const) pages.push(...(await enter(contender, workload)));
  const torch = torchDevice ? [await enterProcess('pytorch', workload, torchDevice, options.python)] : [];
  requireSameLosses([...torch, ...pages]);
  if (torchDevice !== 'cuda') await torch.pop()?.close();

  const [ours] = pages as [PageEntrant];
  const entrants: Entrant[] = [...pages, ...torch];
  if (workload.network === 'llama') await tryNewLengths(ours, workload);
  if (adapter.isSoftware) return void (await Promise.all(entrants.map(({ close }) => close())));
  if (workload.name === 'mlp64') await compareFits(ours, workload);
  if (options.profile) console.log(`\n${workload.name}\n${describeProfile(await ours.call('profile', 1000))}`);
  timings.push(...(await race(entrants, workload, 'webgpu')).map(describeResult));
}

console.log(`Adapter: ${adapter.name}${adapter.isSoftware ? '. It is software, so nothing is timed.' : ''}`);
console.log(`PyTorch: ${torchDevice || 'not found'}`);
for (const workload of listed) {
  const suits = !adapter.isSoftware || workload.flops < MOST_FLOPS_IN_SOFTWARE;
  if (names.length > 0 ? !names.includes(workload.name) : !suits) continue;
  await measure({ ...workload, folder: GPU_FOLDER }).catch((error) => {
    notes.push(`${workload.name} failed: ${error.stack}`);
    process.exitCode = 1;
  });
  // A run that is cut short keeps what it has measured.
  for (const [header, lines] of [
    [TRAFFIC_HEADER, counts],
    [RESULT_HEADER, timings],
    ['Notes:', notes],
  ] as const)
    if (lines.length > 0) console.log(['', header, ...lines.splice(0)].join('\n'));
}
await browser?.close();
process.exit();
