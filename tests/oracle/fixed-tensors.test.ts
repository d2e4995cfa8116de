import { inspectModel, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { expectClose, lossOf, trainedNames } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

test.each(readCases('fixed_tensors'))('$name trains what PyTorch trains, on batches of any size', async (run) => {
  const session = await TrainingSession.fromModel(decodeBytes(run.model), run.options);
  expect(await session.getParametersSize()).toBe(run.parameterCount);
  const losses = [];
  while (losses.length < run.losses.length) losses.push(lossOf(await session.step(decodeTensors(run.feeds))));
  expectClose(losses, run.losses, 1e-5, 1e-4);

  const file = await session.exportModel();
  expect((await inspectModel(file)).inputs[0].dims).toEqual(['batch', 96]);
  expect(await trainedNames(await TrainingSession.fromModel(file, run.options))).toEqual(await trainedNames(session));
});
