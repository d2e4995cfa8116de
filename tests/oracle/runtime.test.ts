// Forms of operators that onnxruntime-web lacks, against ONNX Runtime for Python.
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { expectClose } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

test.each(readCases('runtime_cases'))('$name', async ({ model, tensors, slope }) => {
  const expected = decodeTensors(tensors);
  const { y } = await (await InferenceSession.create(decodeBytes(model))).run({});
  expect([y.type, y.dims]).toEqual([expected.y.type, expected.y.dims]);
  expectClose(y.data, expected.y.data, 1e-5, 1e-4);
  if (slope === 0) return;

  const session = await TrainingSession.fromModel(decodeBytes(model), { loss: 'mse', trainable: ['x'] });
  await session.runTrainStep({ target: expected.target });
  const { data } = (await session.getGradients()).x;
  const along = data.reduce((sum, value, index) => sum + value * expected.direction.data[index], 0);
  expectClose([along], [slope], 1e-4, 1e-2);
});
