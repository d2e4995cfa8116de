// Trains beside 5.4 GB of frozen weights, which is more than WebAssembly's memory holds: natively, and on WebGPU
// through Dawn. `./dev bench large` runs it. With the argument `native` or `webgpu`, it does only that half.
import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { env, Tensor, TrainingSession } from 'gradlet';
import { buildTargets } from '../tools/build.ts';
import { startDawn } from '../tools/dawn/gpu.ts';
import { installDawn } from '../tools/install.ts';
import { FOLDERS, prepareModels } from './weight-models.ts';

interface Expected {
  x: number[];
  target: number[];
  rate: number;
  /** Before and after one step, by NumPy. */
  losses: [number, number];
}

prepareModels('large');
const folder = FOLDERS.large;
const model = join(folder, 'model.onnx');
const expected: Expected = JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8'));
const gigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(2)} GB`;

function report(where: string, losses: number[], tolerance: number): void {
  console.log(`${where}: the losses are ${losses.join(' and ')}; NumPy's are ${expected.losses.join(' and ')}.`);
  if (!expected.losses.every((loss, index) => Math.abs((losses[index] ?? Number.NaN) - loss) < tolerance))
    process.exitCode = 1;
}

function trainNatively(): void {
  const options = { loss: 'mse', trainable: ['gain'], optimizer: { type: 'sgd', learningRate: expected.rate } };
  const flags = ['--data', join(folder, 'batch.npz'), '--options', JSON.stringify(options), '--epochs', '2'];
  const saving = ['--checkpoint', join(folder, `${Date.now()}.checkpoint`)];
  const command = join(buildTargets('native', ['gradlet_command']), 'gradlet');
  const printed = execFileSync(command, ['train', model, ...flags, ...saving], { encoding: 'utf8' });
  report(
    'Natively',
    [...printed.matchAll(/loss ([\d.e-]+)/g)].map(([, loss]) => Number(loss)),
    1e-3,
  );
}

async function trainOnWebGpu(): Promise<void> {
  installDawn();
  startDawn();
  // Every instance of the engine gets its memory from here.
  const memories: WebAssembly.Memory[] = [];
  const { grow } = WebAssembly.Memory.prototype;
  WebAssembly.Memory.prototype.grow = function (pages) {
    memories.push(this);
    return grow.call(this, pages);
  };
  const session = await TrainingSession.fromModel(
    model,
    { loss: 'mse', trainable: ['gain'], optimizer: { type: 'sgd', learningRate: expected.rate } },
    { executionProviders: ['webgpu'] },
  );
  const dims = [2, expected.x.length / 2];
  const feeds = { x: new Tensor('float32', expected.x, dims), target: new Tensor('float32', expected.target, dims) };
  const outputs = [await session.step(feeds), await session.runEvalStep(feeds)];
  report(
    `On WebGPU (${env.webgpu.adapter?.info.description})`,
    outputs.map(({ loss }) => Number(loss?.data[0])),
    1e-5,
  );
  const grown = memories[0] ? `grew to ${gigabytes(memories[0].buffer.byteLength)}` : 'never grew';
  console.log(
    `WebAssembly's memory ${grown}. The process peaked at ${gigabytes(process.resourceUsage().maxRSS * 1024)}.`,
  );
  await session.release();
  env.webgpu.device?.destroy();
}

console.log(`The frozen weights take ${gigabytes(statSync(`${model}_data`).size)}.`);
const [only] = process.argv.slice(2);
if (only !== 'webgpu') trainNatively();
if (only !== 'native') await trainOnWebGpu();
process.exit();
