// Holds the defaults of gradlet/tasks against other software. docs/tasks.md has the method.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { env } from 'gradlet';
import { type FitOptions, Trainer } from 'gradlet/tasks';
import Papa from 'papaparse';
import { writeFashion } from '../../examples/pretrained/fashion.ts';
import { root } from '../../tools/process.ts';
import { secondsOf } from '../process-time.ts';

const MINILM = 'Xenova/all-MiniLM-L6-v2';
const text = { type: 'string', default: '' } as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    python: text,
    fashion: text,
    resnet: text,
    intents: { type: 'string', default: join(root, '../shared/data/intents') },
  },
});
const folder = join(root, 'build/bench/tasks');
const [TRAINING, TEST] = [join(values.intents, 'train.csv'), join(values.intents, 'test.csv')];

const percent = (share = Number.NaN): string => `${(100 * share).toFixed(1)}%`;
const mean = (numbers: readonly number[]): number => numbers.reduce((a, b) => a + b) / numbers.length;
const readIntents = () =>
  Papa.parse<{ text: string; intent: string }>(readFileSync(TRAINING, 'utf8').trim(), { header: true }).data;
const baseline = <Result>(...args: string[]): Result =>
  JSON.parse(
    execFileSync(values.python, [join(root, 'bench/tasks/baselines.py'), ...args], { encoding: 'utf8', stdio: 'pipe' }),
  );

const timed = async (work: () => Promise<unknown>): Promise<string> => `${(await secondsOf(work)).toFixed(1)} s`;

async function classifyIntents(options: FitOptions): Promise<void> {
  const trainer = await Trainer.create('text-classification', MINILM);
  const time = await timed(() => trainer.fit(TRAINING, options));
  console.log(
    `Intents, ${options.method ?? 'default'}: ${percent((await trainer.evaluate(TEST)).accuracy)} after ${time}`,
  );
  await trainer.release();
}

/** transformers.js takes the runtime that it finds under this symbol in place of its native one. */
async function embedWithTransformers(): Promise<void> {
  const require = createRequire(join(root, 'tools/peers/'));
  const runtime = require('onnxruntime-web-current');
  runtime.env.wasm.numThreads = 1;
  // Otherwise transformers.js would fetch the runtime's files from a CDN.
  runtime.env.wasm.wasmPaths = pathToFileURL(join(root, 'tools/peers/node_modules/onnxruntime-web-current/dist/')).href;
  Reflect.set(globalThis, Symbol.for('onnxruntime'), runtime);
  const texts = readIntents().map((row) => row.text);
  for (const dtype of ['fp32', 'q8']) {
    const options = {
      dtype,
      device: 'auto',
      cache_dir: join(folder, 'models'),
      session_options: { executionProviders: ['wasm'] },
    };
    const embed = await require('@huggingface/transformers').pipeline('feature-extraction', MINILM, options);
    const time = await timed(async () => {
      for (let at = 0; at < texts.length; at += 32)
        await embed(texts.slice(at, at + 32), { pooling: 'mean', normalize: true });
    });
    console.log(`transformers.js on WebAssembly embeds the same texts with ${dtype} in ${time}`);
  }
}

async function comparePairs(): Promise<void> {
  const rows = readIntents();
  const pairs = Array.from({ length: 64 }, (_, at) => ({
    anchor: rows[10 * at]?.text,
    positive: rows[10 * at + 1]?.text,
  }));
  writeFileSync(join(folder, 'pairs.json'), JSON.stringify(pairs));
  const losses: number[] = [];
  const trainer = await Trainer.create('feature-extraction', MINILM);
  await trainer.fit(pairs, {
    method: 'full',
    epochs: 1,
    batchSize: 16,
    shuffle: false,
    validation: 0,
    onStep: ({ loss }) => losses.push(loss),
  });
  await trainer.release();
  const shown = (numbers: number[]): string => numbers.map((loss) => loss.toFixed(5)).join(', ');
  console.log(
    `Pairs: ${shown(losses)}; sentence-transformers: ${shown(baseline('pairs', join(folder, 'pairs.json')))}`,
  );
}

async function compareTables(): Promise<void> {
  for (const [name, theirs] of Object.entries(baseline<Record<string, number[]>>('tables', folder))) {
    const isRegression = name === 'diabetes';
    const ours: number[] = [];
    for (const seed of theirs.keys()) {
      const trainer = await Trainer.create(isRegression ? 'tabular-regression' : 'tabular-classification');
      await trainer.fit(join(folder, `${name}-${seed}-train.csv`));
      const { accuracy, meanAbsoluteError } = await trainer.evaluate(join(folder, `${name}-${seed}-test.csv`));
      ours.push(accuracy ?? meanAbsoluteError ?? Number.NaN);
      await trainer.release();
    }
    const shown = (scores: number[]): string =>
      isRegression ? `error ${mean(scores).toFixed(1)}` : percent(mean(scores));
    console.log(`Table ${name}: ${shown(ours)}; scikit-learn: ${shown(theirs)}`);
  }
}

async function comparePictures(): Promise<void> {
  const photos = join(folder, 'fashion');
  await writeFashion(values.fashion, photos, 100);
  const trainer = await Trainer.create('image-classification', values.resnet);
  const time = await timed(() => trainer.fit(photos));
  const { accuracy } = await trainer.evaluate(photos);
  await trainer.release();
  console.log(
    `Pictures: ${percent(accuracy)} after ${time}; scikit-learn: ${percent(baseline('pictures', photos, values.resnet))}`,
  );
}

const ON_INTENTS: Record<string, () => Promise<void>> = {
  head: () => classifyIntents({}),
  embedding: embedWithTransformers,
  lora: () => classifyIntents({ method: 'lora' }),
  full: () => classifyIntents({ method: 'full' }),
  pairs: comparePairs,
};
const PARTS: typeof ON_INTENTS = { ...ON_INTENTS, tables: compareTables, pictures: comparePictures };

env.wasm.numThreads = 1;
mkdirSync(folder, { recursive: true });
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  const part = PARTS[name];
  if (part === undefined) throw new Error(`'${name}' is no part. The parts are ${Object.keys(PARTS).join(', ')}.`);
  if (name in ON_INTENTS && !existsSync(TRAINING)) console.log(`Skipped ${name}: there is no ${TRAINING}.`);
  else await part();
}
