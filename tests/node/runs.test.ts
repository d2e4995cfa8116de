// A run is never lost and never silently wrong: how `fit` ends, what it refuses first, and what its errors name.
import { existsSync } from 'node:fs';
import { TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { dataset, openMlp, openNoisy, rowsOf } from '../support/datasets.ts';
import { captureWarnings, expectError, floats, ints, lossOf, onnxModel, temporaryFolder } from '../support/index.ts';
import { textModel } from '../support/models.ts';

const data = dataset(12);
const batches = [0, 4, 8].map((start) => rowsOf(data, start, start + 4));
const never = new Promise(() => {});

async function expectSameWeights(actual, expected) {
  expect(await actual.getParameters()).toEqual(await expected.getParameters());
}

/** Where a resumed run takes its first step. */
async function resumesAt(checkpoint, given = batches) {
  const places = [];
  const onStep = ({ epoch, step }) => places.push([epoch, step]);
  await (await openNoisy()).fit(given, { epochs: 2, checkpoint, resume: true, onStep });
  return places[0];
}

describe('however it ends, the good steps are saved', () => {
  const checkpointIn = () => `${temporaryFolder()}/run`;

  test('an abort, and a release straight after it', async () => {
    const [session, checkpoint, stopper] = [await openNoisy(), checkpointIn(), new AbortController()];
    const { promise: hasTwoSteps, resolve } = Promise.withResolvers();
    const onStep = ({ step }) => void (step === 2 && resolve(undefined));
    const outcome = session.fit(batches, { checkpoint, signal: stopper.signal, onStep }).catch((reason) => reason);
    await hasTwoSteps;
    stopper.abort('unmounted');
    await session.release();
    expect(existsSync(checkpoint)).toBe(true);
    expect(await outcome).toBe('unmounted');
    expect(await resumesAt(checkpoint)).toEqual([1, 3]);
  });

  test('an abort while the data stalls', async () => {
    const [checkpoint, stopper] = [checkpointIn(), new AbortController()];
    async function* stalling() {
      yield batches[0];
      setTimeout(() => stopper.abort('bored'));
      await never;
    }
    const session = await openNoisy();
    await expect(session.fit(stalling, { checkpoint, signal: stopper.signal })).rejects.toBe('bored');
    expect(await resumesAt(checkpoint)).toEqual([1, 2]);
    await expect(session.evaluate(() => never, { signal: AbortSignal.timeout(5) })).rejects.toThrow(/timeout/);
  });

  function* failing() {
    yield* batches.slice(0, 2);
    throw new Error('offline');
  }

  test.each([
    ['a bad last batch', [batches[0], batches[1], { ...batches[2], labels: ints([0, 0, 0, 9]) }], {}, /holds 9/],
    ['a data function that throws', failing, {}, /offline/],
    ['a callback that throws', batches, { onStep: ({ step }) => step === 2 && Promise.reject(Error('mine')) }, /mine/],
  ])('%s', async (_, given, options, pattern) => {
    const checkpoint = checkpointIn();
    await expect((await openNoisy()).fit(given, { checkpoint, ...options })).rejects.toThrow(pattern);
    expect(await resumesAt(checkpoint)).toEqual([1, 3]);
  });

  test('but a run with no good step leaves the earlier checkpoint alone', async () => {
    const checkpoint = checkpointIn();
    await (await openNoisy()).fit(batches, { checkpoint });
    await expectError((await openNoisy()).fit([{ ...batches[0], labels: ints([9, 9, 9, 9]) }], { checkpoint }), 2, /9/);
    expect(await resumesAt(checkpoint)).toEqual([2, 1]);
  });

  test.each(['onStep', 'onEpoch'])('with what %s did to the rate', async (callback) => {
    const [checkpoint, stopper] = [{ name: checkpointIn(), everySteps: 1 }, new AbortController()];
    const halving = (session, stop) => ({
      epochs: 3,
      async [callback]() {
        stop?.();
        await session.setLearningRate((await session.getLearningRate()) / 2);
      },
    });
    const [whole, first, second] = [await openNoisy(), await openNoisy(), await openNoisy()];
    await whole.fit(batches, halving(whole));
    const stopping = { ...halving(first, () => stopper.abort('stop')), checkpoint, signal: stopper.signal };
    await expect(first.fit(batches, stopping)).rejects.toBe('stop');
    await second.fit(batches, { ...halving(second), checkpoint, resume: true });
    await expectSameWeights(second, whole);
  });
});

describe('a schedule that has ended', () => {
  const open = (totalSteps, more) => openMlp({ schedule: { type: 'cosine', totalSteps }, ...more });

  test('gives way to a longer one when the run is made longer, and is otherwise refused', async () => {
    const checkpoint = `${temporaryFolder()}/run`;
    await (await open(3)).fit(batches, { checkpoint });
    const longer = { epochs: 4, checkpoint, resume: true };
    await expectError((await open(3)).fit(batches, longer), 2, /ended after 3 steps.*rate of 0.*totalSteps/);
    await expectError((await open(3, { checkpointState: checkpoint })).fit(batches), 2, /ended after 3 steps/);

    const [session, rates] = [await open(12), []];
    await session.fit(() => batches.values(), {
      ...longer,
      onStep: async () => rates.push(await session.getLearningRate()),
    });
    const cosine = (_, index) => expect.closeTo(0.0005 * (1 + Math.cos((Math.PI * (index + 4)) / 12)), 9);
    expect(rates).toEqual(Array.from({ length: 9 }, cosine));
  });

  test('in the middle of a run gets a warning', async () => {
    const warnings = captureWarnings();
    await (await open(3)).fit(batches);
    expect(warnings()).toBe('');
    await (await open(2)).fit(batches);
    expect(warnings()).toMatch(/schedule has ended after its 2 steps/);
  });
});

describe('validation data is checked before the first step', () => {
  const withLabel = { ...data, labels: ints([...data.labels.data].with(11, 3n)) };
  const withNaN = { ...data, input: floats(data.input.data.with(6 * 9, NaN), [12, 6]) };
  const narrow = { input: floats(new Float32Array(20), [4, 5]), labels: batches[0].labels };

  test.each([
    ['its width', narrow, /'input' must have shape/],
    ['the width of a later batch', [batches[0], narrow], /'input' must have shape/],
    ["the width of a function's first batch", () => [narrow], /'input' must have shape/],
    ['a late label', withLabel, /'labels' holds 3 in row 11 of the validation data/],
    ['a NaN', withNaN, /'input' holds nan in row 9 of the validation data/],
  ])('%s', async (_, validation, pattern) => {
    const session = await openMlp();
    await expectError(session.fit(data, { batchSize: 4, validation }), 2, pattern);
    await expectSameWeights(session, await openMlp());
  });

  test('a token that the model does not have', async () => {
    const session = await TrainingSession.fromModel(textModel(), { loss: 'causalLanguageModel' });
    const ones = ints([1, 1, 1, 1], [2, 2]);
    const good = { input_ids: ones, attention_mask: ones, labels: ones };
    const validation = { ...good, input_ids: ints([1, 1, 1, 70], [2, 2]) };
    const fitted = session.fit(good, { batchSize: 1, validation, onStep: () => expect.unreachable() });
    await expectError(fitted, 2, /'input_ids' holds 70 in row 1 of the validation data/);
  });

  test('and its function is still called once for each epoch', async () => {
    const [session, asked] = [await openMlp(), []];
    const validation = ({ epoch }) => asked.push(epoch) && batches.values();
    const { epochs } = await session.fit(data, { epochs: 2, validation });
    expect(asked).toEqual([1, 2]);
    expect(epochs).toEqual((await (await openMlp()).fit(data, { epochs: 2, validation: batches })).epochs);
  });
});

describe('an error in the data names the input and the row', () => {
  const large = dataset(1000);

  test.each([1, 2, 3])('whatever the shuffle: seed %i', async (seed) => {
    const [session, options] = [await openMlp({ seed }), { batchSize: 30, accumulate: seed }];
    const labels = ints(large.labels.data.with(999, 4n));
    const error = await session.fit({ ...large, labels }, options).catch((reason) => reason);
    expect(error.message).toMatch(
      /from 0 to 2 .*, but one is 4\. The input 'labels' holds 4 in row 999 of the data\.$/,
    );
    expect(error.details).toEqual({ input: 'labels', row: 999 });
    const input = floats(large.input.data.with(6 * 417 + 2, NaN), [1000, 6]);
    await expectError(session.fit({ ...large, input }, options), 1, /input 'input' holds nan in row 417 of the data/);
    await expectError(session.evaluate({ ...large, input }), 2, /input 'input' holds nan in row 417 of the data/);
  });

  test('in a stream, and in a single step', async () => {
    const [session, bad] = [await openMlp(), { ...batches[0], labels: ints([0, 1, -1, 0]) }];
    await expectError(session.fit([...batches, bad], { accumulate: 2 }), 2, /holds -1 in row 2 of batch 3 of the data/);
    await expectError(session.step(bad), 2, /input 'labels' holds -1 in row 2\.$/);
  });

  test('and a run that diverges is told to lower the rate', async () => {
    const session = await openMlp({ loss: 'mse', optimizer: { type: 'sgd', learningRate: 1e6 } });
    const fitted = session.fit({ input: data.input, target: floats(new Float32Array(36), [12, 3]) }, { epochs: 50 });
    await expectError(fitted, 1, /diverged\. Lower the learning rate from 1e\+06/);
  });
});

describe('calls run in order', () => {
  test.each([
    ['a whole set', data],
    ['an array', batches],
    ['a function', () => batches],
  ])('evaluate on %s scores the weights from before a later step', async (_, given) => {
    const [session, other] = [await openMlp(), await openMlp()];
    const batch = rowsOf(data, 0, 12);
    const [before, stepped, after] = [session.evaluate(given), session.step(batch), session.evaluate(given)];
    // A call is done with its arguments when it returns.
    batch.input.data.fill(0);
    const released = session.release();
    expect((await before).loss).toBeCloseTo(lossOf(await other.step(data)), 6);
    expect(lossOf(await stepped)).toBeCloseTo((await before).loss, 6);
    expect(await after).toEqual(await other.evaluate(given));
    await released;
  });

  test("evaluate's data function may use the session", async () => {
    const session = await openMlp();
    async function* predicting() {
      for (const batch of batches) yield (await session.predict(batch)) && batch;
    }
    expect(await session.evaluate(predicting)).toEqual(await session.evaluate(batches));
  });

  test('a second fit is refused, or waits for one that has been stopped', async () => {
    const [session, other, stopper] = [await openMlp(), await openMlp(), new AbortController()];
    const first = session.fit(data, { signal: stopper.signal }).catch((reason) => reason);
    const refused = expectError(session.fit(data), 1, /already in a fit/);
    stopper.abort('again');
    expect(await session.fit(data)).toEqual(await other.fit(data));
    expect([await first, await refused]).toEqual(['again', undefined]);
  });
});

describe('a share for validation', () => {
  /** Its loss is the mean of its input. */
  const openEcho = (seed) =>
    TrainingSession.fromModel(
      onnxModel({
        inputs: { x: { type: 'float32', dims: ['batch', 1] } },
        outputs: { y: { type: 'float32', dims: [] } },
        initializers: { w: floats([1], [1, 1]) },
        nodes: [
          ['MatMul', ['x', 'w'], ['product']],
          ['ReduceMean', ['product'], ['y'], { keepdims: 0 }],
        ],
      }),
      { loss: 'output', optimizer: { type: 'sgd', learningRate: 0 }, seed },
    );
  const all = [...Array(20).keys()];

  async function heldOut(seed, options) {
    const seen = new Set();
    const settings = { batchSize: 1, epochs: 3, onStep: ({ loss }) => seen.add(loss), ...options };
    const { epochs } = await (await openEcho(seed)).fit({ x: floats(all, [20, 1]) }, settings);
    const rows = all.filter((row) => !seen.has(row));
    const mean = rows.reduce((sum, row) => sum + row, 0) / rows.length;
    expect(epochs[2].validationLoss).toEqual(rows.length > 0 ? expect.closeTo(mean, 6) : undefined);
    return rows;
  }

  test('is never trained on, is the same in every run, and is the end of data that is not shuffled', async () => {
    const rows = await heldOut(1, { validation: 0.2 });
    expect(rows.length).toBe(4);
    expect(rows).not.toEqual([16, 17, 18, 19]);
    expect(await heldOut(2, { validation: 0.2 })).toEqual(rows);
    expect(await heldOut(1, { validation: 0.2, shuffle: false })).toEqual([16, 17, 18, 19]);
    expect((await heldOut(1, { validation: 0.001 })).length).toBe(1);
    expect(await heldOut(1, { validation: 0 })).toEqual([]);
  });

  test.each([
    [data, { validation: 1 }, /leaves none of the 12/],
    [data, { validation: 20 }, /'validation' must be a number from 0 to 1/],
    [data, { validation: NaN }, /'validation' must be a number from 0 to 1/],
    [batches, { validation: 0.2 }, /needs feeds that hold the whole set/],
    [data, { earlyStopping: { patience: 1 } }, /'earlyStopping' needs 'validation'/],
    [data, { validation: 0.2, earlyStopping: {} }, /'earlyStopping.patience' must be/],
  ])('is refused where it makes no sense: %#', async (given, options, pattern) => {
    await expectError((await openMlp()).fit(given, options), 2, pattern);
  });
});

describe('early stopping', () => {
  // The labels are random, so the validation loss soon rises.
  const open = () => openNoisy({ optimizer: { learningRate: 0.05 } });
  const options = { batchSize: 4, validation: dataset(30, 7) };

  test('stops when its patience ends, with the weights and statistics of the best epoch', async () => {
    const [plain, byEpoch] = [await open(), []];
    const onEpoch = async () => byEpoch.push(await plain.getParameters());
    const losses = (await plain.fit(data, { ...options, epochs: 30, onEpoch })).epochs.map(
      (each) => each.validationLoss,
    );
    let [best, last] = [0, 0];
    while (last - best < 3) if (losses[++last] < losses[best]) best = last;
    expect(best).toBeGreaterThan(0);

    const session = await open();
    const result = await session.fit(data, { ...options, epochs: 30, earlyStopping: { patience: 3 } });
    expect([result.epochs.length, result.bestEpoch, result.stoppedEarly]).toEqual([last + 1, best + 1, true]);
    expect(await session.getParameters()).toEqual(byEpoch[best]);
  });

  test('saves the best weights, and a run that is made longer goes on from the latest', async () => {
    const checkpoint = `${temporaryFolder()}/run`;
    const [short, extended, whole] = [await open(), await open(), await open()];
    await short.fit(data, { ...options, epochs: 30, earlyStopping: { patience: 1 }, checkpoint });
    await expectSameWeights(await openNoisy({ checkpointState: checkpoint }), short);
    const longer = { ...options, epochs: 12, earlyStopping: { patience: 20 } };
    expect(await extended.fit(data, { ...longer, checkpoint, resume: true })).toEqual(await whole.fit(data, longer));
    await expectSameWeights(extended, whole);
  });
});

test('a session describes its feeds, with the shapes that its losses need', async () => {
  const session = await TrainingSession.fromModel(textModel(), {
    loss: ['causalLanguageModel', { type: 'mse', output: 'hidden' }],
  });
  const summary = async (...dims) =>
    (await session.describeFeeds(...dims)).map(({ name, type, dims }) => [name, type, dims]);
  expect((await summary()).slice(1)).toEqual([
    ['attention_mask', 'int64', ['batch', 'time']],
    ['labels', 'int64', ['batch', 'time']],
    ['target', 'float32', undefined],
  ]);
  expect((await summary({ input_ids: [5, 9] })).slice(2)).toEqual([
    ['labels', 'int64', [5, 9]],
    ['target', 'float32', [5, 9, 6]],
  ]);
});

test('options cross as JSON, with any text, and an error tells which option it blames', async () => {
  const name = 'a "b"\\\n\u0001é€😀\ud800';
  const error = await openMlp({ optimizer: { type: name } }).catch((reason) => reason);
  expect(error.message).toContain(name.slice(0, -1));
  expect(error.details).toEqual({ option: 'optimizer.type' });
});

test('a model of one row keeps batches of one where a run accumulates them, or was saved among them', async () => {
  const row = (size) => ({ type: 'float32', dims: [1, size] });
  const model = onnxModel({
    inputs: { input: row(6) },
    outputs: { y: row(3) },
    initializers: { w: floats(new Float32Array(18), [6, 3]) },
    nodes: [['MatMul', ['input', 'w'], ['y']]],
  });
  async function stepsOf(options) {
    const steps = [];
    const session = await TrainingSession.fromModel(model, { loss: 'crossEntropy' });
    await session.fit(data, { onStep: ({ step }) => steps.push(step), ...options });
    return steps;
  }
  expect([await stepsOf({}), await stepsOf({ accumulate: 4 })]).toEqual([[1], [1, 2, 3]]);
  const checkpoint = `${temporaryFolder()}/run`;
  const onStep = ({ step }) => step === 10 && Promise.reject('stop');
  await expect(stepsOf({ batchSize: 1, checkpoint, onStep })).rejects.toBe('stop');
  expect(await stepsOf({ checkpoint, resume: true })).toEqual([11, 12]);
});

test("onEpoch finds its epoch's weights in the checkpoint", async () => {
  const [session, checkpoint] = [await openNoisy(), `${temporaryFolder()}/run`];
  const onEpoch = async () => expectSameWeights(await openNoisy({ checkpointState: checkpoint }), session);
  const { epochs } = await session.fit(batches, { epochs: 2, checkpoint, onEpoch });
  expect(epochs).toHaveLength(2);
});

test('adapters have rank 8 unless another is given', async () => {
  const adapters = (await (await openNoisy({ lora: {} })).listParameters()).filter(({ name }) => /lora_A/.test(name));
  expect(new Set(adapters.map(({ dims }) => dims[0]))).toEqual(new Set([8]));
});
