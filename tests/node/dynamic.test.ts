// Graphs whose shapes, branches or numbers change from run to run.
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { captureWarnings, expectClose, expectError, floats, gradientsOn, ints, onnxModel } from '../support/index.ts';

const vector = { type: 'float32', dims: ['size'] };
const compilations = (log) => log().match(/Compiled a plan for '(train|run)'/g).length;

test('a branch that depends on a weight is chosen anew at each step, and each is compiled once', async () => {
  const branch = (op) => ({ outputs: { z: {} }, nodes: [[op, ['product'], ['z']]] });
  const model = onnxModel({
    inputs: { x: vector },
    outputs: { y: vector },
    initializers: { weight: floats([1]), zero: floats([0], []) },
    nodes: [
      ['Mul', ['x', 'weight'], ['product']],
      ['Less', ['product', 'zero'], ['isNegative']],
      ['If', ['isNegative'], ['y'], { then_branch: branch('Neg'), else_branch: branch('Exp') }],
    ],
  });
  const log = captureWarnings();
  const session = await TrainingSession.fromModel(model, { loss: 'output' }, { logSeverityLevel: 1 });
  for (const [x, weight] of [
    [1, 1],
    [2, -1],
    [0.5, 3],
    [-3, 2],
    [-1, -0.5],
  ]) {
    await session.setParameters({ weight: floats([weight]) });
    const gradients = await gradientsOn(session, { x: floats([x]) });
    expectClose(gradients.weight.data, [x * weight < 0 ? -x : x * Math.exp(x * weight)], 1e-5);
  }
  expect(compilations(log)).toBe(2);
});

test('NonZero compiles once for each count, and says so if that never ends', async () => {
  const log = captureWarnings();
  const model = onnxModel({ inputs: { x: vector }, outputs: { y: {} }, nodes: [['NonZero', ['x'], ['y']]] });
  const session = await InferenceSession.create(model, { logSeverityLevel: 1 });
  const find = async (positions) => {
    const { y } = await session.run({
      x: floats(Array.from({ length: 20 }, (_, index) => (positions.includes(index) ? index + 1 : 0))),
    });
    expect([y.dims, Array.from(y.data, Number)]).toEqual([[1, positions.length], positions]);
  };
  for (const positions of [[0, 5], [], [3, 19], [7], [1, 2]]) await find(positions);
  expect(compilations(log)).toBe(3);
  expect(log()).not.toMatch(/anew/);
  for (let count = 3; count < 20; count++) await find([...Array(count).keys()]);
  expect(log()).toMatch(/compiled anew for every batch/);
});

test('a loop runs for as long as its data says, and one that never ends is an error', async () => {
  const body = {
    inputs: { round: {}, on: {}, state: {} },
    outputs: { again: {}, next: {} },
    nodes: [
      ['Sub', ['state', 'one'], ['next']],
      ['Less', ['one', 'next'], ['again']],
    ],
  };
  const session = await InferenceSession.create(
    onnxModel({
      inputs: { x: vector },
      outputs: { y: {} },
      initializers: { one: floats([1]) },
      nodes: [
        ['Less', ['one', 'x'], ['starts']],
        ['Loop', ['', 'starts', 'x'], ['y'], { body }],
      ],
    }),
  );
  for (const start of [0.5, 3.25, 3.5, 100.125, 100.75])
    expect((await session.run({ x: floats([start]) })).y.data[0]).toBe(start % 1);
  await expectError(session.run({ x: floats([1e9]) }), 2, /Loop .* has not ended after 4096 rounds/);
});

const COUNT = 20_000;
const filled = (value) => floats(new Float32Array(COUNT).fill(value));

test.each([
  ['RandomUniform', [], { shape: [COUNT], low: { float: 1 }, high: { float: 4 } }, 2.5, 0.75],
  ['RandomUniformLike', [filled(9)], {}, 0.5, 1 / 12],
  ['RandomNormal', [], { shape: [COUNT], mean: { float: -1 }, scale: 0.5 }, -1, 0.25],
  ['RandomNormalLike', [filled(9)], { dtype: 11 }, 0, 1],
  ['Bernoulli', [filled(0.2)], {}, 0.2, 0.16],
  ['Multinomial', [floats([0.5, 0, 0.25, 0.25].map(Math.log), [1, 4])], { sample_size: COUNT }, 1.25, 1.6875],
])(
  '%s has its mean and variance, changes with each run, and follows its seed',
  async (op, inputs, attributes, mean, variance) => {
    const open = (seed) =>
      InferenceSession.create(
        onnxModel({
          outputs: { y: {} },
          initializers: { ...inputs },
          nodes: [[op, Object.keys(inputs), ['y'], { ...attributes, seed: { float: seed } }]],
        }),
      );
    const draw = async (session) => Array.from((await session.run({})).y.data);
    const session = await open(1);
    const values = await draw(session);
    const average = (term) => values.reduce((sum, value) => sum + term(value), 0) / COUNT;
    expectClose([average((value) => value), average((value) => (value - mean) ** 2)], [mean, variance], 0.03);
    expect(await draw(session)).not.toEqual(values);
    expect(await draw(await open(1))).toEqual(values);
    expect(await draw(await open(2))).not.toEqual(values);
  },
);

test('each round of a loop draws its own numbers, in evaluation too', async () => {
  const body = {
    inputs: { round: {}, on: {} },
    outputs: { on: {}, noise: {} },
    nodes: [['RandomNormalLike', ['weight'], ['noise']]],
  };
  const model = onnxModel({
    outputs: { y: {} },
    initializers: { count: ints([3], []), weight: floats([1, 2]) },
    nodes: [
      ['Loop', ['count', ''], ['noises'], { body }],
      ['Mul', ['noises', 'weight'], ['y']],
    ],
  });
  const session = await TrainingSession.fromModel(model, { loss: 'mse', seed: 1 });
  expect(new Set([...(await session.predict({})).y.data, ...(await session.predict({})).y.data]).size).toBe(12);
});

test('no images, as when a detector finds no box, are resized to none', async () => {
  const model = onnxModel({
    inputs: { x: { type: 'float32' } },
    outputs: { y: {} },
    initializers: { scales: floats([1, 1, 2, 2]) },
    nodes: [['Resize', ['x', '', 'scales'], ['y'], { mode: 'linear' }]],
  });
  const { y } = await (await InferenceSession.create(model)).run({ x: floats([], [0, 1, 3, 4]) });
  expect(y.dims).toEqual([0, 1, 6, 8]);
});
