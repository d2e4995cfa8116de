// Trains a small convolutional network on MNIST. Run it with ./dev demo.
import { parseArgs } from 'node:util';
import { env, TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { readDigits } from './mnist.ts';

const BATCH_SIZE = 64;

/** A bar on a terminal; in a pipe, a line for each quarter. */
function showProgress(label: string, done: number, total: number, loss: number): void {
  const isDue = process.stdout.isTTY ? done % 10 === 0 : done % Math.ceil(total / 4) === 0;
  if (!isDue && done < total) return;
  const bar = '█'.repeat(Math.round((30 * done) / total)).padEnd(30, '░');
  const line = `${label} ${bar} ${String(done).padStart(3)}/${total}  loss ${loss.toFixed(4)}`;
  process.stdout.write(process.stdout.isTTY ? `\r${line}${done === total ? '\n' : ''}` : `${line}\n`);
}

const { values } = parseArgs({ options: { threads: { type: 'string' }, epochs: { type: 'string', default: '4' } } });
const epochs = Number(values.epochs);
env.wasm.numThreads = Number(values.threads ?? 0);

const network = nn.sequential(
  nn.conv2d(1, 16, 3, { padding: 1 }),
  nn.relu(),
  nn.maxPool2d(2),
  nn.conv2d(16, 32, 3, { padding: 1 }),
  nn.relu(),
  nn.maxPool2d(2),
  nn.flatten(),
  nn.linear(32 * 7 * 7, 10),
);
const model = buildModel({ input: ['batch', 1, 28, 28] }, ({ input }) => ({ output: network(input) }), { seed: 1 });
const session = await TrainingSession.fromModel(model, {
  loss: 'crossEntropy',
  optimizer: { learningRate: 0.002 },
});
const [training, test] = [readDigits('train'), readDigits('t10k')];
console.log(
  `Training ${await session.getParametersSize()} parameters on ${training.labels.size} digits, ` +
    `with the ${env.wasm.variant} engine on ${env.wasm.numThreads} thread(s).`,
);

const start = performance.now();
let totalLoss = 0;
await session.fit(training, {
  epochs,
  batchSize: BATCH_SIZE,
  onStep({ epoch, step, steps = step, loss }) {
    totalLoss = step === 1 ? loss : totalLoss + loss;
    showProgress(`epoch ${epoch}/${epochs}`, step, steps, totalLoss / step);
  },
});
const seconds = (performance.now() - start) / 1000;
const { accuracy = 0 } = await session.evaluate(test, { batchSize: 250 });
console.log(`Test accuracy: ${(100 * accuracy).toFixed(2)}% after ${seconds.toFixed(1)} s of training.`);
await session.release();
