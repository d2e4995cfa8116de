// Makes a workload's weights and batches from a seed, since they are too large to travel with its graph.
import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../../tools/fixtures/batches.ts';
import { root } from '../../tools/process.ts';
import { pathOf, sizeOf, type Workload } from '../workloads.ts';

const BATCH_COUNT = 4;

function writeOnce(path: string, pieces: Iterable<NodeJS.ArrayBufferView>): void {
  if (existsSync(path)) return;
  const unfinished = `${path}.unfinished`;
  writeFileSync(unfinished, '');
  for (const piece of pieces) appendFileSync(unfinished, new Uint8Array(piece.buffer));
  renameSync(unfinished, path);
}

function* indices(count: number, limit: number, seed: number): Generator<BigInt64Array> {
  const random = seededRandom(seed);
  yield new BigInt64Array(count).map(() => BigInt(Math.floor(random() * limit)));
}

/** Each spread is the size, the mean and the standard deviation of one tensor. */
function* noise(spreads: readonly [number, number, number][], seed: number): Generator<Float32Array> {
  const random = seededRandom(seed);
  for (const [size, mean, deviation] of spreads)
    yield new Float32Array(size).map(() => mean + Math.sqrt(12) * deviation * (random() - 0.5));
}

export function makeData(workload: Workload): void {
  const { name, network, inputShape, vocabulary, labelCount, classCount } = workload;
  const file = (path: string): string => join(root, pathOf(workload, path));
  const inputCount = BATCH_COUNT * sizeOf(inputShape);
  const spreads = JSON.parse(readFileSync(file(`${network}/spreads.json`), 'utf8'));
  writeOnce(file(`${network}/weights.bin`), noise(spreads, 1));
  writeOnce(
    file(`${name}.inputs`),
    vocabulary ? indices(inputCount, vocabulary, 2) : noise([[inputCount, 0.5, 0.25]], 2),
  );
  writeOnce(file(`${name}.labels`), indices(BATCH_COUNT * labelCount, classCount, 3));
}
