// Training on WebGPU goes as it does on WebAssembly.
import { readFileSync } from 'node:fs';
import { InferenceSession, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import {
  batchFor,
  dropoutModel,
  expectClose,
  expectError,
  expectSameTensors,
  fixture,
  floats,
  GOLDEN_FOLDER,
  ints,
  lossOf,
  onnxModel,
  randomFloats,
  randomIndices,
  readArtifacts,
  seededRandom,
  skipWithoutShared,
} from '../support/index.ts';
import { gptBatch, gptModel } from './gpt.ts';
import { gpuPage } from './remote.ts';

const gpu = gpuPage();
const modelFile = (name) => new Uint8Array(readFileSync(fixture(`${name}/model.onnx`)));
/** Every third of these batches has the same size, so it needs no new shaders. */
const batches = (name) => (step) => batchFor(name, 3 * step + 1);
const OPTIONS = { loss: 'crossEntropy', seed: 1 };

async function bothFromModel(model, options = OPTIONS) {
  return [await gpu.fromModel(model, options), await TrainingSession.fromModel(model, options)];
}

const bothFromArtifacts = async (artifacts) => [await gpu.create(artifacts), await TrainingSession.create(artifacts)];

async function expectSameTraining([onGpu, onCpu], batchAt, steps = 5) {
  expect([onGpu.executionProvider, onCpu.executionProvider]).toEqual(['webgpu', 'wasm']);
  for (let step = 0; step < steps; step++)
    expectClose([lossOf(await onGpu.step(batchAt(step)))], [lossOf(await onCpu.step(batchAt(step)))], 1e-4);
  // Adam moves a weight by its rate, 1e-3, in each step, so agreement must be well within that.
  expectSameTensors(await onGpu.getParameters(), await onCpu.getParameters(), 1e-4, 0);
}

describe('five steps give the same losses and parameters for', () => {
  test('an MLP', async () => expectSameTraining(await bothFromModel(modelFile('mlp')), batches('mlp')));

  test('a CNN with BatchNorm', async () => {
    // The bias before a BatchNorm has a gradient of rounding errors alone, which Adam would blow up.
    const optimizer = { type: 'sgd', learningRate: 0.1, momentum: 0.9, clipNorm: 1 };
    const sessions = await bothFromModel(modelFile('cnn'), { ...OPTIONS, optimizer, batchNorm: 'update' });
    await expectSameTraining(sessions, batches('cnn'));
    expect((await sessions[0].listParameters()).some(({ statistic }) => statistic)).toBe(true);
  });

  test('a GPT', async () =>
    expectSameTraining(await bothFromModel(gptModel(), { loss: 'causalLanguageModel', frozen: ['mask'] }), gptBatch));

  test('artifacts', async () =>
    expectSameTraining(await bothFromArtifacts(readArtifacts(fixture('mlp'))), batches('mlp')));

  test('the golden artifacts', async (context) => {
    skipWithoutShared(context);
    const batchAt = (step) => ({
      'input-0': randomFloats(seededRandom(step), [8, 784], 0, 1),
      labels: {
        type: 'int32',
        dims: [8],
        location: 'cpu',
        data: Int32Array.from({ length: 8 }, (_, i) => (i + step) % 10),
      },
    });
    const [onGpu, onCpu] = await bothFromArtifacts(readArtifacts(GOLDEN_FOLDER));
    for (let step = 0; step < 5; step++)
      expectClose([lossOf(await onGpu.step(batchAt(step)))], [lossOf(await onCpu.step(batchAt(step)))], 1e-4);
    expectSameTensors(await onGpu.getParameters(), await onCpu.getParameters(), 1e-3, 0);
  });
});

describe('with dropout and BatchNorm', () => {
  const batchAt = batches('mlp');

  test('a step is one command buffer, and moves only its feeds and its loss', async () => {
    const session = await gpu.fromModel(dropoutModel(), OPTIONS);
    await session.step(batchAt(0));
    const { submits, bytesUp, bytesDown, buffers } = await gpu.traffic(() => session.step(batchAt(1)));
    // Up: the feeds, the random key and the step's number. Down: three statuses, the loss and a flag.
    expect({ submits, bytesUp, bytesDown, buffers }).toEqual({
      submits: 1,
      bytesUp: 96 + 32 + 16,
      bytesDown: 64,
      buffers: 0,
    });
  });

  test('a checkpoint moves both ways, and resuming on the GPU is bit for bit', async () => {
    const sessions = await bothFromModel(dropoutModel());
    await expectSameTraining(sessions, batchAt, 2);
    const [fromGpu, fromCpu] = [await sessions[0].saveCheckpoint(), await sessions[1].saveCheckpoint()];
    const swapped = [
      await gpu.fromModel(dropoutModel(), { ...OPTIONS, checkpointState: fromCpu }),
      await TrainingSession.fromModel(dropoutModel(), { ...OPTIONS, checkpointState: fromGpu }),
    ];
    await expectSameTraining(swapped, batchAt, 2);
    await swapped[0].loadCheckpoint(fromGpu);
    for (const session of [swapped[0], sessions[0]]) await session.step(batchAt(2));
    expect(await swapped[0].saveCheckpoint()).toEqual(await sessions[0].saveCheckpoint());
  });

  test('parameters, gradients, the rate and a proximal term are set and read alike', async () => {
    const sessions = await bothFromModel(dropoutModel());
    const results = [];
    for (const session of sessions) {
      await session.step(batchAt(0));
      await session.setParameters({ shift: floats([1, 2, 3, 4, 5, 6, 7, 8]) });
      await session.setProximalTerm(30);
      await session.setLearningRate(0.01);
      await session.step(batchAt(1));
      await session.runTrainStep(batchAt(1));
      await session.setGradients({ scale: floats(Array(8).fill(2)) });
      await session.runTrainStep(batchAt(2));
      await session.runOptimizerStep();
      const flat = await session.getContiguousParameters();
      await session.loadParametersBuffer(flat.data.map((value) => value / 2));
      const exported = await InferenceSession.create(await session.exportModel());
      const { input } = batchAt(3);
      results.push({
        ...(await session.getGradients()),
        ...(await session.runEvalStep(batchAt(3))),
        ...(await session.predict({ input })),
        exported: (await exported.run({ input })).output,
        flat,
      });
    }
    expectSameTensors(...results);
  });

  test('fit accumulates unequal batches, validates, and gives the same history', async () => {
    const random = seededRandom(3);
    const data = { input: randomFloats(random, [14, 6]), labels: randomIndices(random, [14], 3) };
    const options = { epochs: 2, batchSize: 4, accumulate: 2, validation: data };
    const sessions = await bothFromModel(dropoutModel());
    const [onGpu, onCpu] = [await sessions[0].fit(data, options), await sessions[1].fit(data, options)];
    const figures = ({ epochs }) => epochs.flatMap((e) => [e.loss, e.validationLoss, e.validationAccuracy]);
    expectClose(figures(onGpu), figures(onCpu), 1e-4);
    expectSameTensors(await sessions[0].getParameters(), await sessions[1].getParameters());
  });

  test('a bad label, or a gradient that is not finite, has the same error and changes nothing', async () => {
    const sessions = await bothFromModel(dropoutModel());
    await expectSameTraining(sessions, batchAt, 1);
    const before = await sessions[0].saveCheckpoint();
    const good = batchAt(1);
    const badLabel = { ...good, labels: ints([0, 2n ** 40n, -5, 1]) };
    const overflowing = { ...good, input: floats(good.input.data.with(7, Infinity), [4, 6]) };
    for (const feeds of [badLabel, overflowing]) {
      const { code, message } = await sessions[1].step(feeds).catch((error) => error);
      await expectError(sessions[0].step(feeds), code, message);
      expect(await sessions[0].saveCheckpoint()).toEqual(before);
    }
    const joined = (name, type) => type([...good[name].data, ...badLabel[name].data], good[name].dims.with(0, 8));
    const second = { input: joined('input', floats), labels: joined('labels', ints) };
    await expectError(sessions[0].fit(second, { batchSize: 4, accumulate: 2, shuffle: false }), 2, /is 1099511627776/);
    expect(await sessions[0].saveCheckpoint()).toEqual(before);
    await expectSameTraining(sessions, batchAt, 2);
  });

  test('calls that are not awaited run in order, on the data that they were given', async () => {
    const [onGpu, onCpu] = await bothFromModel(dropoutModel());
    const steps = [0, 1, 2].map(batchAt);
    const actual = await gpu.inPage(
      async ({ sessions }, id, list) => {
        const [reused] = list;
        const calls = list.map(({ input, labels }) => {
          reused.input.data.set(input.data);
          reused.labels.data.set(labels.data);
          return sessions[id].step(reused);
        });
        const parameters = sessions[id].getParameters();
        await Promise.all([...calls, sessions[id].release()]);
        return parameters;
      },
      onGpu.id,
      steps,
    );
    for (const feeds of steps) await onCpu.step(feeds);
    expectSameTensors(actual, await onCpu.getParameters());
  });

  test('the profile has the time of each step', async () => {
    const session = await gpu.fromModel(dropoutModel(), OPTIONS);
    await session.startProfiling();
    for (const step of [0, 1]) await session.step(batchAt(step));
    const profile = await session.endProfiling();
    expect(new Set(profile.map(({ computation, calls }) => `${computation} ${calls}`))).toEqual(
      new Set(['train 2', 'optimizer 2']),
    );
    expect(profile.some(({ milliseconds }) => milliseconds > 0)).toBe(true);
  });
});

test('a shape that depends on the weights and on the batch is followed from step to step', async () => {
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: [4] } },
    outputs: { total: { type: 'float32', dims: [] } },
    initializers: { w: floats([0.25, 1, -1, 0.15]), zero: floats([0], []) },
    nodes: [
      ['Mul', ['x', 'w'], ['product']],
      ['Greater', ['product', 'zero'], ['positive']],
      ['Compress', ['product', 'positive'], ['kept']],
      ['ReduceMean', ['kept'], ['total'], { keepdims: 0 }],
    ],
  });
  const sessions = await bothFromModel(model, { loss: 'output', optimizer: { type: 'sgd', learningRate: 0.4 } });
  await expectSameTraining(sessions, (step) => ({ x: floats([1, 0.5, step === 2 ? -1 : 1, 1]) }));
});

test('a model that is compiled anew for every batch gets a warning', async () => {
  const x = { type: 'float32', dims: [20] };
  const session = await gpu.inference(
    onnxModel({ inputs: { x }, outputs: { y: {} }, nodes: [['NonZero', ['x'], ['y']]] }),
  );
  const find = (count) => session.run({ x: floats(new Float32Array(20).fill(1, 0, count)) });
  for (let round = 0; round < 20; round++) await find(1 + (round % 2));
  expect(gpu.warnings.join()).not.toMatch(/anew/);
  for (let count = 3; count < 20; count++) await find(count);
  expect(gpu.warnings.join()).toMatch(/compiled anew for every batch/);
});
