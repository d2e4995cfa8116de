// Measures a LoRA step on SmolLM2: its memory, its rate, the cost of recomputing, and the native build against PyTorch.
// Usage: node bench/language/training.ts MODELS [memory|speed|native|chromium ...], where prepare_models.py has filled MODELS.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as gradlet from 'gradlet';
import { buildModel } from 'gradlet/nn';
import { launchChromium, openPage } from '../../tools/browser.ts';
import { buildTargets } from '../../tools/build.ts';
import { python } from '../../tools/install.ts';
import { root } from '../../tools/process.ts';
import { median } from '../entrants.ts';
import { secondsOf } from '../process-time.ts';
import { feedsOf, OPTIONS } from './step.ts';

const { env, InferenceSession, Tensor, TrainingSession } = gradlet;
const [folder = '', ...parts] = process.argv.slice(2);
const pathOf = (name: string): string => join(folder, name, 'model.onnx');
const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;
const outputOf = (command: string, args: string[]): string => execFileSync(command, args, { encoding: 'utf8' });
env.wasm.numThreads = 1;

function measureMemory(): void {
  const script = join(import.meta.dirname, 'peak-memory.ts');
  for (const name of ['genai-int4', 'optimum-q4']) {
    for (const length of ['1024', '2048'])
      console.log(`${name}, ${length} tokens: ${outputOf(process.execPath, [script, pathOf(name), length]).trim()}`);
  }
}

/** The frozen products forward and for their inputs' gradients, and the visible half of attention's six. */
function usefulFlops(length: number): number {
  const config: Record<string, number> = JSON.parse(readFileSync(join(folder, 'hf/config.json'), 'utf8'));
  const of = (name: string): number => config[name] ?? Number.NaN;
  const width = of('hidden_size');
  const sharedWidth = (width / of('num_attention_heads')) * of('num_key_value_heads');
  const layer = 4 * width * (2 * width + 2 * sharedWidth + 3 * of('intermediate_size')) + 6 * width * (length + 1);
  return length * (of('num_hidden_layers') * layer + 4 * width * of('vocab_size'));
}

/** Gives a function that measures the GFLOP/s of gradlet's product of two 512 by 512 matrices, with their packing. */
async function openProduct(): Promise<() => Promise<number>> {
  const dims = [512, 512];
  const session = await InferenceSession.create(buildModel({ a: dims, b: dims }, ({ a, b }) => ({ c: a.matmul(b) })));
  const matrix = new Tensor(Float32Array.from({ length: 512 * 512 }, Math.random), dims);
  return async () => {
    await session.startProfiling();
    for (let run = 0; run < 200; run++) await session.run({ a: matrix, b: matrix });
    const [{ flops, calls, milliseconds }] = (await session.endProfiling()) as [gradlet.ProfileEntry];
    return (flops * calls) / milliseconds / 1e6;
  };
}

/** The least working memory that the compiler can reach, which is with everything recomputed. */
async function leastMemory(name: string, length: number): Promise<number> {
  const session = await TrainingSession.fromModel(pathOf(name), OPTIONS, { memoryLimit: 1 });
  const dims = [1, length];
  const { working } = await session.estimateMemory({ input_ids: dims, attention_mask: dims, labels: dims });
  await session.release();
  return working;
}

