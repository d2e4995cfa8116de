import { TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { expectClose, expectError, ints, lossOf } from '../support/index.ts';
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

describe.each(readCases('pytorch_tables'))('a table with $name', (run) => {
  const open = () => TrainingSession.fromModel(decodeBytes(run.model), run.options);
  const batches = run.batches.map(decodeTensors);

  async function expectPytorchs(session) {
    expectTensors(await session.getParameters(), run.parameters, 2e-5, 0);
    expectTensors(await session.getGradients(), run.lastGradients, 1e-6, 1e-4);
  }

  test('follows PyTorch, and a small batch touches only its rows', async () => {
    const session = await open();
    for (const batch of batches.slice(0, -1)) await session.step(batch);
    await session.startProfiling();
    await session.step(batches.at(-1));
    const kernels = (await session.endProfiling()).map(({ kernel }) => kernel).join();
    expect(kernels).toMatch(/top k/);
    expect(kernels).not.toMatch(/3600/);
    await expectPytorchs(session);
  });

  test('does so too when its gradients are read in between', async () => {
    const session = await open();
    for (const batch of batches) {
      await session.lazyResetGrad();
      await session.runTrainStep(batch);
      await session.getGradients();
      await session.runOptimizerStep();
    }
    await expectPytorchs(session);
  });

  test('adds a second batch to the rows of the first', async () => {
    const [once, twice] = [await open(), await open()];
    for (const session of [once, twice, twice]) await session.runTrainStep(batches[0]);
    const [single, double] = [await once.getGradients(), await twice.getGradients()];
    expectClose(
      double['table.weight'].data,
      single['table.weight'].data.map((value) => 2 * value),
      1e-7,
    );
  });

  test('resumes from a checkpoint, and a failed step in between changes nothing', async () => {
    const first = await open();
    for (const batch of batches.slice(0, 3)) await first.step(batch);
    const session = await open();
    await session.step(batches[5]);
    await session.loadCheckpoint(await first.saveCheckpoint());
    await expect(session.step({ ...batches[5], labels: ints([9]) })).rejects.toThrow(/9/);
    for (const batch of batches.slice(3)) await session.step(batch);
    await expectPytorchs(session);
  });
});

test("'sparse' is refused for a model with no table", async () => {
  const [{ model }] = readCases('pytorch_runs');
  const options = { loss: 'crossEntropy', optimizer: { sparse: true } };
  await expectError(
    TrainingSession.fromModel(decodeBytes(model), options),
    2,
    /'optimizer.sparse' needs a trained table/,
  );
});
