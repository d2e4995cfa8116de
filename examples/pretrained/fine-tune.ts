// What the three examples share: the loop, the scores, and the check of the export.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { env, type Feeds, type Tensor, type TrainingSession } from 'gradlet';
import { seededRandom } from '../../tools/fixtures/batches.ts';
import { loadStockRuntime } from '../../tools/peer.ts';

const text = { type: 'string', default: '' } as const;
const { values } = parseArgs({ options: { model: text, data: text, threads: text } });
env.wasm.numThreads = Number(values.threads);

/** `./dev example` fills these two. */
export const modelFolder = values.model;
export const dataFolder = values.data;

const random = seededRandom(1);

export function shuffled<Item>(items: readonly Item[]): Item[] {
  return items
    .map((item) => ({ item, rank: random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}

export function inGroups<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.floor(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/** Batches are made when they are needed, since those of images are large. */
export type Batch = () => Feeds;

export async function accuracy(session: TrainingSession, batches: readonly Batch[]): Promise<string> {
  let [correct, count] = [0, 0];
  for (const batch of batches) {
    const feeds = batch();
    const { data, dims } = (await session.predict(feeds)).logits as Tensor;
    const classes = dims[1] ?? 0;
    for (const [row, label] of ((feeds.labels as Tensor).data as Int32Array).entries()) {
      const scores = (data as Float32Array).subarray(row * classes, (row + 1) * classes);
      if (scores.indexOf(Math.max(...scores)) === label) correct++;
      count++;
    }
  }
  return `accuracy ${((100 * correct) / count).toFixed(1)}% on ${count} examples`;
}

const peakMemory = (): string => `${Math.round((process.resourceUsage().maxRSS * 1024) / 1e6)} MB`;

async function train(session: TrainingSession, batches: readonly Batch[]): Promise<void> {
  const times: number[] = [];
  let recentLoss = 0;
  for (const batch of batches) {
    const start = performance.now();
    recentLoss += Number((await session.step(batch())).loss?.data[0]);
    times.push(performance.now() - start);
    if (times.length % 20 === 0) {
      console.log(`  step ${times.length} of ${batches.length}: loss ${(recentLoss / 20).toFixed(3)}`);
      recentLoss = 0;
    }
  }
  const median = times.sort((a, b) => a - b)[times.length >> 1] ?? 0;
  console.log(`The median step took ${median.toFixed(0)} ms on ${env.wasm.numThreads} thread(s).`);
}

async function checkExport(session: TrainingSession, { labels: _, ...feeds }: Feeds): Promise<void> {
  const ours = (await session.predict(feeds)).logits?.data as Float32Array;
  const file = await session.exportModel();
  const path = join(modelFolder, 'trained.onnx');
  writeFileSync(path, file);
  console.log(`Wrote ${path}. The process has used at most ${peakMemory()}.`);
  await session.release();

  const stock = await loadStockRuntime().InferenceSession.create(file);
  const theirs = (await stock.run(feeds)).logits?.data as Float32Array;
  const difference = ours.reduce(
    (most, value, index) => Math.max(most, Math.abs(value - (theirs[index] ?? Number.NaN))),
    0,
  );
  console.log(`Stock ONNX Runtime runs it, with logits within ${difference.toExponential(1)} of ours.`);
  if (!(difference < 0.01)) throw new Error('The export does not give our predictions.');
}

export async function fineTune(
  session: TrainingSession,
  data: { training: readonly Batch[]; heldOut: readonly Batch[] },
  score: (session: TrainingSession, batches: readonly Batch[]) => Promise<string>,
  afterTraining?: () => Promise<void>,
): Promise<void> {
  console.log(`Training ${await session.getParametersSize()} of ${await session.getParametersSize(false)} parameters.`);
  console.log(`Held out, before: ${await score(session, data.heldOut)}`);
  await train(session, data.training);
  console.log(`Held out, after: ${await score(session, data.heldOut)}`);
  console.log(`The process has used at most ${peakMemory()} so far.`);
  await afterTraining?.();
  await checkExport(session, (data.heldOut[0] as Batch)());
}
