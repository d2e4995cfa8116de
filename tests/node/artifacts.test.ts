// Artifacts from ONNX Runtime's generator, against what other software recorded on them.
import { readFileSync } from 'node:fs';
import * as gradlet from 'gradlet';
import { describe, expect, test } from 'vitest';
import { replayGolden } from '../support/golden.js';
import {
  allParameters,
  batchFor,
  expectClose,
  expectError,
  expectGolden,
  fixture,
  floats,
  GOLDEN_FOLDER,
  ints,
  lossOf,
  openFixture,
  RECORDED_STEPS,
  randomFloats,
  readArtifacts,
  seededRandom,
  shared,
  skipWithoutShared,
  trainSteps,
} from '../support/index.ts';

const { Tensor, TrainingSession } = gradlet;
const MODELS = ['mlp', 'cnn', 'unet', 'encoder', 'lstm', 'gru'];
const recordingOf = (name) => JSON.parse(readFileSync(fixture(`${name}/recording.json`), 'utf8'));

async function expectRecording(session, name) {
  const { losses, evalLoss, parameters } = recordingOf(name);
  expectClose(await trainSteps(session, name), losses, 1e-5);
  expectClose(await allParameters(session), parameters, 1e-4);
  if (evalLoss !== undefined)
    expectClose([lossOf(await session.runEvalStep(batchFor(name, RECORDED_STEPS)))], [evalLoss], 1e-5);
}

describe('ten recorded steps', () => {
  test.each([...MODELS, 'mlp-mse-sgd', 'mlp-l1-frozen', 'mlp-bce-clipped', 'mlp-custom'])('%s', async (name) => {
    await expectRecording(await openFixture(name), name);
  });

  test.each(['mlp', 'encoder'])('%s in .ort format', async (name) => {
    await expectRecording(await TrainingSession.create(readArtifacts(fixture(name), 'ort')), name);
  });

  test.each(['cnn', 'encoder'])('%s with fusion off', async (name) => {
    await expectRecording(await openFixture(name, {}, { graphOptimizationLevel: 'disabled' }), name);
  });
});

test.each(MODELS)("our gradients of the plain %s equal those of ONNX Runtime's gradient graph", async (name) => {
  const sessions = [
    await openFixture(name),
    await TrainingSession.fromModel(fixture(`${name}/model.onnx`), { loss: name === 'unet' ? 'mse' : 'crossEntropy' }),
  ];
  for (const session of sessions) await session.runTrainStep(batchFor(name, 0));
  const [theirs, ours] = await Promise.all(sessions.map((session) => session.getGradients()));
  expect(Object.keys(ours)).toEqual(Object.keys(theirs));
  for (const key of Object.keys(theirs)) expectClose(ours[key].data, theirs[key].data, 1e-6, 1e-4);
});

test('evaluation uses running statistics and leaves them alone', async () => {
  const session = await openFixture('cnn');
  await trainSteps(session, 'cnn');
  const before = await allParameters(session);
  const { input } = batchFor('cnn', 0);
  await session.runEvalStep(batchFor('cnn', 0));
  const together = await session.predict({ input });
  const alone = await session.predict({ input: floats(input.data.slice(0, 128), [1, 2, 8, 8]) });
  expectClose(alone.output.data, together.output.data.slice(0, 3), 1e-6);
  expect(await allParameters(session)).toEqual(before);
});

test.each(['mlp-mse-sgd', 'mlp-bce-clipped', 'mlp-custom'])('%s predicts what enters its loss', async (name) => {
  const { input } = batchFor(name, 0);
  const plain = await gradlet.InferenceSession.create(fixture('mlp/model.onnx'));
  expect(await (await openFixture(name)).predict({ input })).toEqual(await plain.run({ input }));
});

test('a nominal checkpoint trains once its parameters are loaded, with or without an optimizer', async () => {
  const folder = fixture('nominal');
  const session = await TrainingSession.create({
    checkpointState: `${folder}/nominal_checkpoint`,
    trainModel: `${folder}/training_model.onnx`,
  });
  const feeds = { input: floats(new Float32Array(784), [1, 784]), labels: ints([0]) };
  const zeros = new Uint8Array(4 * (await session.getParametersSize(false)));
  expect(zeros.length).toBe(4 * 397510);
  for (const call of [
    session.runTrainStep(feeds),
    session.getContiguousParameters(),
    session.loadParametersBuffer(zeros, true),
    session.saveCheckpoint(),
  ]) {
    await expectError(call, 1, /nominal/);
  }
  await session.loadParametersBuffer(zeros, false);
  expect(lossOf(await session.runTrainStep(feeds))).toBeCloseTo(Math.log(10), 5);
  await expectError(session.runOptimizerStep(), 1, /no OptimizerModel/);
  expect(() => session.evalInputNames).toThrow(/^This training session has no evalModel loaded\.$/);
});

describe("other projects' artifacts", () => {
  test('the golden trace replays', async (context) => {
    skipWithoutShared(context);
    expectGolden(await replayGolden(gradlet, readArtifacts(GOLDEN_FOLDER)));
  });

  const random = seededRandom(0);
  test.for([
    ['go-tiny', 'onnx', [randomFloats(random, [10, 1, 4]), randomFloats(random, [10, 1, 2], 0, 1)]],
    ['web-demo-mnist', 'onnx', [randomFloats(random, [3, 784]), ints([1, 7, 2])]],
    ['ort-testdata-ortformat', 'ort', [randomFloats(random, [2, 10]), ints([1, 3])]],
  ])('%s trains', async ([name, extension, tensors], context) => {
    skipWithoutShared(context);
    const session = await TrainingSession.create(readArtifacts(shared(`artifacts/${name}`), extension));
    const feeds = Object.fromEntries(session.trainingInputNames.map((input, index) => [input, tensors[index]]));
    const first = lossOf(await session.step(feeds));
    for (let step = 0; step < 50; step++) await session.step(feeds);
    expect(lossOf(await session.runEvalStep(feeds))).toBeLessThan(0.95 * first);
  });

  test('a custom operator is refused by its name', async (context) => {
    skipWithoutShared(context);
    const folder = shared('artifacts/ort-testdata-customop');
    await expectError(
      TrainingSession.create({ checkpointState: `${folder}/checkpoint`, trainModel: `${folder}/training_model.onnx` }),
      9,
      /CustomOpOne/,
    );
  });

  test('a model whose sizes are all symbolic exports before its first step', async (context) => {
    skipWithoutShared(context);
    const session = await TrainingSession.create(readArtifacts(GOLDEN_FOLDER));
    const feeds = { 'input-0': new Tensor(new Float32Array(784).fill(0.5), [1, 784]) };
    const exported = await gradlet.InferenceSession.create(await session.exportModel());
    expect(await exported.run(feeds)).toEqual(await session.predict(feeds));
  });
});
