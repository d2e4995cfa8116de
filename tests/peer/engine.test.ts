// gradlet together with onnxruntime-web: the old training build, and the current stock runtime.
import { TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { loadPeer, loadStockRuntime } from '../../tools/peer.ts';
import {
  allParameters,
  batchFor,
  dropoutModel,
  expectClose,
  expectGolden,
  fixture,
  GOLDEN_FOLDER,
  openFixture,
  readArtifacts,
  runInNewProcess,
  skipWithoutShared,
  trainSteps,
} from '../support/index.ts';

const stock = loadStockRuntime();

describe("the old build's own JavaScript on our engine", () => {
  const onOurEngine = (code) =>
    runInNewProcess(`
      import { readFileSync } from 'node:fs';
      import { loadPeer } from '../../tools/peer.ts';
      import { batchFor } from '../../tools/fixtures/batches.ts';
      import { readArtifacts } from '../../tools/fixtures/replay.ts';
      import { replayGolden } from '../../tests/support/golden.js';
      const peer = await loadPeer();
      peer.env.wasm.wasmPaths = { mjs: import.meta.resolve('gradlet/engine.mjs'), wasm: import.meta.resolve('gradlet/engine.wasm') };
      console.log(JSON.stringify(await (async () => { ${code} })()));`);

  test('trains the golden MLP', (context) => {
    skipWithoutShared(context);
    expectGolden(onOurEngine(`return replayGolden(peer, readArtifacts(${JSON.stringify(GOLDEN_FOLDER)}));`));
  });

  test('may free stack memory, and gets unsigned pointers above 2 GiB', () => {
    const outcome = onOurEngine(`
      const engine = await (await import('gradlet/engine.mjs')).default({ numThreads: 1, unknown: true });
      const stack = engine.stackAlloc(64);
      engine.HEAPU32.fill(0x13, stack / 4, stack / 4 + 16);
      engine._free(stack + 16);
      const isUntouched = engine.HEAPU32.subarray(stack / 4, stack / 4 + 16).every((word) => word === 0x13);
      engine._malloc(2 ** 31);
      while (engine._malloc(8) < 2 ** 31);
      return { isUntouched, handle: engine._OrtCreateRunOptions(2, 0, false, 0), heap: engine.HEAPU8.length };`);
    expect(outcome.isUntouched).toBe(true);
    expect(outcome.handle).toBeGreaterThan(2 ** 31);
    expect(outcome.heap).toBeGreaterThan(outcome.handle);
  });

  test('copies parameters, runs inference and reports our errors', async () => {
    const outcome = onOurEngine(`
      const artifacts = readArtifacts(${JSON.stringify(fixture('mlp'))});
      const session = await peer.TrainingSession.create(artifacts);
      for (let i = 0; i < 100; i++) await session.loadParametersBuffer(new Uint8Array(new Float32Array(157).fill(i).buffer), true);
      const inference = await peer.InferenceSession.create(readFileSync(${JSON.stringify(fixture('mlp/model.onnx'))}), { enableProfiling: true });
      const { output } = await inference.run({ input: batchFor('mlp', 0).input });
      inference.endProfiling();
      const error = await peer.TrainingSession.create({ ...artifacts, trainModel: artifacts.evalModel }).catch(String);
      return { first: (await session.getContiguousParameters(true)).data[0], output: [...output.data], error };`);
    expect(outcome.first).toBe(99);
    expectClose(outcome.output, (await (await openFixture('mlp')).predict(batchFor('mlp', 0))).output.data, 1e-6);
    expect(outcome.error).toMatch(/ERROR_CODE: 2.*not a training graph/);
  });
});

test.each(['mlp', 'mlp-l1-frozen', 'encoder'])('the old build resumes from our checkpoint of %s', async (name) => {
  const session = await openFixture(name);
  await trainSteps(session, name, 0, 5);
  for (const [key, value] of Object.entries({ epoch: 1, score: 0.5, note: 'text' }))
    await session.setProperty(key, value);
  const peer = await (await loadPeer()).TrainingSession.create({
    ...readArtifacts(fixture(name)),
    checkpointState: await session.saveCheckpoint(),
  });
  expect(await allParameters(peer)).toEqual(await allParameters(session));
  expectClose(await trainSteps(peer, name, 5, 5), await trainSteps(session, name, 5, 5), 1e-5);
  expectClose(await allParameters(peer), await allParameters(session), 1e-5);
});

describe('the current stock runtime gives our predictions from an export', () => {
  async function expectSamePredictions(session, name) {
    await trainSteps(session, name);
    const { type, data, dims } = batchFor(name, 1).input;
    // Its own kind of tensor must work with us too.
    const feeds = { input: new stock.Tensor(type, data, dims) };
    const { output } = await (await stock.InferenceSession.create(await session.exportModel())).run(feeds);
    expectClose(output.data, (await session.predict(feeds)).output.data, 1e-5);
  }

  test.each(['mlp', 'mlp-dropout', 'cnn', 'unet', 'encoder', 'lstm', 'gru'])('of the artifacts of %s', async (name) =>
    expectSamePredictions(await openFixture(name), name),
  );

  test.each(['mlp', 'encoder'])('of the .ort artifacts of %s', async (name) =>
    expectSamePredictions(await TrainingSession.create(readArtifacts(fixture(name), 'ort')), name),
  );

  test('of a plain model with dropout and batch normalisation', async () =>
    expectSamePredictions(await TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy' }), 'mlp'));
});
