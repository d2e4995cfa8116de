// Measures the time and the memory of saving and loading a 540 MB checkpoint, and the checksum's share of a save.
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { env, TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { root } from '../tools/process.ts';

/** With Adam's two moments, the checkpoint of this many square layers takes 540 MB. */
const [LAYERS, WIDTH] = [20, 1500];
const ROUNDS = 5;

type Engine = Record<`_${string}`, (...values: number[]) => number> & {
  HEAPU8: Uint8Array;
  HEAPU32: Uint32Array;
};

async function medianMilliseconds(work: () => unknown): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[ROUNDS >> 1] as number;
}

/** The engine lends its pieces without a copy, so reading them all and using none is the checksum's work alone. */
async function timeChecksum(model: Uint8Array): Promise<number> {
  const engine: Engine = await (await import(join(root, 'dist/gradlet-relaxed.mjs'))).default({ numThreads: 1 });
  const call = (name: string, ...values: number[]): number => (engine[`_${name}`]?.(...values) ?? 0) >>> 0;
  const copy = (bytes: Uint8Array): number => {
    const address = call('malloc', bytes.length);
    engine.HEAPU8.set(bytes, address);
    return address;
  };
  const options = call('GradletCreateOptions');
  call('GradletSetStringOption', options, copy(Buffer.from('loss\0')), copy(Buffer.from('mse\0')));
  const loaded = call('GradletLoadModel', copy(model), model.length, 0);
  const session = call('GradletCreateTrainingSession', loaded, options, 0, 0);
  if (session === 0) throw new Error('The engine refused the model.');
  // This fills the moments, whose memory is otherwise untouched.
  call('OrtTrainingOptimizerStep', session, 0);
  const words = call('malloc', 8);
  return medianMilliseconds(() => {
    const file = call('GradletSaveCheckpointFile', session, 1, 0, 0);
    while (call('GradletReadFile', file, 0, words, words + 4) === 0 && engine.HEAPU32[words / 4 + 1]);
    call('GradletReleaseFiles', file);
  });
}

/** Linux lets a process start its record of peak memory again. */
async function extraMegabytes(work: () => unknown): Promise<number> {
  const read = (field: string): number =>
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync('/proc/self/status', 'utf8'))?.[1]) / 1000;
  writeFileSync('/proc/self/clear_refs', '5');
  const before = read('VmRSS');
  await work();
  return read('VmHWM') - before;
}

env.wasm.numThreads = 1;
const network = nn.sequential(...Array.from({ length: LAYERS }, () => nn.linear(WIDTH, WIDTH)));
const model = buildModel({ x: ['batch', WIDTH] }, ({ x }) => ({ y: network(x) }), { seed: 1 });
const session = await TrainingSession.fromModel(model, { loss: 'mse' });
await session.runOptimizerStep();
const folder = mkdtempSync(join(tmpdir(), 'gradlet-'));
try {
  const [name, checksum] = [join(folder, 'run'), await timeChecksum(model)];
  const ways = {
    saveCheckpointAs: () => session.saveCheckpointAs(name),
    loadCheckpointFrom: () => session.loadCheckpointFrom(name),
    saveCheckpoint: () => session.saveCheckpoint(),
  };
  console.log(`The checksum takes ${checksum.toFixed(0)} ms.`);
  for (const [way, work] of Object.entries(ways)) {
    const [extra, time] = [await extraMegabytes(work), await medianMilliseconds(work)];
    const share = way.startsWith('save') ? `, ${((100 * checksum) / time).toFixed(1)}% for the checksum` : '';
    const size = (statSync(name).size / 1e6).toFixed(0);
    console.log(`${way} of ${size} MB: ${time.toFixed(0)} ms, ${extra.toFixed(0)} MB more memory${share}`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
