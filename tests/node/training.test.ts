// What a training session does with gradients, parameters and options.
import * as fc from 'fast-check';
import { Tensor, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import {
  allParameters,
  batchFor,
  dropoutModel,
  expectClose,
  expectError,
  expectSameTensors,
  fixture,
  floats,
  gradientsOn,
  ints,
  lossOf,
  onnxModel,
  openFixture,
  randomFloats,
  seededRandom,
} from '../support/index.ts';

const openMlp = (options = {}) =>
  TrainingSession.fromModel(fixture('mlp/model.onnx'), { loss: 'crossEntropy', ...options });
const flatGradients = async (session) => Object.values(await session.getGradients()).flatMap(({ data }) => [...data]);
const trainableNames = async (session) => Object.keys(await session.getGradients());

describe.each([
  ['fromModel', openMlp],
  ['create', () => openFixture('mlp')],
])('a session from %s', (_, open) => {
  test('sums gradients until a reset, across batch sizes', async () => {
    const session = await open();
    const each = [];
    for (const step of [0, 1, 2]) {
      await session.lazyResetGrad();
      await session.runTrainStep(batchFor('mlp', step));
      each.push(await flatGradients(session));
    }
    const steps = fc.array(fc.integer({ min: 0, max: 2 }), { minLength: 1, maxLength: 5 });
    const addsUp = fc.asyncProperty(steps, async (chosen) => {
      await session.lazyResetGrad();
      for (const step of chosen) await session.runTrainStep(batchFor('mlp', step));
      expectClose(
        await flatGradients(session),
        each[0].map((_, index) => chosen.reduce((sum, step) => sum + each[step][index], 0)),
        1e-5,
      );
    });
    await fc.assert(addsUp, { seed: 1, numRuns: 20 });
  });

  test('runs calls in the order made, and a step is its three parts', async () => {
    const [whole, parts] = [await open(), await open()];
    const calls = [0, 1, 2].flatMap((step) => [
      whole.step(batchFor('mlp', step)),
      parts.runTrainStep(batchFor('mlp', step)),
      parts.runOptimizerStep(),
      parts.lazyResetGrad(),
    ]);
    await Promise.all(calls);
    expect(await allParameters(whole)).toEqual(await allParameters(parts));
  });

  test('moves parameters out and in, flat and by name, in one order', async () => {
    const session = await open();
    const named = await session.getParameters();
    expect(Object.keys(named)).toEqual(['0.weight', '0.bias', '2.weight', '2.bias', '4.weight', '4.bias']);
    expect(named['0.weight'].dims).toEqual([9, 6]);
    const flat = await session.getContiguousParameters();
    expect([...flat.data]).toEqual(Object.values(named).flatMap(({ data }) => [...data]));

    const unaligned = new Uint8Array(flat.data.byteLength + 1).subarray(1);
    unaligned.set(new Uint8Array(flat.data.map(() => 0.25).buffer));
    await session.loadParametersBuffer(unaligned);
    await session.setParameters({ '4.bias': floats([1, 2, 3]) });
    expect((await allParameters(session)).slice(-4)).toEqual([0.25, 1, 2, 3]);
    await session.loadParametersBuffer(flat.data);
    expect(await session.getParameters(['4.bias'])).toEqual({ '4.bias': named['4.bias'] });
  });

  test('applies the gradients that it is given', async () => {
    const session = await open();
    await session.setLearningRate(0.5);
    const before = await session.getParameters();
    await session.runTrainStep(batchFor('mlp', 0));
    await session.setGradients({ '4.bias': floats([1, 0, -1]) });
    await session.runOptimizerStep();
    const { '4.bias': after } = await session.getParameters(['4.bias']);
    expectClose(
      after.data.map((value, index) => value - before['4.bias'].data[index]),
      [-0.5, 0, 0.5],
      2e-3,
    );
  });

  test('follows a schedule', async () => {
    const session = await open();
    expect(await session.getLearningRate()).toBe(0.001);
    await session.setLearningRate(0.1);
    await session.setSchedule({ type: 'linear', warmupSteps: 2, totalSteps: 6 });
    const rates = [];
    for (let step = 0; step < 8; step++) {
      rates.push(await session.getLearningRate());
      await session.step(batchFor('mlp', step));
    }
    expectClose(rates, [0, 0.05, 0.1, 0.075, 0.05, 0.025, 0, 0], 1e-12);
    await session.setSchedule(null);
    expect(await session.getLearningRate()).toBe(0.1);
  });
});

describe('what is trained', () => {
  test('names and regular expressions choose, and frozen wins', async () => {
    const session = await openMlp({ trainable: [/weight/g, '4.bias'], frozen: ['2.weight'] });
    expect(await trainableNames(session)).toEqual(['0.weight', '4.weight', '4.bias']);
    expect([await session.getParametersSize(), await session.getParametersSize(false)]).toEqual([78, 157]);
    const before = await session.getParameters();
    await session.step(batchFor('mlp', 0));
    const after = await session.getParameters();
    expect(after['2.weight']).toEqual(before['2.weight']);
    expect(after['0.weight']).not.toEqual(before['0.weight']);
  });

  test('a pattern that matches nothing lists near names', async () => {
    await expectError(openMlp({ trainable: ['2.wieght'] }), 2, /'2.wieght'.*nearest names are '2.weight'/);
    await expectError(openMlp({ frozen: [/^fc/] }), 2, /\/\^fc\/.*matches no initializer/);
    await expectError(openMlp({ frozen: [/./] }), 2, /nothing to train/);
  });

  test.each([{}, { trainable: [/./] }])('statistics are left out with %o', async (options) => {
    const session = await TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', ...options });
    expect(await trainableNames(session)).toEqual(['first', 'scale', 'shift', 'second']);
  });

  test('masks, scalars and settings are left out unless named, but a bias of one element is not', async () => {
    const model = onnxModel({
      inputs: { x: { type: 'float32', dims: ['n', 2] } },
      outputs: { y: {} },
      initializers: {
        keep: floats([1, 0]),
        hide: floats([0, -1e9]),
        gain: floats([2], []),
        limit: floats([1, 2]),
        w: floats([1, 2], [2, 1]),
        b: floats([0]),
      },
      nodes: [
        ['Mul', ['x', 'keep'], ['a']],
        ['Add', ['a', 'hide'], ['c']],
        ['Less', ['c', 'limit'], ['below']],
        ['Where', ['below', 'c', 'x'], ['d']],
        ['MatMul', ['d', 'w'], ['e']],
        ['Add', ['e', 'b'], ['f']],
        ['Mul', ['f', 'gain'], ['y']],
      ],
    });
    expect(await trainableNames(await TrainingSession.fromModel(model, { loss: 'mse' }))).toEqual(['w', 'b']);
    expect(await trainableNames(await TrainingSession.fromModel(model, { loss: 'mse', trainable: ['gain'] }))).toEqual([
      'gain',
    ]);
  });
});

describe('dropout', () => {
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: ['n'] } },
    outputs: { loss: {}, y: {} },
    initializers: {
      w: floats(new Float32Array(4000).fill(1)),
      ratio: floats([0.25], []),
      on: new Tensor('bool', [1], []),
    },
    nodes: [
      ['Mul', ['x', 'w'], ['h']],
      ['Dropout', ['h', 'ratio', 'on'], ['y']],
      ['ReduceSum', ['y'], ['loss']],
    ],
  });
  const x = floats(new Float32Array(4000).fill(3));
  const open = (seed) => TrainingSession.fromModel(model, { loss: 'output', outputs: ['y'], seed });

  test('drops the stated share, scales the rest, and uses one mask in both directions', async () => {
    const session = await open(1);
    const { y } = await session.runTrainStep({ x });
    expect(new Set(y.data)).toEqual(new Set([0, 4]));
    expect(y.data.filter((value) => value === 0).length / 4000).toBeCloseTo(0.25, 1);
    expect((await session.getGradients()).w.data).toEqual(y.data);
    expect((await session.runEvalStep({ x })).y.data).toEqual(x.data);
    expect(await session.predict({ x })).toEqual({ y: x });
  });

  test('repeats with the seed, and changes with the step', async () => {
    const [a, b, c] = [await open(1), await open(1), await open(2)];
    const first = await a.runTrainStep({ x });
    expect(await b.runTrainStep({ x })).toEqual(first);
    expect(await c.runTrainStep({ x })).not.toEqual(first);
    expect(await a.runTrainStep({ x })).not.toEqual(first);
  });
});

