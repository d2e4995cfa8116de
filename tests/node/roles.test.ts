// What trains by default in files that record nothing, and the reasons given. The oracle suite has real exports.
import { inspectModel, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { floats, ints, onnxModel, randomFloats, seededRandom, trainedNames } from '../support/index.ts';

const random = seededRandom(14);
const weights = (...dims) => randomFloats(random, dims);
const table = (rows, columns, entry, dims = [rows, columns]) =>
  floats(
    Array.from({ length: rows * columns }, (_, i) => entry(Math.floor(i / columns), i % columns)),
    dims,
  );
const hann = (i, size) => Math.sin((Math.PI * i) / size) ** 2;
const position = (row, column, width) => Math.sin(row / 1e4 ** ((column & ~1) / width) + ((column % 2) * Math.PI) / 2);

/** `op` reads the tensor `t`, before the model's one layer or after it. */
function modelWith(op, t, isFirst, producer = 'converter') {
  const nodes = isFirst
    ? [
        [op, ['x', 't'], ['h']],
        ['MatMul', ['h', 'w'], ['y']],
      ]
    : [
        ['MatMul', ['x', 'w'], ['a']],
        [op.startsWith('Softmax') ? 'Softmax' : 'Relu', ['a'], ['h']],
        [op.replace('Softmax ', ''), ['h', 't'], ['y']],
      ];
  const initializers = { t, w: weights(4, 4) };
  return onnxModel({ producer, inputs: { x: { type: 'float32' } }, outputs: { y: {} }, initializers, nodes });
}

const describeT = async (model) => (await inspectModel(model)).parameters.find(({ name }) => name === 't');

test.each([
  ['a mean', 'Sub', weights(4), true, /normalises/],
  ['a deviation', 'Div', weights(1, 3, 1, 1), true, /normalises/],
  ['a folded scale', 'Mul', weights(4), true, /normalises/],
  ['a window', 'Mul', table(1, 32, (_, i) => hann(i, 32), [32]), true, /filter/],
  ['wavelets', 'Conv', table(2, 17, (k, i) => hann(i, 16) * Math.cos(1.3 ** k * (i - 8)), [2, 1, 17]), true, /filter/],
  ['a mel basis', 'MatMul', table(16, 4, (bin, band) => Math.max(0, 1 - Math.abs(bin - 3.3 * band) / 3)), true, /mel/],
  [
    'a large Fourier basis',
    'Conv',
    table(257, 512, (k, i) => hann(i, 512) * Math.cos((Math.PI * k * i) / 256), [257, 1, 512]),
    true,
    /Fourier/,
  ],
  ['a cosine transform', 'MatMul', table(8, 8, (i, k) => Math.cos((Math.PI * (i + 0.5) * k) / 8)), false, /Fourier/],
  ['a position table', 'Add', table(6, 8, (row, column) => position(row, column, 8)), false, /position/],
  [
    'a large one with padding',
    'Add',
    table(600, 128, (row, column) => (row === 1 ? 0 : position(row, column, 128))),
    false,
    /position/,
  ],
  ['indices', 'Mul', floats([0, 1, 2, 3]), false, /ramp/],
  ['the centres of cells', 'Add', table(2, 9, (axis, i) => (axis ? i % 3 : Math.floor(i / 3)) + 0.5), false, /grid/],
  ['the values of bins', 'Softmax MatMul', floats([-1, -0.25, 0.5, 1.25], [4, 1]), false, /ramp/],
])('%s stays fixed', async (_, op, t, isFirst, reason) => {
  const model = modelWith(op, t, isFirst);
  expect(await describeT(model)).toMatchObject({ trainable: false, reason: expect.stringMatching(reason) });
  const session = await TrainingSession.fromModel(model, { loss: 'mse' });
  expect(await session.listParameters()).toMatchObject([
    { name: 't', trainable: false, reason: expect.stringMatching(reason) },
    { name: 'w', trainable: true, reason: 'a layer reads it' },
  ]);
  expect(await trainedNames(await TrainingSession.fromModel(model, { loss: 'mse', trainable: ['t'] }))).toEqual(['t']);
});

test.each([
  ['a fresh scale of the inputs', 'Mul', floats([1, 1, 1, 1]), true],
  ['learned positions', 'Add', weights(6, 4), true],
  ['centres that the inputs are compared with', 'Sub', weights(6, 4), true],
  ['a scale after a layer', 'Mul', weights(4), false],
  ['an identity matrix', 'MatMul', table(8, 8, (row, column) => Number(row === column)), false],
  ['a pruned matrix', 'MatMul', table(8, 8, (row, column) => ((row + column) % 3 ? 0 : random() - 0.5)), false],
  [
    'a matrix that was filled with one wave',
    'MatMul',
    table(8, 8, (row, column) => Math.sin(1.7 * (8 * row + column))),
    false,
  ],
  ['depthwise filters that start as one number', 'Conv', table(4, 3, () => 0.3, [4, 1, 3]), false],
  [
    'depthwise filters that start as the identity',
    'Conv',
    table(4, 3, (_, i) => Number(i === 1) / 2, [4, 1, 3]),
    false,
  ],
  ['a matrix that was filled by counting', 'MatMul', table(8, 8, (row, column) => 8 * row + column), false],
])('%s trains', async (_, op, t, isFirst) => expect((await describeT(modelWith(op, t, isFirst))).trainable).toBe(true));

test('windowed waves that are not symmetric stay fixed, even in a model that has nothing else', async () => {
  const t = table(4, 32, (k, i) => hann(i, 31) * Math.cos(1.3 ** k * i + 1), [4, 1, 32]);
  const nodes = [['Conv', ['x', 't'], ['y']]];
  const model = onnxModel({ inputs: { x: { type: 'float32' } }, outputs: { y: {} }, initializers: { t }, nodes });
  expect(await describeT(model)).toMatchObject({ trainable: false, reason: expect.stringMatching(/filter/) });
});

test('listParameters says which option decided', async () => {
  const reasonsWith = async (options) => {
    const session = await TrainingSession.fromModel(modelWith('Mul', weights(4), false), { loss: 'mse', ...options });
    return (await session.listParameters()).map(({ reason }) => reason);
  };
  expect(await reasonsWith({ frozen: ['t'] })).toEqual(["the option 'frozen' names it", 'a layer reads it']);
  expect(await reasonsWith({ trainable: ['t'] })).toEqual([
    "the option 'trainable' names it",
    "the option 'trainable' does not name it",
  ]);
});

test('the zeros that a loop starts from stay fixed', async () => {
  const body = {
    inputs: { step: { type: 'int64' }, goes: { type: 'bool' }, state: { type: 'float32' } },
    nodes: [
      ['Identity', ['goes'], ['goesOn']],
      ['Add', ['state', 'h'], ['next']],
    ],
    outputs: { goesOn: {}, next: {} },
  };
  const model = onnxModel({
    producer: 'tf2onnx',
    inputs: { x: { type: 'float32' } },
    outputs: { y: {} },
    initializers: { t: floats([0, 0, 0, 0], [1, 4]), w: weights(4, 4), count: ints([3], []) },
    nodes: [
      ['MatMul', ['x', 'w'], ['h']],
      ['Loop', ['count', '', 't'], ['y'], { body }],
    ],
  });
  expect(await describeT(model)).toMatchObject({ trainable: false, reason: expect.stringMatching(/initial state/) });
});
