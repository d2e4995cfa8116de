// Weights that are large beside the batch, whose gradients the engine may call finite without reading them.
import { TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { expectError, floats, ints, onnxModel } from '../support/index.ts';

const WIDTH = 67;
const filled = (dims, value) => floats(new Float32Array(dims.reduce((a, b) => a * b)).fill(value), dims);
const rowEndingIn = (value) => floats(new Float32Array(WIDTH).fill(1).with(-1, value), [1, WIDTH]);
const row = { type: 'float32', dims: ['batch', WIDTH] };

// The weights are 0, so the target alone sets the gradient that comes back to the layer.
const LAYERS = {
  MatMul: { node: ['MatMul', ['x', 'weight'], ['y']], x: rowEndingIn(1) },
  'transposed Gemm': { node: ['Gemm', ['x', 'weight'], ['y'], { transB: 1 }], x: rowEndingIn(1) },
  Gather: { node: ['Gather', ['weight', 'x'], ['y']], x: ints([WIDTH - 1]), input: { type: 'int64', dims: ['batch'] } },
};

function open({ node, input = row }) {
  const initializers = { weight: filled([WIDTH, WIDTH], 0) };
  const model = onnxModel({ nodes: [node], initializers, inputs: { x: input }, outputs: { y: row } });
  return TrainingSession.fromModel(model, { loss: 'mse', optimizer: { type: 'sgd', learningRate: 0.1 } });
}

async function expectRefusal(session) {
  const before = await session.getParameters();
  await expectError(session.runOptimizerStep(), 1, /gradient of 'weight' must be finite/);
  expect(await session.getParameters()).toEqual(before);
}

describe.each(Object.keys(LAYERS))('%s', (name) => {
  const layer = LAYERS[name];
  const batch = (target) => ({ x: layer.x, target: rowEndingIn(target) });

  test.each([Number.NaN, Number.NEGATIVE_INFINITY])('a target of %d is found after a good step', async (target) => {
    const session = await open(layer);
    await session.step(batch(1));
    await session.runTrainStep(batch(target));
    await expectRefusal(session);
  });

  test.each([
    [Number.NaN, 1],
    [1, Number.NaN],
  ])('targets of %d and then %d are found in their sum', async (first, second) => {
    const session = await open(layer);
    await session.runTrainStep(batch(first));
    await session.runTrainStep(batch(second));
    await expectRefusal(session);
  });

  test('a NaN that is set after a good train step is found', async () => {
    const session = await open(layer);
    await session.runTrainStep(batch(1));
    await session.setGradients({ weight: filled([WIDTH, WIDTH], Number.NaN) });
    await expectRefusal(session);
  });

  test('a huge gradient that is finite is applied', async () => {
    const session = await open(layer);
    await session.step(batch(1e30));
    const { weight } = await session.getParameters();
    expect(weight.data.at(-1) / 1e30).toBeCloseTo((0.1 * 2) / WIDTH, 6);
  });
});

test.each([
  [Number.NaN, 1],
  [1e25, 1e25],
  [3e38, 1e3],
  [1e3, 1e38],
])('an input of %d times a target of %d is found', async (x, target) => {
  const session = await open(LAYERS.MatMul);
  await session.runTrainStep({ x: rowEndingIn(x), target: rowEndingIn(target) });
  await expectRefusal(session);
});