async function measureSpeed(name: string): Promise<void> {
  const length = 512;
  const feeds = feedsOf(gradlet, length);
  const least = await leastMemory(name, length);
  const keeping = await TrainingSession.fromModel(pathOf(name), OPTIONS, { memoryLimit: 2 ** 31 });
  const recomputing = await TrainingSession.fromModel(pathOf(name), OPTIONS, { memoryLimit: least });
  const productRate = await openProduct();
  const rounds: { seconds: number; share: number; ratio: number }[] = [];
  for (let round = -1; round < 3; round++) {
    const before = await productRate();
    const seconds = await secondsOf(() => keeping.step(feeds));
    const rate = (before + (await productRate())) / 2;
    const ratio = (await secondsOf(() => recomputing.step(feeds))) / seconds;
    if (round >= 0) rounds.push({ seconds, share: usefulFlops(length) / seconds / 1e9 / rate, ratio });
  }
  const middle = (key: keyof (typeof rounds)[0]): string => median(rounds.map((round) => round[key])).toFixed(2);
  console.log(`${name}, ${length} tokens: ${middle('seconds')} s, at ${middle('share')} of the product's rate`);
  console.log(`${name}, recomputing everything in ${megabytes(least)}: ${middle('ratio')} times as long`);
  await Promise.all([keeping.release(), recomputing.release()]);
}

function raceNatively(): void {
  const command = join(buildTargets('native', ['gradlet_command']), 'gradlet');
  const data = join(folder, 'batch.npz');
  const script = join(root, 'bench/language/peft_step.py');
  for (const variant of ['plain', 'checkpointing']) {
    const { seconds, peak } = JSON.parse(outputOf(python(), [script, join(folder, 'hf'), '1024', variant, data]));
    console.log(`PyTorch with PEFT, ${variant}, 1024 tokens: ${megabytes(peak)}, ${seconds.toFixed(1)} s`);
  }
  const flags = ['--options', JSON.stringify(OPTIONS), '--data', data, '--batch-size', '1', '--threads', '1'];
  const { milliseconds, memory } = JSON.parse(
    outputOf(command, ['profile', pathOf('genai-int4'), ...flags, '--steps', '2', '--json']),
  );
  console.log(
    `Native, genai-int4, 1024 tokens: ${megabytes(memory.processPeak)}, ${(milliseconds / 1e3).toFixed(1)} s`,
  );
}

async function stepInChromium(name: string): Promise<void> {
  const browser = await launchChromium();
  const page = await openPage(browser, true, folder);
  const inspector = await browser.newBrowserCDPSession();
  const { processInfo } = await inspector.send('SystemInfo.getProcessInfo');
  const renderers = processInfo.filter(({ type }) => type === 'renderer').map(({ id }) => id);
  let peak = 0;
  const watch = setInterval(() => {
    const sizes = outputOf('ps', ['-o', 'rss=', '-p', renderers.join(',')])
      .trim()
      .split(/\s+/);
    peak = Math.max(peak, ...sizes.map((kibibytes) => 1024 * Number(kibibytes)));
  }, 200);
  const feeds = Object.entries(feedsOf(gradlet, 1024)).map(([input, { data }]) => [
    input,
    [...(data as BigInt64Array)],
  ]);
  const { loss, seconds, threads } = await page.evaluate(
    async ([url, options, rows]) => {
      const library = await import('gradlet');
      const session = await library.TrainingSession.fromModel(url, options);
      const tensors = rows.map(([input, row]) => [input, new library.Tensor('int64', row, [1, row.length])]);
      const start = performance.now();
      const outputs = await session.step(Object.fromEntries(tensors));
      const seconds = (performance.now() - start) / 1e3;
      return { loss: Number(outputs.loss?.data[0]), seconds, threads: library.env.wasm.numThreads };
    },
    [`/extra/${name}/model.onnx`, OPTIONS, feeds as [string, bigint[]][]] as const,
  );
  clearInterval(watch);
  await browser.close();
  console.log(`Chromium, ${name}, 1024 tokens: ${megabytes(peak)}, ${seconds.toFixed(0)} s on ${threads} thread(s)`);
  console.log(`Its loss is ${loss.toFixed(4)}.`);
}

const isChosen = (part: string): boolean => parts.length === 0 || parts.includes(part);
if (isChosen('memory')) measureMemory();
if (isChosen('speed')) for (const name of ['genai-int4', 'optimum']) await measureSpeed(name);
if (isChosen('native')) raceNatively();
if (isChosen('chromium')) await stepInChromium('1.7b-genai-int4');
