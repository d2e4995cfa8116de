// Measures what a race does not: efficiency, threads, compiling, starting, memory and scaling.
import type { Browser } from 'playwright-core';
import { launchChromium, openPage } from '../tools/browser.ts';
import { enterPage, inTurns, median, type PageEntrant } from './entrants.ts';
import { requireSameLosses } from './race.ts';
import type { Workload } from './workloads.ts';

export interface Quality {
  what: string;
  workload: string;
  value: number;
  detail: string;
}

const ROUND_MILLISECONDS = 200;
const medians = async (...measurements: (() => Promise<number>)[]): Promise<number[]> =>
  (await inTurns(7, measurements)).map(median);

async function enterWarm(browser: Browser, workload: Workload, threads: number): Promise<PageEntrant> {
  const entrant = await enterPage(browser, 'plain', workload, threads);
  await entrant.time(1000);
  return entrant;
}

/** Of the train plan that was compiled last. The copy of the running statistics has no arena. */
function latestPlan({ lines }: PageEntrant): { arena: number; live: number; compiling: number; steps: number } {
  const pattern = /'train' in ([\d.]+) ms: (\d+) steps and ([1-9]\d*) bytes of arena, of which at most (\d+)/;
  const [compiling = 0, steps = 0, arena = 0, live = 0] = (
    pattern.exec(lines.findLast((line) => pattern.test(line)) ?? '') ?? []
  )
    .slice(1)
    .map(Number);
  return { arena, live, compiling, steps };
}

export async function measureQualities(browser: Browser, workload: Workload): Promise<Quality[]> {
  const [one, two] = [await enterWarm(browser, workload, 1), await enterWarm(browser, workload, 2)];
  const [step = 0, shared = 0, rate = 0, sharedRate = 0, bareRate = 0] = await medians(
    () => one.time(ROUND_MILLISECONDS),
    () => two.time(ROUND_MILLISECONDS),
    () => one.call('productRate'),
    () => two.call('productRate'),
    () => one.call('bareRate'),
  );
  const { arena, live } = latestPlan(one);
  const [batchSize = 1] = workload.inputShape;
  const firstSteps: number[] = [];
  for (const change of batchSize > 3 ? [-1, -2, -3] : [1]) {
    const [first = 0, ...later] = await one.call('timeAtNewSize', 1 + change / batchSize, 4);
    firstSteps.push(first / median(later));
  }
  await Promise.all([one.close(), two.close()]);
  return [
    {
      what: 'Share of the GEMM rate',
      value: workload.flops / step / 1e6 / rate,
      detail: `of ${rate.toFixed(1)} GFLOP/s`,
    },
    {
      what: "Share of the bare loop's rate",
      value: workload.flops / step / 1e6 / bareRate,
      detail: `of ${bareRate.toFixed(1)} GFLOP/s`,
    },
    { what: 'Gain from two threads', value: step / shared, detail: `the GEMM gains ${(sharedRate / rate).toFixed(2)}` },
    { what: 'First step at a new size', value: median(firstSteps), detail: 'ordinary steps' },
    { what: 'Arena over live values', value: arena / live, detail: `${(arena / 1e6).toFixed(1)} MB` },
  ].map((quality) => ({ ...quality, workload: workload.name }));
}

/** The network as gradlet/nn writes it against PyTorch's export, from the same weights. */
export async function measureWritten(browser: Browser, workload: Workload): Promise<Quality> {
  const entrants = [await enterPage(browser, 'plain', workload, 1), await enterPage(browser, 'written', workload, 1)];
  requireSameLosses(entrants);
  for (const entrant of entrants) await entrant.time(1000);
  const [exported = [], written = []] = await inTurns(
    15,
    entrants.map((entrant) => () => entrant.time(ROUND_MILLISECONDS)),
  );
  const [exportedSteps, writtenSteps] = entrants.map((entrant) => latestPlan(entrant).steps);
  for (const entrant of entrants) await entrant.close();
  return {
    what: "Step from gradlet/nn, over the export's",
    workload: workload.name,
    value: median(written.map((time, round) => time / (exported[round] ?? Number.NaN))),
    detail: `${writtenSteps} plan steps against ${exportedSteps}`,
  };
}

/** `small` is `workload` with a hundredth of the table. */
export async function measureTable(browser: Browser, workload: Workload, small: Workload): Promise<Quality> {
  const entrants = [await enterWarm(browser, workload, 1), await enterWarm(browser, small, 1)];
  const [large = 0, little = 0] = await medians(...entrants.map((entrant) => () => entrant.time(ROUND_MILLISECONDS)));
  await Promise.all(entrants.map(({ close }) => close()));
  return { what: 'Step at a hundred times the table', workload: workload.name, value: large / little, detail: '' };
}

/** Each start is in a new browser, which has compiled nothing yet. */
export async function measureStartup(workload: Workload): Promise<Quality> {
  const start = (contender: 'peer' | 'artifacts') => async (): Promise<number> => {
    const browser = await launchChromium();
    return (await enterPage(browser, contender, workload, 1, 2000).finally(() => browser.close())).startup;
  };
  const [theirs = 0, ours = 0] = (await inTurns(5, [start('peer'), start('artifacts')])).map(median);
  return {
    what: "Start, over the peer's",
    workload: workload.name,
    value: ours / theirs,
    detail: `${ours.toFixed(0)} ms against ${theirs.toFixed(0)}`,
  };
}

export async function measureBlocking(browser: Browser, workload: Workload): Promise<Quality> {
  const longest = async (proxy: boolean): Promise<number> => {
    const page = await openPage(browser, false);
    const call = `longestTask(${JSON.stringify(workload)}, ${proxy})`;
    return page
      .evaluate<number>(`import('/build/bench/page.js').then((page) => page.${call})`)
      .finally(() => page.close());
  };
  return {
    what: "The page's longest task in fit, ms",
    workload: workload.name,
    value: await longest(true),
    detail: `${(await longest(false)).toFixed(0)} without the proxy`,
  };
}

/** `deep` is `workload` with ten times the layers. */
export async function measureScaling(browser: Browser, workload: Workload, deep: Workload): Promise<Quality[]> {
  const [small, large] = [await enterWarm(browser, workload, 1), await enterWarm(browser, deep, 1)];
  // The first compilation of a page also warms the compiler's own code.
  const planAt = async (entrant: PageEntrant, factor: number): Promise<ReturnType<typeof latestPlan>> => {
    await entrant.call('timeAtNewSize', factor, 1);
    return latestPlan(entrant);
  };
  for (const entrant of [small, large]) await planAt(entrant, 0.5);
  const [base, deeper, wider] = [await planAt(small, 0.75), await planAt(large, 0.75), await planAt(small, 7.5)];
  const timeAt = (entrant: PageEntrant, factor: number) => async (): Promise<number> =>
    median(await entrant.call('timeAtNewSize', factor, 1));
  const [step = 0, deeperStep = 0, widerStep = 0] = await medians(
    timeAt(small, 0.75),
    timeAt(large, 0.75),
    timeAt(small, 7.5),
  );
  await Promise.all([small.close(), large.close()]);
  const growth = (what: string, time: number, { compiling, arena }: typeof base): Quality => ({
    what,
    workload: workload.name,
    value: time / step,
    detail: `compiling ${(compiling / base.compiling).toFixed(1)}, arena ${(arena / base.arena).toFixed(1)}`,
  });
  return [
    growth('Step at ten times the batch', widerStep, wider),
    growth('Step at ten times the layers', deeperStep, deeper),
  ];
}
