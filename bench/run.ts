// Times gradlet and onnxruntime-web 1.19.2 in turns, in Chromium. docs/performance.md has the method.
import { cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import type { Browser, Page } from 'playwright-core';
import { launchChromium, openPage } from '../tools/browser.ts';
import { root } from '../tools/process.ts';
import type * as InPage from './page.ts';
import { WORKLOADS, type Workload } from './workloads.ts';

const PEER: InPage.Contender = {
  name: 'onnxruntime-web 1.19.2',
  module: '/tools/peers/node_modules/onnxruntime-web/dist/ort.training.wasm.min.mjs',
};
const OURS: InPage.Contender[] = [
  { name: 'gradlet, same artifacts', module: 'gradlet' },
  { name: 'gradlet, plain model', module: 'gradlet', usesPlainModel: true },
];
const ROUNDS = 9;
const ROUND_MILLISECONDS = 350;
const WARM_UP_MILLISECONDS = 1500;

function call<Name extends keyof typeof InPage>(
  page: Page,
  name: Name,
  ...args: Parameters<(typeof InPage)[Name]>
): ReturnType<(typeof InPage)[Name]> {
  const code = `import('/build/bench/page.js').then((page) => page.${name}(...${JSON.stringify(args)}))`;
  return page.evaluate(code) as ReturnType<(typeof InPage)[Name]>;
}

interface Entrant {
  name: string;
  page: Page;
  firstLosses: number[];
  times: number[];
}

async function enter(
  browser: Browser,
  contender: InPage.Contender,
  workload: Workload,
  threads: number,
): Promise<Entrant> {
  const page = await openPage(browser, threads > 1);
  const firstLosses = await call(page, 'prepare', contender, workload, threads);
  await call(page, 'time', WARM_UP_MILLISECONDS);
  return { name: contender.name, page, firstLosses, times: [] };
}

/** The plain model's AdamW adds epsilon at another place, so only its first loss can agree. */
function requireSameLosses(peer: Entrant, entrant: Entrant, steps: number): void {
  const agrees = (loss: number, index: number): boolean =>
    Math.abs(loss - (entrant.firstLosses[index] ?? Number.NaN)) < 1e-4;
  if (!peer.firstLosses.slice(0, steps).every(agrees)) {
    throw new Error(`The losses of ${entrant.name} are ${entrant.firstLosses}, not ${peer.firstLosses}.`);
  }
}

const median = (times: number[]): number => times.toSorted((a, b) => a - b)[times.length >> 1] ?? Number.NaN;

async function compare(browser: Browser, name: string, workload: Workload, threads: number): Promise<void> {
  const peer = await enter(browser, PEER, workload, threads);
  const entrants = [peer];
  for (const contender of OURS) {
    const entrant = await enter(browser, contender, workload, threads);
    requireSameLosses(peer, entrant, contender.usesPlainModel ? 1 : 3);
    entrants.push(entrant);
  }
  for (let round = 0; round < ROUNDS; round++) {
    const first = round % entrants.length;
    for (const { page, times } of [...entrants.slice(first), ...entrants.slice(0, first)])
      times.push(await call(page, 'time', ROUND_MILLISECONDS));
  }
  for (const { name: engine, page, times } of entrants) {
    const step = median(times);
    const spread = `${step.toFixed(2)} (${Math.min(...times).toFixed(2)}–${Math.max(...times).toFixed(2)})`;
    const rate = (workload.megaflopsPerStep / step).toFixed(1);
    console.log(
      `| ${name} | ${threads} | ${engine} | ${spread} | ${rate} | ${(median(peer.times) / step).toFixed(2)}x |`,
    );
    await page.close();
  }
}

async function showProfiles(browser: Browser, name: string, workload: Workload, threads: number): Promise<void> {
  for (const contender of OURS) {
    const { page } = await enter(browser, contender, workload, threads);
    console.log(`\n${name}, ${threads} thread(s), ${contender.name}\n      ms  GFLOP/s`);
    for (const { computation, node, kernel, flops, calls, milliseconds } of await call(page, 'profile', 3000)) {
      const each = milliseconds / calls;
      const rate = flops > 0 ? (flops / each / 1e6).toFixed(1) : '';
      if (each >= 0.005)
        console.log(`${each.toFixed(3).padStart(8)} ${rate.padStart(8)}  ${kernel.padEnd(44)} ${computation} ${node}`);
    }
    await page.close();
  }
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { profile: { type: 'boolean' }, threads: { type: 'string', default: '1,2' } },
});
const unknown = positionals.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown !== undefined) {
  console.error(`There is no workload '${unknown}'. The workloads are ${Object.keys(WORKLOADS).join(', ')}.`);
  process.exit(2);
}

await build({
  entryPoints: [join(root, 'bench/page.ts')],
  bundle: true,
  format: 'esm',
  outfile: join(root, 'build/bench/page.js'),
});
const browser = await launchChromium();
try {
  console.log(`Chromium ${browser.version()} on ${cpus().length} x ${cpus()[0]?.model}\n`);
  if (!values.profile)
    console.log('| Workload | Threads | Engine | ms per step | GFLOP/s | Speed |\n|---|--:|---|--:|--:|--:|');
  for (const [name, workload] of Object.entries(WORKLOADS)) {
    if (positionals.length > 0 && !positionals.includes(name)) continue;
    for (const threads of values.threads.split(','))
      await (values.profile ? showProfiles : compare)(browser, name, workload, Number(threads));
  }
} finally {
  await browser.close();
}
