// Where a head goes, and which axes it takes for which. Each expected value is pooled here from the model's own.
import { InferenceSession, inspectModel, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import {
  expectClose,
  expectError,
  floats,
  ints,
  lossOf,
  onnxModel,
  randomFloats,
  seededRandom,
} from '../support/index.ts';
import { imageModel, textModel, tokens } from '../support/models.ts';

const random = seededRandom(12);
const weights = (...dims) => randomFloats(random, dims);
const modelOf = (row, nodes, initializers, more = {}) =>
  onnxModel({
    inputs: { x: { type: 'float32', dims: ['n', ...row] } },
    outputs: { y: {} },
    initializers,
    nodes,
    ...more,
  });
const open = (model, head, loss = 'crossEntropy') => TrainingSession.fromModel(model, { loss, head });

/** The mean for each row and feature. `placeOf` gives both for a position in the tensor. */
function meansOf({ data }, rows, features, placeOf) {
  const sums = new Float64Array(rows * features);
  for (const [index, value] of data.entries()) {
    const [row, feature] = placeOf(index);
    sums[row * features + feature] += (value * sums.length) / data.length;
  }
  return sums;
}

const at = (index, stride, size) => Math.floor(index / stride) % size;
const toChannelsFirst = ['Transpose', ['x'], ['t'], { perm: [0, 3, 1, 2] }];
const convolution = [toChannelsFirst, ['Conv', ['t', 'k'], ['c']]];
const kernel = { k: weights(4, 2, 1, 1) };
const dense = { k: weights(2, 4) };

// Three rows, with four features at each of four positions, so that no size tells the axes apart.
const LAYOUTS = {
  'channels last': [
    [2, 2, 2],
    [...convolution, ['Transpose', ['c'], ['y'], { perm: [0, 2, 3, 1] }]],
    kernel,
    (i) => [at(i, 16, 3), i % 4],
  ],
  'channels first, from a channels-last input': [
    [2, 2, 2],
    [...convolution, ['Relu', ['c'], ['y']]],
    kernel,
    (i) => [at(i, 16, 3), at(i, 4, 4)],
  ],
  'channels before flattened positions': [
    [2, 2, 2],
    [...convolution, ['Reshape', ['c', 'shape'], ['y']]],
    { ...kernel, shape: ints([0, 4, -1]) },
    (i) => [at(i, 16, 3), at(i, 4, 4)],
  ],
  'joined channels': [
    [2, 2, 2],
    [
      ...convolution,
      ['Neg', ['c'], ['d']],
      ['Concat', ['c', 'd'], ['both'], { axis: 1 }],
      ['Transpose', ['both'], ['y'], { perm: [0, 2, 3, 1] }],
    ],
    { k: weights(2, 2, 1, 1) },
    (i) => [at(i, 16, 3), i % 4],
  ],
  'time first': [
    [4, 2],
    [
      ['Transpose', ['x'], ['t'], { perm: [1, 0, 2] }],
      ['MatMul', ['t', 'k'], ['y']],
    ],
    dense,
    (i) => [at(i, 4, 3), i % 4],
  ],
  'tokens merged with the batch': [
    [4, 2],
    [
      ['Reshape', ['x', 'shape'], ['f']],
      ['MatMul', ['f', 'k'], ['y']],
    ],
    { ...dense, shape: ints([-1, 2]) },
    (i) => [at(i, 16, 3), i % 4],
  ],
  'the batch merged into time': [
    [4, 2],
    [
      ['Transpose', ['x'], ['t'], { perm: [1, 0, 2] }],
      ['Reshape', ['t', 'shape'], ['f']],
      ['MatMul', ['f', 'k'], ['y']],
    ],
    { ...dense, shape: ints([-1, 2]) },
    (i) => [at(i, 4, 3), i % 4],
  ],
};

test.each(Object.keys(LAYOUTS))('an embedding is pooled from %s', async (name) => {
  const [row, nodes, initializers, placeOf] = LAYOUTS[name];
  const model = modelOf(row, nodes, initializers);
  const x = weights(3, ...row);
  const expected = meansOf((await (await InferenceSession.create(model)).run({ x })).y, 3, 4, placeOf);
  const session = await TrainingSession.fromModel(model, { loss: 'mse', head: { from: 'y', pool: 'mean' } });
  const exported = await InferenceSession.create(await session.exportModel());
  for (const results of [await session.predict({ x }), await exported.run({ x })]) {
    expect(Object.keys(results)).toEqual(['embedding']);
    expect(results.embedding.dims).toEqual([3, 4]);
    expectClose(results.embedding.data, expected, 1e-6);
  }
});

test('an embedding can have unit length, and the model trains behind it', async () => {
  const head = { from: 'hidden', pool: 'mean' };
  const [plain, unit] = [
    await open(textModel(), head, 'mse'),
    await open(textModel(), { ...head, normalize: true }, 'mse'),
  ];
  const { data } = (await plain.predict(tokens)).embedding;
  const lengths = [0, 6].map((start) => Math.hypot(...data.subarray(start, start + 6)));
  expectClose(
    (await unit.predict(tokens)).embedding.data,
    data.map((value, index) => value / lengths[Math.floor(index / 6)]),
    1e-6,
  );
  expect(Object.keys(await unit.getGradients())).toEqual(['embed.weight', 'onnx::MatMul_12', 'up.bias']);
});

test.each(['time first', 'tokens merged with the batch', 'channels before flattened positions'])(
  'a head for each token of %s has its classes last',
  async (name) => {
    const [row, nodes, initializers] = LAYOUTS[name];
    const session = await open(modelOf(row, nodes, initializers), { from: 'y', outputs: 4 });
    const feeds = { x: weights(2, ...row), labels: ints([0, 1, 1, 3, 2, 2, 0, 1], [2, 4]) };
    const { logits } = await session.predict(feeds);
    expect(logits.dims).toEqual([2, 4, 4]);
    const losses = [...feeds.labels.data].map((label, token) => {
      const scores = logits.data.subarray(4 * token, 4 * token + 4);
      return Math.log(scores.reduce((sum, score) => sum + Math.exp(score), 0)) - scores[label];
    });
    expect(lossOf(await session.step(feeds))).toBeCloseTo(losses.reduce((sum, loss) => sum + loss) / 8, 5);
  },
);

describe('by default', () => {
  const widthOf = async (model, head) => (await (await open(model, head)).getParameters())['head.weight'].dims[1];
  const block = [
    ['MatMul', ['x', 'embed'], ['e']],
    ['MatMul', ['e', 'up'], ['wide']],
    ['MatMul', ['wide', 'down'], ['narrow']],
    ['Add', ['e', 'narrow'], ['y']],
  ];
  const blockWeights = { embed: weights(2, 4), up: weights(4, 9), down: weights(9, 4) };
  const convolutions = (...end) =>
    modelOf(
      [2, 3, 3],
      [['Conv', ['x', 'a'], ['h']], ['Conv', ['h', 'b'], ['c']], ['GlobalAveragePool', ['c'], ['p']], ...end],
      {
        a: weights(5, 2, 1, 1),
        b: weights(7, 5, 1, 1),
        twice: floats([1, 1, 2, 2]),
      },
    );

  test("it reads an encoder's output, and not the inside of its last block", async () =>
    expect(await widthOf(modelOf([3, 2], block, blockWeights), { outputs: 3, pool: 'mean' })).toBe(4));

  test('it replaces a classifier, be that a convolution', async () => {
    expect(await widthOf(imageModel(), { outputs: 2 })).toBe(5);
    expect(await widthOf(convolutions(['Softmax', ['p'], ['y'], { axis: 1 }]), { outputs: 2 })).toBe(5);
  });

  test('it follows convolutions that end in an activation', async () =>
    expect(await widthOf(convolutions(['Relu', ['p'], ['y']]), { outputs: 2 })).toBe(7));

  test('it lists the candidates where that cannot be told', () =>
    expectError(open(convolutions(['Flatten', ['p'], ['y']]), { outputs: 2 }), 2, /'head.from' one of 'y' .* 'h' /));

  test('it does not take the upsampling of class scores for an activation', () =>
    expectError(open(convolutions(['Resize', ['p', '', 'twice'], ['y']]), { outputs: 2 }), 2, /one of 'y' .* 'h' /));
});

describe('an option is never ignored', () => {
  test.each([
    [{ outputs: 2, pool: 'mean' }, /'head.pool' needs tokens, but 'flat' has one vector/],
    [{ from: 'maps', outputs: 2, pool: 'first' }, /'first' needs \[batch, tokens, features\]/],
    [{ from: 'maps', outputs: 2, featureAxis: 4 }, /'head.featureAxis' is 4, but 'maps' has 4 axes/],
    [{ from: 'maps', outputs: 2, featureAxis: 0 }, /Axis 0 of 'maps' holds the batch/],
  ])('%j', (head, message) => expectError(open(imageModel(), head), 2, message));

  test('features that were shuffled with positions must be named', async () => {
    const nodes = [
      ...convolution,
      ['Reshape', ['c', 'split'], ['s']],
      ['Transpose', ['s'], ['mixed'], { perm: [0, 3, 1, 4, 2] }],
      ['Reshape', ['mixed', 'joined'], ['y']],
    ];
    const tensors = { ...kernel, split: ints([0, 2, 2, 2, 2]), joined: ints([0, 4, 2, 2]) };
    const model = modelOf([2, 2, 2], nodes, tensors, { producer: 'tf2onnx' });
    await expectError(open(model, { from: 'y', outputs: 3 }), 2, /one of \[1, 2, 3\] in the option 'head.featureAxis'/);
    const file = await (await open(model, { from: 'y', outputs: 3, featureAxis: -1 })).exportModel();
    expect((await inspectModel(file)).linearLayers).toMatchObject([{ inputSize: 2, outputSize: 3 }]);
  });
});
