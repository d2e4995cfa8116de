// gradlet against TensorFlow.js and jax-js on WebGPU. A software adapter is only counted, never timed.
import type { Browser } from 'playwright-core';
import { openPage } from '../tools/browser.ts';
import { enterPage, NAMES, type PageEntrant } from './entrants.ts';
import type * as InPage from './page.ts';
import { race, requireSameLosses } from './race.ts';
import { describeProfile, describeResult, RESULT_HEADER } from './report.ts';
import type { Workload } from './workloads.ts';

/** Headless Chromium on Linux reaches a real GPU only through Vulkan. */
export const GPU_FLAGS = ['--enable-features=Vulkan', '--disable-vulkan-surface', '--ignore-gpu-blocklist'];

const TRAFFIC_HEADER =
  '| Workload | Engine | Dispatches | Command buffers | Bytes up | Bytes down |\n|---|---|--:|--:|--:|--:|';

async function findAdapter(browser: Browser): ReturnType<typeof InPage.adapter> {
  const page = await openPage(browser, false);
  return page
    .evaluate<ReturnType<typeof InPage.adapter>>("import('/build/bench/page.js').then((page) => page.adapter())")
    .finally(() => page.close());
}

export async function measureWebGpu(browser: Browser, workloads: readonly Workload[], profiles = false): Promise<void> {
  const adapter = await findAdapter(browser);
  if (adapter === undefined) throw new Error('The browser offers no WebGPU adapter.');
  console.log(`Adapter: ${adapter.name}${adapter.isSoftware ? '. It is software, so nothing is timed.' : ''}`);
  const timings = [RESULT_HEADER];
  console.log(`\nOne step:\n${TRAFFIC_HEADER}`);
  for (const workload of workloads) {
    const entrants: PageEntrant[] = [];
    const peers = workload.network === 'mobilenet' ? [] : (['tfjs', 'jax'] as const);
    for (const contender of ['plain', ...peers] as const) {
      const entrant = await enterPage(browser, contender, workload, 'webgpu');
      const counts = Object.values((await entrant.call('gpuTraffic')) ?? {});
      console.log(`| ${[workload.name, NAMES[contender], ...counts].join(' | ')} |`);
      entrants.push(entrant);
    }
    requireSameLosses(entrants);
    if (profiles && !adapter.isSoftware) console.log(describeProfile((await entrants[0]?.call('profile', 3000)) ?? []));
    if (adapter.isSoftware || peers.length === 0) await Promise.all(entrants.map(({ close }) => close()));
    else timings.push(...(await race(entrants, workload, 'webgpu')).map(describeResult));
  }
  if (timings.length > 1) console.log(`\n${timings.join('\n')}`);
}
