// `fit` with several steps in flight.
import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import {
  dropoutModel,
  expectClose,
  expectError,
  floats,
  ints,
  onnxModel,
  randomFloats,
  randomIndices,
  seededRandom,
} from '../support/index.ts';
import { gpuPage } from './remote.ts';

const gpu = gpuPage();
const OPTIONS = { loss: 'crossEntropy', seed: 1, schedule: { type: 'linear', totalSteps: 100 } };
const random = seededRandom(4);
const batches = Array.from({ length: 14 }, () => ({
  input: randomFloats(random, [4, 6]),
  labels: randomIndices(random, [4], 3),
}));

/** The GPU's answers are held back, so that steps pile up as they do on a real one. */
function fitSlowly(session, data, options = {}, throwsAt = -1) {
  return gpu.inPage(
    async ({ sessions }, id, list, settings, badStep) => {
      const { mapAsync } = GPUBuffer.prototype;
      const seen = { mostInFlight: 0, reports: [] };
      let inFlight = 0;
      GPUBuffer.prototype.mapAsync = async function (...args) {
        seen.mostInFlight = Math.max(seen.mostInFlight, ++inFlight);
        await Promise.all([mapAsync.apply(this, args), new Promise((done) => setTimeout(done, 30))]);
        inFlight--;
      };
      function* stream() {
        for (const [index, batch] of list.entries()) {
          if (index === badStep) throw new Error('The data ran dry.');
          yield batch;
        }
      }
      const onLoss = ({ epoch, step, loss }) => seen.reports.push({ epoch, step, loss });
      const onStep = settings.watchesSteps ? () => undefined : undefined;
      await sessions[id]
        .fit(stream, { accumulate: settings.accumulate, epochs: settings.epochs, onLoss, onStep })
        .catch(({ message }) => {
          seen.message = message;
        });
      GPUBuffer.prototype.mapAsync = mapAsync;
      return seen;
    },
    session.id,
    data,
    options,
    throwsAt,
  );
}

test("steps overlap, and onLoss gets the CPU's losses in order", async () => {
  const expected = [];
  const onCpu = await TrainingSession.fromModel(dropoutModel(), OPTIONS);
  await onCpu.fit(() => batches, { epochs: 2, onStep: (report) => expected.push(report) });
  const { mostInFlight, reports } = await fitSlowly(await gpu.fromModel(dropoutModel(), OPTIONS), batches, {
    epochs: 2,
  });
  expect(mostInFlight).toBeGreaterThan(1);
  expect(reports.map(({ epoch, step }) => [epoch, step])).toEqual(expected.map(({ epoch, step }) => [epoch, step]));
  expectClose(
    reports.map(({ loss }) => loss),
    expected.map(({ loss }) => loss),
    1e-4,
  );
});

test('onStep sees the session after its own step, so nothing overlaps', async () => {
  const session = await gpu.fromModel(dropoutModel(), OPTIONS);
  expect(await fitSlowly(session, batches.slice(0, 4), { watchesSteps: true })).toMatchObject({ mostInFlight: 1 });
});

const BAD = {
  label: { ...batches[0], labels: ints([0, 1, 7, 2]) },
  number: { ...batches[0], input: floats(batches[0].input.data.with(9, Number.NaN), [4, 6]) },
};

test.each([
  ['label', 5, 1],
  ['number', 5, 1],
  ['number', 13, 1],
  ['label', 7, 2],
  ['number', 6, 2],
])('a bad %s in batch %i, with %i in a step, leaves what the steps before it made', async (kind, index, accumulate) => {
  const data = batches.with(index, BAD[kind]);
  const [failing, stopped] = [
    await gpu.fromModel(dropoutModel(), OPTIONS),
    await gpu.fromModel(dropoutModel(), OPTIONS),
  ];
  const onCpu = await TrainingSession.fromModel(dropoutModel(), OPTIONS);
  const { message, reports } = await fitSlowly(failing, data, { accumulate });
  await expectError(
    onCpu.fit(() => data, { accumulate }),
    kind === 'label' ? 2 : 1,
    message,
  );
  const good = Math.floor(index / accumulate);
  expect(reports).toHaveLength(good);
  await fitSlowly(stopped, data.slice(0, good * accumulate), { accumulate });
  for (let step = 0; step < 2; step++) {
    expect(await failing.saveCheckpoint()).toEqual(await stopped.saveCheckpoint());
    for (const session of [failing, stopped]) await session.step(batches[step]);
  }
});

test('a step that fails in flight is reported before a later error in the data', async () => {
  const session = await gpu.fromModel(dropoutModel(), OPTIONS);
  const { message } = await fitSlowly(session, batches.with(4, BAD.label), {}, 5);
  expect(message).toMatch(/holds 7 in row 2 of batch 4/);
  expect(await fitSlowly(session, batches, {}, 5)).toMatchObject({
    message: 'The data ran dry.',
    reports: { length: 5 },
  });
});

test('the update takes as few dispatches for forty parameters as for two', async () => {
  const counts = [];
  for (const length of [2, 40]) {
    const names = Array.from({ length }, (_, index) => `w${index}`);
    const x = { type: 'float32', dims: [1] };
    const model = onnxModel({
      inputs: { x },
      outputs: { y: x },
      initializers: Object.fromEntries(names.map((name, index) => [name, randomFloats(random, [2 + 7 * index])])),
      nodes: [
        ['Concat', names, ['all'], { axis: 0 }],
        ['ReduceMean', ['all'], ['mean']],
        ['Mul', ['x', 'mean'], ['y']],
      ],
    });
    const session = await gpu.fromModel(model, { loss: 'mse' });
    await session.runTrainStep({ x: floats([1]), target: floats([2]) });
    counts.push((await gpu.traffic(() => session.runOptimizerStep())).dispatches);
  }
  expect(counts[1]).toBe(counts[0]);
});