describe.each([
  ['fromModel', () => openMlp({ seed: 1 })],
  ['fromModel with clipping', () => openMlp({ optimizer: { type: 'sgd', learningRate: 0.3, clipNorm: 0.1 } })],
  ['create', () => openFixture('mlp')],
])('a proximal term in a session from %s', (_, open) => {
  test('is mu times the drift, added to each gradient, until it is ended', async () => {
    const [session, byHand] = [await open(), await open()];
    const anchors = await byHand.getParameters();
    await session.setProximalTerm(20);
    for (const [step, mu] of [20, 20, 20, 0].entries()) {
      if (mu === 0) await session.setProximalTerm(0);
      await session.step(batchFor('mlp', step));
      const { loss: _loss, ...gradients } = await gradientsOn(byHand, batchFor('mlp', step));
      const weights = await byHand.getParameters();
      for (const [name, { data }] of Object.entries(gradients))
        for (const i of data.keys()) data[i] += mu * (weights[name].data[i] - anchors[name].data[i]);
      await byHand.setGradients(gradients);
      await byHand.runOptimizerStep();
    }
    expectSameTensors(await session.getParameters(), await byHand.getParameters());
    await expectError(session.setProximalTerm(Number.NaN), 2, /proximal term's strength must be a finite number/);
  });
});

test('listParameters tells weights from running statistics', async () => {
  const session = await TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', frozen: ['shift'] });
  await session.step(batchFor('mlp', 0));
  const listed = Object.fromEntries((await session.listParameters()).map(({ name, ...rest }) => [name, rest]));
  expect(Object.keys(listed)).toEqual(Object.keys(await session.getParameters()));
  expect(listed.first).toEqual({
    type: 'float32',
    dims: [6, 8],
    trainable: true,
    reason: 'a layer reads it',
    statistic: false,
  });
  expect(listed.shift).toMatchObject({ trainable: false, statistic: false });
  expect(listed.mean).toMatchObject({ trainable: false, statistic: true });
});

test('batchNorm: frozen keeps the running statistics', async () => {
  const session = await TrainingSession.fromModel(fixture('cnn/model.onnx'), {
    loss: 'crossEntropy',
    batchNorm: 'frozen',
  });
  const statistics = () => session.getParameters(['1.running_mean', '5.running_var']);
  const before = await statistics();
  const feeds = batchFor('cnn', 0);
  const evalLoss = lossOf(await session.runEvalStep(feeds));
  expect(lossOf(await session.step(feeds))).toBeCloseTo(evalLoss, 6);
  expect(await statistics()).toEqual(before);
});

test('statistics that the exporter tied to a weight are apart from it', async () => {
  const model = onnxModel({
    inputs: { x: {} },
    outputs: { y: {} },
    initializers: { scale: floats([1, 1]), shift: floats([0, 0]) },
    nodes: [
      ['Identity', ['scale'], ['variance']],
      ['Identity', ['shift'], ['mean']],
      ['BatchNormalization', ['x', 'scale', 'shift', 'mean', 'variance'], ['y']],
    ],
  });
  const session = await TrainingSession.fromModel(model, { loss: 'mse', batchNorm: 'update' });
  await session.runTrainStep({ x: floats([0, 1, 4, 1], [2, 2]), target: floats([0, 0, 0, 0], [2, 2]) });
  expectClose(await allParameters(session), [1, 1, 0, 0, 1.7, 0.9, 0.2, 0.1], 1e-6);
});

test('more batch sizes than there are cached plans still give the same losses', async () => {
  const session = await openMlp({ loss: 'mse' });
  const lossAt = async (size) => {
    const random = seededRandom(size);
    return lossOf(
      await session.runTrainStep({ input: randomFloats(random, [size, 6]), target: randomFloats(random, [size, 3]) }),
    );
  };
  const first = await lossAt(1);
  for (let size = 2; size < 40; size++) await lossAt(size);
  expect(await lossAt(1)).toBe(first);
});

test('two heads have a weighted loss each', async () => {
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: ['batch', 1] } },
    outputs: { scores: {}, size: {} },
    initializers: { classes: floats([0, 0], [1, 2]), line: floats([3], [1, 1]) },
    nodes: [
      ['MatMul', ['x', 'classes'], ['scores']],
      ['MatMul', ['x', 'line'], ['size']],
    ],
  });
  const session = await TrainingSession.fromModel(model, {
    loss: [
      { type: 'crossEntropy', scale: 2 },
      { type: 'mse', output: 'size', scale: 0.5 },
    ],
  });
  const results = await gradientsOn(session, {
    x: floats([1], [1, 1]),
    labels: ints([1]),
    target: floats([1], [1, 1]),
  });
  expectSameTensors(results, {
    loss: floats([2 * Math.LN2 + 0.5 * 4], []),
    classes: floats([1, -1], [1, 2]),
    line: floats([2], [1, 1]),
  });
});

