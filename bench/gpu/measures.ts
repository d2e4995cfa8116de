// What the page measures of gradlet on a GPU, beside its steps.
import type { TrainingSession } from 'gradlet';
import { feedsOf, type Opened, openSession } from '../engines/sessions.ts';
import type { Batch, Workload } from '../workloads.ts';
import { trafficOf } from './traffic.ts';

const STEPS_OF_FIT = 400;
const fitted = new Map<string, TrainingSession>();

/** Milliseconds per step. */
export async function timeFit(
  workload: Workload,
  provider: 'webgpu' | 'wasm',
  batches: readonly Batch[],
): Promise<number> {
  const library = await import('gradlet');
  const session =
    fitted.get(provider) ?? (await openSession('plain', workload, provider === 'wasm' ? 1 : provider)).session;
  fitted.set(provider, session);
  const feeds = batches.map((batch) => feedsOf(library, workload, batch));
  await session.fit(feeds);
  const start = performance.now();
  await session.fit(
    Array.from({ length: STEPS_OF_FIT }, (_, index) => feeds[index % feeds.length] as (typeof feeds)[0]),
  );
  return (performance.now() - start) / STEPS_OF_FIT;
}

/** The cost of the first step on texts that are `cut` tokens shorter: in later steps, and in new pipelines. */
export async function tryLength({ library, session }: Opened, workload: Workload, cut: number, batch: Batch) {
  const [count = 0, usual = 0] = workload.inputShape;
  const length = Math.max(usual - cut, 1);
  const shorter = { input: batch.input.slice(0, count * length), labels: batch.labels.slice(0, count * length) };
  const feeds = feedsOf(library, { ...workload, inputShape: [count, length] }, shorter);
  async function timeStep(): Promise<number> {
    const start = performance.now();
    await session.step(feeds);
    return performance.now() - start;
  }
  let first = 0;
  const { pipelines } = await trafficOf(async () => {
    first = await timeStep();
  });
  return { length, pipelines, steps: first / Math.min(await timeStep(), await timeStep()) };
}
