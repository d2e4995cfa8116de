// gradlet/nn against PyTorch, the onnx checker and stock ONNX Runtime.
import { TrainingSession } from 'gradlet';
import { buildModel, nn, Value } from 'gradlet/nn';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import { expectClose, expectSameTensors, trainedNames } from '../support/index.ts';
import { decodeTensors } from './cases.ts';
import { CASES, INITIAL, INPUTS } from './nn-cases.ts';
import { askPython, base64, encodeTensors, mapValues } from './python.ts';

const inputsOf = (expression) =>
  Object.fromEntries(Object.entries(INPUTS).filter(([name]) => new RegExp(`\\b${name}\\b(?!=)`).test(expression)));
const feedsOf = (expression) => mapValues(inputsOf(expression), ([, tensor]) => tensor);

let pytorch;
beforeAll(() => {
  const cases = Object.keys(CASES).map((expression) => [expression, encodeTensors(feedsOf(expression))]);
  pytorch = askPython('nn_cases', { cases, initial: Object.keys(INITIAL) });
});

const leavesOf = (result) => (result instanceof Value && !(0 in result) ? [result] : [...result].flatMap(leavesOf));

/** A parameter of zeros is added to each float input, to show its gradient. The loss mixes all the results. */
function modelOf(expression, mixtures) {
  const inputs = inputsOf(expression);
  const declared = mapValues(inputs, ([dims, { type }]) => ({ type, dims }));
  return buildModel(declared, (given) => {
    const probed = mapValues(given, (input, name) =>
      input.dtype === 'float32'
        ? input.add(nn.parameter(inputs[name][1].dims, 0, { name: `input.${name}` })).reshape(input.shape)
        : input,
    );
    const results = Object.fromEntries(leavesOf(CASES[expression](probed)).map((leaf, index) => [`y${index}`, leaf]));
    const terms = Object.entries(mixtures).map(([name, { dims, data }]) =>
      results[name].mul(nn.constant(dims, data)).sum(),
    );
    return { ...results, total: terms.reduce((sum, term) => sum.add(term), nn.parameter([], 0, { name: 'spare' })) };
  });
}

const withoutLayer = (name) => name.slice(name.indexOf('.') + 1);

function expectOutputs({ total, loss, ...actual }, expected) {
  expectSameTensors(actual, expected, 2e-5);
  expect(mapValues(actual, ({ type }) => type)).toEqual(mapValues(expected, ({ type }) => type));
}

async function runInStockRuntime(model, feeds) {
  const session = await loadStockRuntime().InferenceSession.create(model);
  onTestFinished(() => session.release());
  return session.run(Object.fromEntries(session.inputNames.map((name) => [name, feeds[name]])));
}

test.each(Object.keys(CASES))('%s', async (expression) => {
  const { weights, outputs, mixtures, gradients, evalOutputs } = mapValues(pytorch.cases[expression], decodeTensors);
  const [model, feeds] = [modelOf(expression, mixtures), feedsOf(expression)];
  const session = await TrainingSession.fromModel(model, {
    loss: { type: 'output', output: 'total' },
    outputs: Object.keys(outputs),
  });
  onTestFinished(() => session.release());
  const names = await trainedNames(session);
  const own = names.filter((name) => !/^input\.|spare/.test(name));
  expect(own.map(withoutLayer)).toEqual(Object.keys(weights));
  await session.setParameters(Object.fromEntries(own.map((name) => [name, weights[withoutLayer(name)]])));

  expectOutputs(await session.runTrainStep(feeds), outputs);
  const { spare, ...found } = await session.getGradients();
  expect(Object.keys(found).map(withoutLayer)).toEqual(expect.arrayContaining(Object.keys(gradients)));
  for (const [name, { data }] of Object.entries(found)) {
    expectClose(data, gradients[withoutLayer(name)]?.data ?? data.map(() => 0), 5e-5, 2e-4);
  }

  expectOutputs(await runInStockRuntime(await session.exportModel(), feeds), evalOutputs);
  expect(Object.keys(await runInStockRuntime(model, feeds))).toEqual([...Object.keys(outputs), 'total']);
});

test('the onnx checker passes every model, and agrees with the shapes that it declares', () => {
  const models = mapValues(CASES, (_, expression) =>
    base64(modelOf(expression, decodeTensors(pytorch.cases[expression].mixtures))),
  );
  models.dropout = base64(
    buildModel({ x: ['batch', 4] }, ({ x }) => ({ y: nn.dropout(x), noise: nn.randnLike(x), same: x })),
  );
  expect(askPython('check_models', models)).toEqual({});
});

/** The largest gap between the two samples' distribution functions. */
function kolmogorovSmirnov(a, b) {
  const steps = [...Array.from(a, (x) => [x, 1]), ...Array.from(b, (x) => [x, -1])].sort(([x], [y]) => x - y);
  let [gap, widest] = [0, 0];
  for (const [index, [x, step]] of steps.entries()) {
    gap += step;
    if (steps[index + 1]?.[0] !== x) widest = Math.max(widest, Math.abs(gap));
  }
  return widest / a.length;
}

test.each(Object.entries(INITIAL))(
  '%s starts with weights distributed as in PyTorch',
  async (expression, [make, x]) => {
    const model = buildModel({ x }, ({ x }) => ({ total: make()(x).sum() }), { seed: 1 });
    const session = await TrainingSession.fromModel(model, { loss: 'output' });
    onTestFinished(() => session.release());
    const ours = Object.entries(await session.getParameters()).filter(([name]) => !name.includes('running_'));
    const theirs = decodeTensors(pytorch.initial[expression]);
    expect(ours.map(([name, { dims }]) => [withoutLayer(name), dims])).toEqual(
      Object.entries(theirs).map(([name, { dims }]) => [name, dims]),
    );
    for (const [name, { data }] of ours) {
      // Two samples of one distribution are further apart than this once in a thousand times.
      const limit = new Set(data).size === 1 ? 0 : 1.95 * Math.sqrt(2 / data.length);
      expect(kolmogorovSmirnov(data, theirs[withoutLayer(name)].data), name).toBeLessThanOrEqual(limit);
    }
  },
);