test('two sessions average their weights', async () => {
  const sessions = await Promise.all(
    [1, 2].map((seed) => TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', seed })),
  );
  for (const [index, session] of sessions.entries()) await session.step(batchFor('mlp', index));
  const [a, b] = await Promise.all(sessions.map((session) => session.getContiguousParameters(false)));
  expect(a.data).not.toEqual(b.data);
  for (const session of sessions)
    await session.loadParametersBuffer(
      a.data.map((value, index) => (value + b.data[index]) / 2),
      false,
    );
  expectSameTensors(...(await Promise.all(sessions.map((session) => session.predict(batchFor('mlp', 2))))), 0, 0);
});

test.each([
  ['weight', {}, 'target'],
  ['frozen tensor', { trainable: ['other'] }, 'other'],
])("a loss's target does not replace a %s of the same name", async (_, options, trained) => {
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: [2] } },
    outputs: { y: {} },
    initializers: { target: floats([2, 3]), other: floats([1, 2]) },
    nodes: [
      ['Mul', ['x', 'target'], ['product']],
      ['Add', ['product', 'other'], ['y']],
    ],
  });
  const session = await TrainingSession.fromModel(model, { loss: 'mse', ...options });
  expect(lossOf(await session.runTrainStep({ x: floats([1, 1]), target: floats([2, 2]) }))).toBe(5);
  expect([...(await session.getGradients())[trained].data]).toEqual([1, 3]);
});

test('the gradient of a singular determinant is its cofactors', async () => {
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: [] } },
    outputs: { y: {} },
    initializers: { w: floats([0, 1, 2, 0, 3, 5, 0, 4, 9], [3, 3]) },
    nodes: [
      ['Det', ['w'], ['determinant']],
      ['Mul', ['determinant', 'x'], ['y']],
    ],
  });
  const session = await TrainingSession.fromModel(model, { loss: 'output' });
  await session.runTrainStep({ x: floats([1], []) });
  expectClose((await session.getGradients()).w.data, [7, 0, 0, -1, 0, 0, -1, 0, 0], 1e-5);
});
