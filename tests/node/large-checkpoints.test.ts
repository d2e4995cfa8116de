// Checkpoints are saved and loaded in pieces.
import fs, { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { checkpoints, env, TrainingSession } from 'gradlet';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dataset, openMlp } from '../support/datasets.ts';
import { expectError, onnxModel, randomFloats, seededRandom, temporaryFolder } from '../support/index.ts';

/** Linear layers of zeros side by side, whose file takes no room on the disk. */
function writeWideModel(layers, width) {
  const folder = temporaryFolder();
  const [names, row] = [
    Array.from({ length: layers }, (_, index) => `w${index}`),
    { type: 'float32', dims: ['batch', width] },
  ];
  const weight = (index) => ({
    type: 'float32',
    dims: [width, width],
    sideFile: { location: 'weights', offset: 4 * width * width * index },
  });
  const model = onnxModel({
    inputs: { x: row },
    outputs: { y: row },
    initializers: Object.fromEntries(names.map((name, index) => [name, weight(index)])),
    nodes: [
      ...names.map((name) => ['MatMul', ['x', name], [`${name}.y`]]),
      ['Sum', names.map((name) => `${name}.y`), ['y']],
    ],
  });
  writeFileSync(`${folder}/model.onnx`, model);
  writeFileSync(`${folder}/weights`, '');
  truncateSync(`${folder}/weights`, 4 * width * width * layers);
  return folder;
}

const WIDTH = 1100;
const random = seededRandom(1);
const feeds = { x: randomFloats(random, [2, WIDTH]), target: randomFloats(random, [2, WIDTH]) };
const areEqual = (a, b) => Buffer.compare(a, b) === 0;

async function openWide(folder, options) {
  const session = await TrainingSession.fromModel(`${folder}/model.onnx`, { loss: 'mse', seed: 1, ...options });
  onTestFinished(() => session.release());
  return session;
}

test('a checkpoint of many pieces is the same file by every way, and resumes by every way', async () => {
  const folder = writeWideModel(2, WIDTH);
  const [session, name] = [await openWide(folder), `${folder}/run`];
  await session.step(feeds);
  const bytes = await session.saveCheckpoint();
  await session.saveCheckpointAs(name);
  expect([areEqual(readFileSync(name), bytes), areEqual(await checkpoints.load(name), bytes)]).toEqual([true, true]);

  const resumed = [];
  for (const checkpointState of [name, bytes, new Blob([bytes])])
    resumed.push(await openWide(folder, { checkpointState }));
  for (const load of [(other) => other.loadCheckpoint(bytes), (other) => other.loadCheckpointFrom(name)]) {
    resumed.push(await openWide(folder));
    await load(resumed.at(-1));
  }
  for (const other of resumed) expect(areEqual(await other.saveCheckpoint(), bytes)).toBe(true);
  expect([await session.loadCheckpointFrom(name), await session.loadCheckpointFrom(`${name}2`)]).toEqual([true, false]);
});

test('calls that are made during a save or a load wait for it', async () => {
  const folder = writeWideModel(2, WIDTH);
  const [session, twin, name] = [await openWide(folder), await openWide(folder), `${folder}/run`];
  const changing = { ...feeds, target: randomFloats(seededRandom(2), [2, WIDTH]) };
  const expected = [await twin.step(feeds), await twin.saveCheckpoint(), await twin.step(changing)];
  const calls = [
    session.step(feeds),
    session.saveCheckpointAs(name),
    session.step(changing),
    session.loadCheckpointFrom(name),
    session.step(changing),
  ];
  changing.target.data.fill(0);
  expect(await Promise.all(calls)).toEqual([expected[0], undefined, expected[2], true, expected[2]]);
  expect(areEqual(readFileSync(name), expected[1])).toBe(true);
});

// The worker has modules of its own, which these tests cannot reach.
test.skipIf(env.wasm.proxy)('a run that has no room for its checkpoint is refused before its first step', async () => {
  const disk = vi.spyOn(fs.promises, 'statfs').mockResolvedValue({ blocks: 9, bfree: 1, bsize: 512 });
  onTestFinished(() => disk.mockRestore());
  const onStep = vi.fn();
  const run = (await openMlp()).fit(dataset(8), { checkpoint: `${temporaryFolder()}/run`, onStep });
  await expectError(run, 1, /the disk is full. It takes \d+ bytes, and there is room for 512/);
  expect(onStep).not.toHaveBeenCalled();
});

test.skipIf(env.wasm.proxy)('201 million weights with Adam are saved and resume, in little more memory', async () => {
  const folder = writeWideModel(12, 4096);
  const session = await openWide(folder, { optimizer: { learningRate: 1e-5 } });
  const data = { x: randomFloats(random, [1, 4096]), target: randomFloats(random, [1, 4096]) };
  const peakBytes = () => 1024 * process.resourceUsage().maxRSS;
  let beforeSaving;
  const onStep = () => {
    beforeSaving = peakBytes();
  };
  const options = { checkpoint: `${folder}/run`, resume: true, onStep };
  // The second loss depends on the moments too.
  const goOn = async () => [(await session.step(data)).loss.data[0], (await session.evaluate(data)).loss];
  await session.fit(data, options);
  const unbroken = await goOn();
  await session.fit(data, options);
  expect(peakBytes() - beforeSaving).toBeLessThan(64e6);
  expect(await goOn()).toEqual(unbroken);
  expect(unbroken[1]).toBeLessThan(unbroken[0]);
  expect(statSync(`${folder}/run`).size).toBeGreaterThan(3 * 4 * 201e6);
});
