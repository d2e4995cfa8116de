// Models that were exported at one batch size. The expected values come from running the unchanged model on each batch
// of its own size.
import { InferenceSession, inspectModel, Tensor, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import {
  expectClose,
  expectError,
  floats,
  gradientsOn,
  ints,
  lossOf,
  onnxModel,
  randomFloats,
  seededRandom,
} from '../support/index.ts';

const random = seededRandom(11);
const weights = (...dims) => randomFloats(random, dims);
const ROWS = 6;

/** Each gives, for a batch size, the sizes of a row, the nodes from `x` to `h` of [batch, 4], and their tensors. */
const FREED = {
  'a flattened convolution': (n) => [
    [1, 4, 4],
    [
      ['Conv', ['x', 'k'], ['c']],
      ['Reshape', ['c', 'shape'], ['h']],
    ],
    { k: weights(1, 1, 3, 3), shape: ints([n, -1]) },
  ],
  'attention with its heads in the batch axis, time first': (n) => [
    [3, 4],
    [
      ['Transpose', ['x'], ['t'], { perm: [1, 0, 2] }],
      ['Reshape', ['t', 'flat'], ['f']],
      ['MatMul', ['f', 'k'], ['p']],
      ['Reshape', ['p', 'split'], ['s']],
      ['Transpose', ['s'], ['q'], { perm: [1, 0, 2] }],
      ['Transpose', ['s'], ['keys'], { perm: [1, 2, 0] }],
      ['MatMul', ['q', 'keys'], ['scores']],
      ['Softmax', ['scores'], ['shares']],
      ['MatMul', ['shares', 'q'], ['mixed']],
      ['ReduceMean', ['mixed'], ['mean'], { axes: [1] }],
      ['Reshape', ['mean', 'joined'], ['h']],
    ],
    { k: weights(4, 4), flat: ints([3 * n, 4]), split: ints([3, 2 * n, 2]), joined: ints([n, 4]) },
  ],
  'a class token': (n) => [
    [3, 4],
    [
      ['Expand', ['token', 'shape'], ['tokens']],
      ['Concat', ['tokens', 'x'], ['all'], { axis: 1 }],
      ['ReduceMax', ['all'], ['h'], { axes: [1], keepdims: 0 }],
    ],
    { token: weights(1, 1, 4), shape: ints([n, 1, 4]) },
  ],
  'a first state of zeros': (n) => [
    [3, 2],
    [
      ['Transpose', ['x'], ['t'], { perm: [1, 0, 2] }],
      ['Constant', [], ['zeros'], { value: floats(new Float32Array(4 * n), [1, n, 4]) }],
      ['GRU', ['t', 'W', 'R', '', '', 'zeros'], ['', 'last'], { hidden_size: 4 }],
      ['Squeeze', ['last', 'axis'], ['h']],
    ],
    { W: weights(1, 12, 2), R: weights(1, 12, 4), axis: ints([0]) },
  ],
  'a resize to given sizes': (n) => [
    [1, 3, 3],
    [
      ['Resize', ['x', '', '', 'sizes'], ['r'], { mode: 'linear' }],
      ['Flatten', ['r'], ['h']],
    ],
    { sizes: ints([n, 1, 2, 2]) },
  ],
};

/** With more than one row these would mix rows, or fail. */
const IN_TURN = {
  'a softmax over the whole batch': () => [
    [4],
    [
      ['Softmax', ['x'], ['s'], { axis: 0 }],
      ['Add', ['x', 's'], ['h']],
    ],
  ],
  'a maximum of everything': () => [
    [4],
    [
      ['ReduceMax', ['x'], ['top']],
      ['Sub', ['x', 'top'], ['h']],
    ],
  ],
  'a running sum along the batch': () => [[4], [['CumSum', ['x', 'axis'], ['h']]], { axis: ints([0], []) }],
  'the first row alone': () => [
    [4],
    [
      ['Gather', ['x', 'first'], ['row']],
      ['Unsqueeze', ['row', 'axis'], ['h']],
    ],
    { first: ints([0], []), axis: ints([0]) },
  ],
  'a branch on the data': () => [
    [4],
    [
      ['ReduceMean', ['x'], ['mean'], { axes: [1] }],
      ['Greater', ['mean', 'zero'], ['isHigh']],
      [
        'If',
        ['isHigh'],
        ['h'],
        {
          then_branch: { outputs: { a: {} }, nodes: [['Neg', ['x'], ['a']]] },
          else_branch: { outputs: { b: {} }, nodes: [['Exp', ['x'], ['b']]] },
        },
      ],
    ],
    { zero: floats([0], []) },
  ],
};

function build([row, nodes, initializers], size, declared = size) {
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: [declared, ...row] } },
    outputs: { y: { type: 'float32', dims: [declared, 3] } },
    initializers: { ...initializers, 'fc.weight': weights(4, 3) },
    nodes: [...nodes, ['MatMul', ['h', 'fc.weight'], ['y']]],
  });
  const feeds = { x: weights(ROWS, ...row), target: weights(ROWS, 3) };
  const partOf = ({ data, dims }, start) =>
    new Tensor(
      'float32',
      data.slice((start * data.length) / ROWS, ((start + size) * data.length) / ROWS),
      dims.with(0, size),
    );
  const parts = Array.from({ length: ROWS / size }, (_, i) => ({
    x: partOf(feeds.x, i * size),
    target: partOf(feeds.target, i * size),
  }));
  return { model, feeds, parts };
}

