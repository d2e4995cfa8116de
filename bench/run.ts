// Times gradlet and its peers in turns. docs/performance.md has the method.
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import type { Browser } from 'playwright-core';
import { launchChromium, launchFirefox } from '../tools/browser.ts';
import { buildRuntime } from '../tools/build.ts';
import { root, run } from '../tools/process.ts';
import { enterPage, NAMES } from './entrants.ts';
import {
  measureBlocking,
  measureQualities,
  measureScaling,
  measureStartup,
  measureTable,
  measureWritten,
  type Quality,
} from './qualities.ts';
import { type Result, raceInBrowser, raceNatively, racePredictions } from './race.ts';
import {
  describeProfile,
  describeQuality,
  describeResult,
  drawChart,
  QUALITY_HEADER,
  RESULT_HEADER,
} from './report.ts';
import { measureWeights } from './weights.ts';
import { DATA_FOLDER, type Workload } from './workloads.ts';
import { WRITTEN } from './written.ts';

const PARTS = ['browser', 'predict', 'native', 'qualities', 'written', 'weights', 'large'];
const output = join(root, 'build/bench');
const everyWorkload: Workload[] = JSON.parse(readFileSync(join(root, DATA_FOLDER, 'workloads.json'), 'utf8'));
// These serve only to measure scaling.
const [smallTable, deep] = everyWorkload.splice(-2) as [Workload, Workload];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    profile: { type: 'boolean' },
    firefox: { type: 'boolean' },
    threads: { type: 'string', default: '1,2' },
  },
});
const workloadNames = everyWorkload.map(({ name }) => name);
const unknown = positionals.find((name) => ![...workloadNames, ...PARTS].includes(name));
if (unknown !== undefined) {
  console.error(`'${unknown}' is no workload (${workloadNames.join(', ')}) and no part (${PARTS.join(', ')}).`);
  process.exit(2);
}
const isChosen = (name: string, among: readonly string[]): boolean =>
  positionals.includes(name) || !positionals.some((given) => among.includes(given));
const workloads = everyWorkload.filter(({ name }) => isChosen(name, workloadNames));
const configurations = workloads.flatMap((workload) =>
  values.threads.split(',').map((threads) => [workload, Number(threads)] as const),
);

async function showProfiles(browser: Browser): Promise<void> {
  for (const [workload, threads] of configurations) {
    for (const contender of ['plain', 'artifacts'] as const) {
      const { call, time, close } = await enterPage(browser, contender, workload, threads);
      await time(1000);
      console.log(
        `${workload.name}, ${threads} thread(s), ${NAMES[contender]}\n${describeProfile(await call('profile', 3000))}`,
      );
      await close();
    }
  }
}

async function measure(browser: Browser, machine: string): Promise<void> {
  const results: Result[] = [];
  const qualities: Quality[] = [];
  const report = <Item>(list: Item[], items: Item[], header: string, describe: (item: Item) => string): void => {
    if (list.length === 0) console.log(`\n${header}`);
    for (const item of items) console.log(describe(item));
    list.push(...items);
  };
  for (const [workload, threads] of configurations) {
    if (isChosen('browser', PARTS))
      report(results, await raceInBrowser(browser, workload, threads), RESULT_HEADER, describeResult);
    if (isChosen('predict', PARTS) && threads === 1)
      report(results, await racePredictions(browser, workload, threads), RESULT_HEADER, describeResult);
    if (isChosen('native', PARTS))
      report(results, await raceNatively(workload, threads), RESULT_HEADER, describeResult);
  }
  for (const workload of isChosen('qualities', PARTS) && !values.firefox ? workloads : []) {
    const measured = await measureQualities(browser, workload);
    if (workload.name === 'mlp64') measured.push(await measureStartup(workload));
    if (workload.name === 'mobilenet') measured.push(await measureBlocking(browser, workload));
    if (workload.name === 'recommender') measured.push(await measureTable(browser, workload, smallTable));
    if (workload.name === 'gpt') measured.push(...(await measureScaling(browser, workload, deep)));
    report(qualities, measured, QUALITY_HEADER, describeQuality);
  }
  for (const workload of isChosen('written', PARTS) && !values.firefox ? workloads : []) {
    if (workload.network in WRITTEN)
      report(qualities, [await measureWritten(browser, workload)], QUALITY_HEADER, describeQuality);
  }
  if (isChosen('weights', PARTS) && !values.firefox)
    report(qualities, await measureWeights(), QUALITY_HEADER, describeQuality);
  // It takes 6 GB of disk and of memory, so it runs only when it is named.
  if (positionals.includes('large')) {
    await buildRuntime(['webgpu']);
    run('node', ['bench/large-model.ts']);
  }
  writeFileSync(join(output, 'results.json'), `${JSON.stringify({ machine, results, qualities }, null, 1)}\n`);
  writeFileSync(join(output, 'chart.svg'), drawChart(results));
  console.log('\nWrote results.json and chart.svg to build/bench.');
}

// Puppeteer has the same few methods that are used here.
const browser = values.firefox ? ((await launchFirefox()) as unknown as Browser) : await launchChromium();
try {
  const machine = `${values.firefox ? '' : 'Chromium '}${await browser.version()} on ${cpus().length} x ${cpus()[0]?.model}`;
  console.log(machine);
  await (values.profile ? showProfiles(browser) : measure(browser, machine));
} finally {
  await browser.close();
}
