// `step`, which the oracle suite checks against PyTorch, gives the expected values here.
import { existsSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { checkpoints, Tensor, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { dataset, openMlp, openNoisy, rowsOf } from '../support/datasets.ts';
import {
  expectClose,
  expectError,
  expectSameTensors,
  floats,
  ints,
  lossOf,
  onnxModel,
  openFixture,
  temporaryFolder,
} from '../support/index.ts';
import { textModel, tokens, tokensWithLabels, VOCABULARY } from '../support/models.ts';

// Adam would hide a gradient that is wrong by a factor.
const sgd = { optimizer: { type: 'sgd', learningRate: 0.5 } };
const expectSameWeights = async (actual, expected, tolerance = 0) =>
  expectSameTensors(await actual.getParameters(), await expected.getParameters(), tolerance, 0);

/** With a rate of 0 its loss is its input, so the losses show which rows were fed. */
const openEcho = (batch = 'batch', seed = 1) =>
  TrainingSession.fromModel(
    onnxModel({
      inputs: { x: { type: 'float32', dims: [batch, 1] }, gain: { type: 'float32', dims: [] } },
      outputs: { y: { type: 'float32', dims: [] } },
      initializers: { w: floats([1], [1, 1]) },
      nodes: [
        ['MatMul', ['x', 'w'], ['product']],
        ['Mul', ['product', 'gain'], ['scaled']],
        ['ReduceMean', ['scaled'], ['y'], { keepdims: 0 }],
      ],
    }),
    { loss: 'output', optimizer: { type: 'sgd', learningRate: 0 }, seed },
  );
const counting = (rows) => ({ gain: floats([1], []), x: floats([...Array(rows).keys()], [rows, 1]) });

async function lossesOf(session, data, options) {
  const losses = [];
  await session.fit(data, { ...options, onStep: ({ loss }) => losses.push(loss) });
  return losses;
}

describe('steps', () => {
  test('batches and accumulation equal single steps on the same rows', async () => {
    const upTo = (max) => fc.integer({ min: 1, max });
    const property = fc.asyncProperty(upTo(17), upTo(6), upTo(4), async (rows, batchSize, accumulate) => {
      const [fitted, stepped, data] = [await openMlp(sgd), await openMlp(sgd), dataset(rows)];
      const { epochs } = await fitted.fit(data, { batchSize, accumulate, shuffle: false });
      let sum = 0;
      for (let start = 0; start < rows; start += batchSize * accumulate) {
        const end = Math.min(start + batchSize * accumulate, rows);
        sum += (end - start) * lossOf(await stepped.step(rowsOf(data, start, end)));
      }
      await expectSameWeights(fitted, stepped, 2e-6);
      expect(epochs).toEqual([{ loss: expect.closeTo(sum / rows, 5) }]);
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test('artifacts train in the same way, and gradients from before do not count', async () => {
    const [fitted, stepped, data] = [await openFixture('mlp'), await openFixture('mlp'), dataset(7)];
    await fitted.runTrainStep(dataset(3, 9));
    const { epochs } = await fitted.fit(data, { batchSize: 4, accumulate: 2, validation: data });
    await stepped.step(data);
    await expectSameWeights(fitted, stepped, 1e-6);
    expect(epochs[0].validationLoss).toBeCloseTo(lossOf(await stepped.runEvalStep(data)), 5);
    expect(epochs[0].validationAccuracy).toBe(await accuracyOf(stepped, data));
  });

  test('each epoch has every row once, in an order that the seed fixes', async () => {
    const order = async (seed) => lossesOf(await openEcho('batch', seed), counting(20), { batchSize: 1, epochs: 2 });
    const rows = await order(1);
    const [first, second] = [rows.slice(0, 20), rows.slice(20)];
    for (const epoch of [first, second]) expect(epoch.toSorted((a, b) => a - b)).toEqual([...Array(20).keys()]);
    expect(first).not.toEqual(second);
    expect(await order(1)).toEqual(rows);
    expect(await order(2)).not.toEqual(rows);
  });

  test('shuffled inputs stay with their labels', async () => {
    const [session, data] = [await openMlp({ optimizer: { learningRate: 0 } }), dataset(23)];
    const { epochs } = await session.fit(data, { batchSize: 5 });
    expect(epochs[0].loss).toBeCloseTo(lossOf(await session.runEvalStep(data)), 5);
  });

  test('a model with a fixed batch size sets the size', async () => {
    const session = await openEcho(2);
    expect(await lossesOf(session, counting(4), { shuffle: false })).toEqual([0.5, 2.5]);
    expect(await lossesOf(session, counting(5), { shuffle: false, dropLast: true })).toEqual([0.5, 2.5]);
    await expectError(session.fit(counting(5)), 2, /exactly 2.*last one of 1.*'dropLast'/);
    await expectError(session.fit(counting(4), { batchSize: 4 }), 2, /exactly 2.*'accumulate'/);
  });

  test('a stream may be asynchronous, and may fill the same arrays again', async () => {
    const [streamed, stepped, data] = [await openMlp(sgd), await openMlp(sgd), dataset(6)];
    const [reused, asked] = [rowsOf(data, 0, 2), []];
    async function* batches({ epoch }) {
      asked.push(epoch);
      for (let start = 0; start < 6; start += 2) {
        for (const [name, { data: part }] of Object.entries(rowsOf(data, start, start + 2)))
          reused[name].data.set(part);
        yield reused;
      }
    }
    await streamed.fit(batches, { accumulate: 3, epochs: 2 });
    for (const _ of asked) await stepped.step(data);
    expect(asked).toEqual([1, 2]);
    await expectSameWeights(streamed, stepped, 2e-6);
  });

  test('a bad batch undoes its whole step, and the session goes on', async () => {
    const [session, fresh] = [await openNoisy(), await openNoisy()];
    const bad = { ...dataset(2), labels: ints([0, 3]) };
    await expectError(session.fit([dataset(4), bad], { accumulate: 2 }), 2, /label/);
    for (const each of [session, fresh]) await each.fit(dataset(9), { batchSize: 4 });
    await expectSameWeights(session, fresh);
  });
});

async function accuracyOf(session, data) {
  const [{ data: scores }] = Object.values(await session.predict(data));
  const isRight = (label, row) => scores[3 * row + Number(label)] === Math.max(...scores.slice(3 * row, 3 * row + 3));
  return [...data.labels.data].filter(isRight).length / data.labels.data.length;
}

describe('scores', () => {
  test('validation is the eval loss and the accuracy over all rows, and changes no result', async () => {
    const [session, other, validation] = [await openNoisy(), await openNoisy(), dataset(11, 5)];
    const { epochs } = await session.fit(dataset(8), { batchSize: 4, epochs: 2, validation });
    await other.fit(dataset(8), { batchSize: 4, epochs: 2 });
    await expectSameWeights(session, other);
    const [loss, accuracy] = [lossOf(await session.runEvalStep(validation)), await accuracyOf(session, validation)];
    expect(epochs[1]).toMatchObject({ validationLoss: expect.closeTo(loss, 5), validationAccuracy: accuracy });
    expect(await session.evaluate([validation])).toEqual({ loss: expect.closeTo(loss, 5), accuracy });
  });

  test('a language model is scored on its next tokens, without the ignored ones', async () => {
    const session = await TrainingSession.fromModel(textModel(), { loss: 'causalLanguageModel' });
    const { data } = (await session.predict(tokens)).logits;
    const best = (at) =>
      data.slice(at * VOCABULARY, (at + 1) * VOCABULARY).reduce((top, v, i, all) => (v > all[top] ? i : top), 0);
    const labels = ints([0, best(0), (best(1) + 1) % VOCABULARY, 0, best(3), -100], [2, 3]);
    expect((await session.evaluate({ ...tokensWithLabels, labels })).accuracy).toBeCloseTo(2 / 3);
  });

  test('a regression has no accuracy', async () => {
    const data = { input: dataset(2).input, target: floats([1, 2, 3, 4, 5, 6], [2, 3]) };
    const { epochs } = await (await openMlp({ loss: 'mse' })).fit(data, { validation: data });
    expect(Object.keys(epochs[0])).toEqual(['loss', 'validationLoss']);
  });
});

describe('control', () => {
  test('callbacks report progress and the time left', async () => {
    const [steps, ends] = [[], []];
    const callbacks = { onStep: (report) => steps.push(report), onEpoch: (report) => ends.push(report) };
    const { epochs } = await (await openMlp()).fit(dataset(10), {
      batchSize: 3,
      accumulate: 2,
      epochs: 2,
      ...callbacks,
    });
    expect(steps.map(({ epoch, step, steps, progress }) => [epoch, step, steps, progress])).toEqual([
      [1, 1, 2, 0.25],
      [1, 2, 2, 0.5],
      [2, 1, 2, 0.75],
      [2, 2, 2, 1],
    ]);
    expectClose([steps[0].secondsLeft, steps[3].secondsLeft], [3 * steps[0].secondsElapsed, 0], 1e-9);
    expect(ends).toMatchObject(epochs.map(({ loss }, index) => ({ epoch: index + 1, epochs: 2, loss })));
  });

  test("a stream's length is learnt from its first epoch", async () => {
    const progress = [];
    const batches = () => [dataset(2), dataset(2)].values();
    await (await openMlp()).fit(batches, { epochs: 2, onStep: (report) => progress.push(report.progress) });
    expect(progress).toEqual([undefined, undefined, 0.75, 1]);
  });

  test('calls from a callback run between steps', async () => {
    const [session, stepped, data] = [await openMlp(sgd), await openMlp(sgd), dataset(6)];
    await session.fit(data, { batchSize: 2, shuffle: false, onStep: () => void session.setLearningRate(0) });
    await stepped.step(rowsOf(data, 0, 2));
    await expectSameWeights(session, stepped);
  });

  test('a signal stops it between steps, from a callback or from another task', async () => {
    const [session, stepped, data] = [await openMlp(), await openMlp(), dataset(6)];
    const stopper = new AbortController();
    const options = { batchSize: 2, shuffle: false, signal: stopper.signal, onStep: () => stopper.abort('enough') };
    await expect(session.fit(data, options)).rejects.toBe('enough');
    await expect(session.fit(data, options)).rejects.toBe('enough');
    await stepped.step(rowsOf(data, 0, 2));
    await expectSameWeights(session, stepped);
    const endless = session.fit(data, { epochs: 1e9, signal: AbortSignal.timeout(20) });
    await expect(endless).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  test('release ends it with an error, and so does a callback that throws', async () => {
    const session = await openMlp();
    await expect(session.fit(dataset(4), { onStep: () => Promise.reject('mine') })).rejects.toBe('mine');
    await expectError(session.fit(dataset(4), { batchSize: 1, onStep: () => session.release() }), 1, /fit.*released/);
  });

  test('mistakes are refused before any step', async () => {
    const [session, fresh, data] = [await openMlp(), await openMlp(), dataset(4)];
    const refusals = [
      [data, { epoch: 2 }, /Did you mean 'epochs'/],
      [data, { batchSize: 0 }, /'batchSize'.*at least 1/],
      [data, { epochs: '2' }, /the string '2'/],
      [data, { resume: true }, /needs 'checkpoint'/],
      [data, { validation: { input: data.input } }, /'labels' is missing in the validation/],
      [data, { batchSize: 5, dropLast: true }, /do not fill/],
      [{ ...data, labels: ints([0]) }, {}, /'input' has 4 and 'labels' has 1/],
      [{ ...data, labels: new Int32Array(4) }, {}, /'labels'.*must be a Tensor/],
      [{ input: data.input }, {}, /'labels' is missing/],
      [{ input: new Tensor('float32', [], [0, 6]), labels: ints([]) }, {}, /no examples/],
      [() => [], {}, /no batches/],
    ];
    for (const [given, options, pattern] of refusals) await expectError(session.fit(given, options), 2, pattern);
    for (const given of [[data].values(), null, () => 3, () => [3]])
      await expect(session.fit(given)).rejects.toThrow(TypeError);
    await expect(session.fit(data, { signal: new AbortController() })).rejects.toThrow(/AbortSignal/);
    await expectSameWeights(session, fresh);
    const once = [data].values();
    await expectError(
      session.fit(() => once, { epochs: 2 }),
      2,
      /epoch 2.*new iterator/,
    );
  });
});

describe('resuming', () => {
  const data = dataset(14);
  const stream = [0, 4, 8, 11].map((start) => rowsOf(data, start, start + 3));
  const settings = { epochs: 3, batchSize: 4, accumulate: 2, validation: dataset(5, 3) };
  const scheduled = { schedule: { type: 'cosine', totalSteps: 6 } };

  async function stopAfter(count, session, given, options, how) {
    const stopper = new AbortController();
    let steps = 0;
    const onStep = () => ++steps === count && (how === 'signal' ? stopper.abort('stop') : Promise.reject('stop'));
    await expect(session.fit(given, { ...settings, ...options, signal: stopper.signal, onStep })).rejects.toBe('stop');
  }

  describe.each([
    ['a shuffled set', data, (seed) => openNoisy({ ...scheduled, seed })],
    ['a stream', stream, (seed) => openNoisy({ ...scheduled, seed })],
    ['artifacts', stream, () => openFixture('mlp')],
  ])('%s', (_, given, open) => {
    test.each([
      [1, 'signal', {}],
      [2, 'signal', {}],
      [3, 'crash', {}],
      [5, 'crash', { everySteps: 1 }],
      [5, 'crash', { everySeconds: 0 }],
    ])('goes on bit for bit after step %i and a %s, %j', async (count, how, often) => {
      const checkpoint = { name: `${temporaryFolder()}/new/run`, ...often };
      const whole = await open(1);
      const expected = await whole.fit(given, settings);
      await stopAfter(count, await open(1), given, { checkpoint, resume: true }, how);

      const [resumed, steps] = [await open(2), []];
      const onStep = (report) => steps.push(report);
      expect(await resumed.fit(given, { ...settings, checkpoint, resume: true, onStep })).toEqual(expected);
      await expectSameWeights(resumed, whole);
      expect(steps.length).toBe(6 - count);
    });
  });

  test('a finished run is not repeated, but can be made longer', async () => {
    const checkpoint = `${temporaryFolder()}/run`;
    const first = await (await openMlp()).fit(data, { checkpoint });
    expect(await lossesOf(await openMlp(), data, { checkpoint, resume: true })).toEqual([]);
    const longer = await (await openMlp()).fit(data, { checkpoint, resume: true, epochs: 2 });
    expect(longer.epochs).toEqual([...first.epochs, expect.anything()]);
    expect(await (await openMlp()).fit(data, { checkpoint })).toEqual(first);
  });

  test('its checkpoint is an ordinary one, and an ordinary one gives the starting weights', async () => {
    const [session, checkpoint] = [await openMlp(), `${temporaryFolder()}/run`];
    await session.fit(data, { checkpoint });
    const reopened = await openMlp({ checkpointState: checkpoint });
    await expectSameWeights(reopened, session);
    await checkpoints.save(checkpoint, await reopened.saveCheckpoint());
    expect(await (await openMlp()).fit(data, { checkpoint, resume: true })).toEqual(await session.fit(data));
  });

  test('other data in mid-epoch, and a name that cannot be kept, are errors', async () => {
    const checkpoint = `${temporaryFolder()}/run`;
    await stopAfter(1, await openMlp(), data, { checkpoint }, 'signal');
    const [session, fresh] = [await openMlp(), await openMlp()];
    const resumed = (await openMlp()).fit(dataset(9), { ...settings, checkpoint, resume: true });
    await expectError(resumed, 2, /14 examples in batches of 4.*9 examples/);
    writeFileSync(checkpoint, 'my notes');
    await expectError(session.fit(data, { checkpoint }), 1, /not a checkpoint/);
    await expectError(session.fit(data, { checkpoint: `${checkpoint}/below` }), 1, /Cannot keep.*ENOTDIR/);
    expect(existsSync(checkpoint)).toBe(true);
    await expectSameWeights(session, fresh);
  });
});