async function expectAsItsParts({ model, feeds, parts }) {
  const session = await TrainingSession.fromModel(model, { loss: 'mse' });
  const fixed = await TrainingSession.fromModel(model, { loss: 'mse', keepBatchSize: true });
  const outputs = [];
  for (const part of parts) {
    await fixed.runTrainStep(part);
    outputs.push(...(await fixed.predict(part)).y.data);
  }
  const { loss: _, ...gradients } = await gradientsOn(session, feeds);
  const sums = await fixed.getGradients();
  expect(Object.keys(gradients)).toEqual(Object.keys(sums));
  for (const [name, { data }] of Object.entries(sums)) {
    expectClose(
      gradients[name].data,
      data.map((sum) => sum / parts.length),
      1e-5,
    );
  }
  expectClose((await session.predict(feeds)).y.data, outputs, 1e-5);
  return { session, fixed, outputs };
}

const batchAxesOf = async (session) => {
  const { inputs, outputs } = await inspectModel(await session.exportModel());
  return [inputs[0].dims[0], outputs[0].dims[0]];
};

describe.each([1, 2, 3])('a batch size of %i', (size) => {
  test.each(Object.keys(FREED))('is freed through %s, in the export too', async (name) => {
    const made = build(FREED[name](size), size);
    const { session, fixed, outputs } = await expectAsItsParts(made);
    expect([await batchAxesOf(session), await batchAxesOf(fixed)]).toEqual([
      ['batch', 'batch'],
      [size, size],
    ]);
    const exported = await InferenceSession.create(await session.exportModel());
    expectClose((await exported.run({ x: made.feeds.x })).y.data, outputs, 1e-5);
  });
});

test.each(Object.keys(IN_TURN))('single rows run in turn through %s', async (name) => {
  const { session } = await expectAsItsParts(build(IN_TURN[name](), 1));
  expect(await batchAxesOf(session)).toEqual([1, 1]);
});

test.each(Object.keys(IN_TURN).slice(0, 3))('a larger batch stays fixed through %s', async (name) => {
  const { model, feeds } = build(IN_TURN[name](), 2);
  const session = await TrainingSession.fromModel(model, { loss: 'mse' });
  await expectError(session.step(feeds), 2, /'x' must have shape \[2, 4\].* free batch axis/);
});

test('a batch of one that was traced into a Reshape is freed, though the input declares any', () =>
  expectAsItsParts(build(FREED['a flattened convolution'](1), 1, 'n')));

test.each([
  [1, undefined, 1],
  [2, undefined, 3],
  [2, 4, 2],
])('fit on a model of %i rows, with a batchSize of %s, takes %i steps', async (size, batchSize, steps) => {
  const { model, feeds } = build(FREED['a class token'](size), size);
  const session = await TrainingSession.fromModel(model, { loss: 'mse' });
  let count = 0;
  await session.fit(feeds, { batchSize, onStep: () => void count++ });
  expect(count).toBe(steps);
});

test('rows that run in turn have dropout masks of their own, and a loss of their own is averaged', async () => {
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: [1, 64] } },
    outputs: { own: { type: 'float32', dims: [] } },
    initializers: { w: weights(64), ratio: floats([0.5], []), on: new Tensor('bool', [1], []) },
    nodes: [
      ['Mul', ['x', 'w'], ['p']],
      ['Dropout', ['p', 'ratio', 'on'], ['kept']],
      ['ReduceMax', ['kept'], ['own'], { keepdims: 0 }],
    ],
  });
  const session = await TrainingSession.fromModel(model, { loss: 'output', outputs: ['kept'] });
  const results = await session.runTrainStep({ x: floats(new Float32Array(128).fill(1), [2, 64]) });
  const rows = [results.kept.data.subarray(0, 64), results.kept.data.subarray(64)];
  expect(rows[0]).not.toEqual(rows[1]);
  expect(lossOf(results)).toBeCloseTo((Math.max(...rows[0]) + Math.max(...rows[1])) / 2, 5);
});
