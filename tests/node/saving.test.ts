// Checkpoints and exported models.
import { readFileSync, writeFileSync } from 'node:fs';
import { InferenceSession, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { withVersion } from '../support/checkpoint.ts';
import { dataset, openNoisy } from '../support/datasets.ts';
import {
  allParameters,
  batchFor,
  dropoutModel,
  expectClose,
  expectError,
  expectSameTensors,
  fixture,
  inRepository,
  openFixture,
  readArtifacts,
  runInNewProcess,
  temporaryFolder,
  trainSteps,
} from '../support/index.ts';

const schedule = { type: 'cosine', warmupSteps: 3, totalSteps: 25 };

describe('ten steps, a new process and ten more equal twenty, bit for bit', () => {
  async function expectExactResume(name, session, openingCode) {
    const path = `${temporaryFolder()}/checkpoint`;
    await session.setLearningRate(0.0123);
    await session.setSchedule(schedule);
    await trainSteps(session, name, 0, 10);
    writeFileSync(path, await session.saveCheckpoint());
    const resumed = runInNewProcess(
      `
      import { TrainingSession, env } from 'gradlet';
      import { readArtifacts, trainSteps } from ${JSON.stringify(inRepository('tools/fixtures/replay.ts'))};
      env.wasm.numThreads = 2;
      const checkpointState = process.argv[2];
      const session = await ${openingCode};
      const losses = await trainSteps(session, '${name}', 10, 10);
      console.log(JSON.stringify({ losses, checkpoint: [...(await session.saveCheckpoint())] }));`,
      path,
    );
    expect(resumed).toEqual({
      losses: await trainSteps(session, name, 10, 10),
      checkpoint: [...(await session.saveCheckpoint())],
    });
  }

  test.each([{}, { type: 'sgd', momentum: 0.9 }, { type: 'sgd' }])(
    'a plain model with dropout and %o',
    async (optimizer) => {
      const model = `${temporaryFolder()}/model.onnx`;
      writeFileSync(model, dropoutModel());
      const options = { loss: 'crossEntropy', optimizer };
      const opening = `TrainingSession.fromModel(${JSON.stringify(model)}, { ...${JSON.stringify(options)}, checkpointState })`;
      await expectExactResume('mlp', await TrainingSession.fromModel(model, options), opening);
    },
  );

  test.each(['cnn', 'mlp-dropout'])('the artifacts of %s', async (name) => {
    await expectExactResume(
      name,
      await openFixture(name),
      `TrainingSession.create({ ...readArtifacts(${JSON.stringify(fixture(name))}), checkpointState })`,
    );
  });
});

test('properties are saved', async () => {
  const session = await openFixture('mlp');
  const properties = { epoch: 3, huge: 2n ** 62n, score: 0.5, note: 'très bien', empty: '' };
  await session.setProperty('epoch', 'of another type at first');
  for (const [name, value] of Object.entries(properties)) await session.setProperty(name, value);
  const resumed = await openFixture('mlp', {
    checkpointState: await session.saveCheckpoint({ optimizerState: false }),
  });
  for (const [name, value] of Object.entries({ ...properties, absent: undefined }))
    expect(await resumed.getProperty(name)).toBe(value);
});

test('without optimizer state, the weights resume under any optimizer', async () => {
  const open = (options) => TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', ...options });
  const session = await open({});
  await trainSteps(session, 'mlp');
  const optimizer = { type: 'sgd', momentum: 0.9, learningRate: 0.3 };
  await expectError(open({ optimizer, checkpointState: await session.saveCheckpoint() }), 2, /without optimizer state/);
  const resumed = await open({ optimizer, checkpointState: await session.saveCheckpoint({ optimizerState: false }) });
  expect(await allParameters(resumed)).toEqual(await allParameters(session));
  expect(await resumed.getLearningRate()).toBe(0.3);
  await expectError(open({ checkpointState: fixture('mlp/checkpoint') }), 2, /another model/);
});

test('trainableOnly leaves out only what the model file still has', async () => {
  const open = (checkpointState) =>
    TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', frozen: ['first'], checkpointState });
  const session = await open();
  await trainSteps(session, 'mlp');
  const small = await session.saveCheckpoint({ trainableOnly: true });
  expect(Buffer.from(small).includes('first')).toBe(false);
  const resumed = await open(small);
  expect(await allParameters(resumed)).toEqual(await allParameters(session));
  expect(await resumed.saveCheckpoint({ trainableOnly: true })).toEqual(small);
});

test('trainableOnly keeps a new weight that is frozen, since no file has it', async () => {
  const open = (seed, checkpointState) =>
    TrainingSession.fromModel(dropoutModel(), {
      loss: 'crossEntropy',
      lora: { rank: 2 },
      frozen: [/lora_A/],
      seed,
      checkpointState,
    });
  const session = await open(1);
  const resumed = await open(2, await session.saveCheckpoint({ trainableOnly: true }));
  expect(await allParameters(resumed)).toEqual(await allParameters(session));
});

test('version 1 opens, and a version from the future does not', async () => {
  const { checkpointState } = readArtifacts(fixture('mlp'));
  expect(await allParameters(await openFixture('mlp', { checkpointState: withVersion(checkpointState, 1) }))).toEqual(
    await allParameters(await openFixture('mlp')),
  );
  await expectError(openFixture('mlp', { checkpointState: withVersion(checkpointState, 3) }), 2, /format version 3/);
});

test('parameters load from a side file', async () => {
  const path = fixture('mlp/checkpoint_external');
  const [checkpointState, checkpointData] = [readFileSync(path), readFileSync(`${path}.data`)];
  const expected = await allParameters(await openFixture('mlp'));
  expect(await allParameters(await openFixture('mlp', { checkpointState: path }))).toEqual(expected);
  expect(await allParameters(await openFixture('mlp', { checkpointState, checkpointData }))).toEqual(expected);
  await expectError(openFixture('mlp', { checkpointState }), 3, /side file/);
  await expectError(
    openFixture('mlp', { checkpointState, checkpointData: checkpointData.subarray(0, 99) }),
    2,
    /has only 99/,
  );
});

// Never make this file again: it stands for what users have stored.
test('a checkpoint from release 0.1.0 opens, whole', async () => {
  const checkpointState = fixture('released/0.1.0.checkpoint');
  const session = await TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', checkpointState });
  const original = await TrainingSession.fromModel(dropoutModel(), {
    loss: 'crossEntropy',
    seed: 7,
    schedule,
    optimizer: { learningRate: 0.02 },
  });
  await trainSteps(original, 'mlp', 0, 10);
  expect([await session.getProperty('epoch'), await session.getLearningRate()]).toEqual([
    1,
    await original.getLearningRate(),
  ]);
  expectClose(await trainSteps(session, 'mlp', 10, 5), await trainSteps(original, 'mlp', 10, 5), 1e-4);
});

test('a run that release 0.1.0 stopped in mid-epoch resumes', async () => {
  const checkpoint = `${temporaryFolder()}/run`;
  writeFileSync(checkpoint, readFileSync(fixture('released/0.1.0-fit.checkpoint')));
  const [resumed, whole, steps] = [await openNoisy(), await openNoisy(), []];
  const options = { epochs: 2, batchSize: 4 };
  const { epochs } = await resumed.fit(dataset(14), {
    ...options,
    checkpoint,
    resume: true,
    onStep: ({ step }) => steps.push(step),
  });
  const expected = await whole.fit(dataset(14), options);
  expect([steps, epochs]).toEqual([[3, 4], expected.epochs.map(({ loss }) => ({ loss: expect.closeTo(loss, 4) }))]);
  expectSameTensors(await resumed.getParameters(), await whole.getParameters());
});

test('an export has the chosen outputs, the trained weights and no labels', async () => {
  const session = await TrainingSession.fromModel(dropoutModel(), {
    loss: 'crossEntropy',
    outputs: ['hidden', 'output'],
  });
  await trainSteps(session, 'mlp');
  const exported = await InferenceSession.create(await session.exportModel(['hidden', 'output']));
  const feeds = batchFor('mlp', 0);
  expect(exported.inputNames).toEqual(['input']);
  expect(await exported.run({ input: feeds.input })).toEqual(await session.runEvalStep(feeds, ['hidden', 'output']));
  await expectError((await openFixture('mlp', { evalModel: '' })).exportModel(), 1, /no evalModel/);
});
