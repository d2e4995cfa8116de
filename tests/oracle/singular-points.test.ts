import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { floats, onnxModel } from '../support/index.ts';
import { testSingularPoints } from './singular-points.ts';

testSingularPoints((model, options) => TrainingSession.fromModel(model, options));

test('the root of a plain zero has an infinite slope, as in PyTorch', async () => {
  const model = onnxModel({ nodes: [['Sqrt', ['w'], ['y']]], initializers: { w: floats([0, 4]) }, outputs: { y: {} } });
  const session = await TrainingSession.fromModel(model, { loss: 'mse', trainable: ['w'] });
  await session.runTrainStep({ target: floats([-1, 1]) });
  expect([...(await session.getGradients()).w.data]).toEqual([Number.POSITIVE_INFINITY, 0.25]);
});
