import { TrainingSession } from 'gradlet';
import { buildModel } from 'gradlet/nn';
import { expect, test } from 'vitest';
import {
  expectClose,
  expectError,
  expectSameTensors,
  floats,
  lossOf,
  onnxModel,
  randomFloats,
  seededRandom,
} from '../support/index.ts';

const random = seededRandom(3);
const rows = (width) => ({ type: 'float32', dims: ['batch', width] });
const [first, second] = [randomFloats(random, [3, 4]), randomFloats(random, [4, 2])];
const [x, target] = [randomFloats(random, [5, 3]), randomFloats(random, [5, 2])];
const encoding = [
  ['MatMul', ['x', 'first'], ['product']],
  ['Tanh', ['product'], ['hidden']],
];
const decoding = [['MatMul', ['hidden', 'second'], ['y']]];
const model = (inputs, outputs, initializers, nodes) => onnxModel({ inputs, outputs, initializers, nodes });
const whole = model({ x: rows(3) }, { y: rows(2) }, { first, second }, [...encoding, ...decoding]);
const open = (file, options) =>
  TrainingSession.fromModel(file, { loss: 'mse', optimizer: { type: 'sgd', learningRate: 0.3 }, ...options });

test("an input's gradient is the slope of the loss", async () => {
  const session = await open(whole, { inputGradients: ['x'] });
  const gradient = (await session.runTrainStep({ x, target }))['x.grad'];
  const lossAt = async (index, change) => {
    const moved = x.data.map((value, at) => (at === index ? value + change : value));
    return lossOf(await session.runEvalStep({ x: floats(moved, x.dims), target }));
  };
  const slopes = [];
  for (const index of x.data.keys()) slopes.push(((await lossAt(index, 0.01)) - (await lossAt(index, -0.01))) / 0.02);
  expect(gradient.dims).toEqual(x.dims);
  expectClose(gradient.data, slopes, 1e-4);
});

test("an encoder's session trains behind a decoder's, as one model would", async () => {
  const behind = buildModel({ hidden: ['batch', 4], gradient: ['batch', 4] }, ({ hidden, gradient }) => ({
    loss: hidden.mul(gradient).sum(),
  }));
  const encoder = await open(model({ x: rows(3) }, { hidden: rows(4) }, { first }, encoding), {
    loss: { type: 'model', model: behind },
  });
  const decoder = await open(model({ hidden: rows(4) }, { y: rows(2) }, { second }, decoding), {
    inputGradients: ['hidden'],
  });
  const joined = await open(whole);
  for (let step = 0; step < 3; step++) {
    const { hidden } = await encoder.predict({ x });
    await encoder.step({ x, gradient: (await decoder.step({ hidden, target }))['hidden.grad'] });
    await joined.step({ x, target });
  }
  const parts = { ...(await encoder.getParameters()), ...(await decoder.getParameters()) };
  expectSameTensors(parts, await joined.getParameters());
});

test('only a float input has a gradient', () =>
  expectError(open(whole, { inputGradients: ['hidden'] }), 2, /'hidden', which is not a floating-point input.*'x'/));
