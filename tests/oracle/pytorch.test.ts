import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { expectClose, lossOf } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

function expectTensors(actual, encoded, absolute, relative) {
  const expected = decodeTensors(encoded);
  expect(Object.keys(actual).sort()).toEqual(Object.keys(expected).sort());
  for (const [name, tensor] of Object.entries(expected))
    expectClose(actual[name].data, tensor.data, absolute, relative);
}

test.each(readCases('pytorch_runs'))('$name follows PyTorch for ten steps', async (run) => {
  const session = await TrainingSession.fromModel(decodeBytes(run.model), run.options);
  const batches = run.batches.map(decodeTensors);
  const losses = [lossOf(await session.runTrainStep(batches[0]))];
  expectTensors(await session.getGradients(), run.firstGradients, 1e-6, 1e-4);
  await session.runOptimizerStep();
  await session.lazyResetGrad();
  for (const batch of batches.slice(1, -1)) losses.push(lossOf(await session.step(batch)));

  expectClose(losses, run.losses, 1e-5);
  expectTensors(await session.getParameters(), run.parameters, 2e-5, 0);
  expectClose([lossOf(await session.runEvalStep(batches.at(-1)))], [run.evalLoss], 1e-5);
});
