// Trains a small convolutional network on MNIST, from a plain ONNX file. Run it with ./dev demo.
import { parseArgs } from 'node:util';
import { env, TrainingSession } from 'gradlet';
import { Digits } from './mnist.ts';

const BATCH_SIZE = 64;

/** A bar on a terminal; in a pipe, a line for each quarter. */
function showProgress(label: string, done: number, total: number, loss: number): void {
  const isDue = process.stdout.isTTY ? done % 10 === 0 : done % Math.ceil(total / 4) === 0;
  if (!isDue && done < total) return;
  const bar = '█'.repeat(Math.round((30 * done) / total)).padEnd(30, '░');
  const line = `${label} ${bar} ${String(done).padStart(3)}/${total}  loss ${loss.toFixed(4)}`;
  process.stdout.write(process.stdout.isTTY ? `\r${line}${done === total ? '\n' : ''}` : `${line}\n`);
}

async function accuracy(session: TrainingSession, digits: Digits): Promise<number> {
  let correct = 0;
  for (const { input, labels } of digits.batches(250)) {
    const scores = (await session.predict({ input })).output?.data as Float32Array;
    for (const [row, label] of (labels.data as Int32Array).entries()) {
      const own = scores.subarray(10 * row, 10 * row + 10);
      if (own.indexOf(Math.max(...own)) === label) correct++;
    }
  }
  return correct / digits.count;
}

const { values } = parseArgs({ options: { threads: { type: 'string' }, epochs: { type: 'string', default: '4' } } });
const epochs = Number(values.epochs);
env.wasm.numThreads = Number(values.threads ?? 0);

const session = await TrainingSession.fromModel(new URL('cnn.onnx', import.meta.url), {
  loss: 'crossEntropy',
  optimizer: { learningRate: 0.002 },
});
const [training, test] = [new Digits('train'), new Digits('t10k')];
console.log(
  `Training ${await session.getParametersSize()} parameters on ${training.count} digits, ` +
    `with the ${env.wasm.variant} engine on ${env.wasm.numThreads} thread(s).`,
);

const start = performance.now();
for (let epoch = 1; epoch <= epochs; epoch++) {
  let steps = 0;
  let totalLoss = 0;
  for (const feeds of training.batches(BATCH_SIZE)) {
    const { loss } = await session.step(feeds);
    totalLoss += Number(loss?.data[0]);
    steps++;
    showProgress(`epoch ${epoch}/${epochs}`, steps, Math.ceil(training.count / BATCH_SIZE), totalLoss / steps);
  }
}
const seconds = (performance.now() - start) / 1000;
console.log(
  `Test accuracy: ${(100 * (await accuracy(session, test))).toFixed(2)}% after ${seconds.toFixed(1)} s of training.`,
);
await session.release();
