// ONNX Runtime's own operators, one at a time, against its training build.
import { InferenceSession } from 'gradlet';
import { expect, test } from 'vitest';
import { loadPeer } from '../../tools/peer.ts';
import {
  allParameters,
  expectClose,
  fixture,
  floats,
  ints,
  onnxModel,
  openFixture,
  readArtifacts,
  trainSteps,
} from '../support/index.ts';
import { everyCode, f, RUNTIME_CASES, x } from './runtime-operator-cases.ts';

test.each(RUNTIME_CASES.map(([op, inputs, types, attributes]) => [op, inputs, types, attributes ?? {}]))(
  '%s',
  async (op, inputs, types, attributes) => {
    const names = inputs.map((input, index) => (input ? `in${index}` : ''));
    const feeds = Object.fromEntries(inputs.map((input, index) => [names[index], input]).filter(([name]) => name));
    const outputs = Object.fromEntries(
      [...types].map((letter, index) => [`out${index}`, { type: { f: 'float32', l: 'int64', b: 'bool' }[letter] }]),
    );
    const model = onnxModel({ nodes: [[op, names, Object.keys(outputs), attributes]], inputs: feeds, outputs });
    const expected = await (await (await loadPeer()).InferenceSession.create(model)).run(feeds);
    const actual = await (await InferenceSession.create(model)).run(feeds);
    for (const name of Object.keys(outputs)) {
      expect(actual[name].dims).toEqual(expected[name].dims);
      expectClose(actual[name].data, expected[name].data, 1e-5, 1e-5);
    }
  },
);

// Its kernels for these are missing or fail, so each is checked as the adjoint of an operator that it can run:
// the sum of forward(x) * dy must equal the sum of x * backward(dy).
const tuples = ints([1, 2, 0, 1, 1, 2], [3, 2]);
const quantized = { K: 16, N: 2, block_size: 16, quant_type: 1 };
test.each([
  [['GatherND', ['x', 'tuples'], ['y']], ['ms.GatherNDGrad', ['shape', 'tuples', 'dy'], ['dx']], x(2, 3, 2), x(3, 2)],
  [
    ['ms.MatMulBnb4', ['x', 'codes', 'scales'], ['y'], quantized],
    ['ms.MatMulBnb4', ['dy', 'codes', 'scales'], ['dx'], { ...quantized, transB: 0 }],
    x(3, 16),
    x(3, 2),
  ],
  [['Mul', ['x', 'six'], ['y']], ['ms.ScaledSum', ['dy', 'dy'], ['dx'], { scale_0: f(2), scale_1: f(4) }], x(3), x(3)],
  [
    ['Mul', ['x', 'six'], ['y']],
    ['ms.BatchScale', ['dy'], ['other', 'dx'], { scale_0: f(2), scale_1: f(6) }],
    x(3),
    x(3),
  ],
])('the adjoint of %j', async (forward, backward, input, dy) => {
  const initializers = { tuples, shape: ints(input.dims), codes: everyCode, scales: floats([1, 2]), six: floats([6]) };
  const run = async (library, node, feeds, output) => {
    const model = onnxModel({ nodes: [node], inputs: feeds, outputs: { [output]: { type: 'float32' } }, initializers });
    return (await (await library.InferenceSession.create(model, { logSeverityLevel: 3 })).run(feeds))[output];
  };
  const dot = (a, b) => a.data.reduce((sum, value, index) => sum + value * b.data[index], 0);
  const y = await run(await loadPeer(), forward, { x: input }, 'y');
  const dx = await run({ InferenceSession }, backward, { dy }, 'dx');
  expect(dx.dims).toEqual(input.dims);
  expect(dot(input, dx)).toBeCloseTo(dot(y, dy), 4);
});

test("AdamW's mode 0, a scaled rate and an int64 flag train as they do there", async () => {
  const sequence = { type: 'float32', isSequence: true };
  const state = {
    params: sequence,
    gradients: sequence,
    first_order_moments: sequence,
    second_order_moments: sequence,
  };
  const optimizerWith = (type) =>
    onnxModel({
      inputs: { learning_rate: { type: 'float32', dims: [1] }, step: { type: 'int64', dims: [1] }, ...state },
      outputs: { updated: { type, dims: [1] } },
      initializers: { factor: floats([20]) },
      nodes: [
        ['Mul', ['learning_rate', 'factor'], ['rate']],
        ['ms.AdamWOptimizer', ['rate', 'step', ...Object.keys(state)], ['updated'], { weight_decay: 0.2 }],
      ],
    });
  const theirs = await (await loadPeer()).TrainingSession.create({
    ...readArtifacts(fixture('mlp')),
    optimizerModel: optimizerWith('bool'),
  });
  const ours = await openFixture('mlp', { optimizerModel: optimizerWith('int64') });
  expectClose(await trainSteps(ours, 'mlp'), await trainSteps(theirs, 'mlp'), 1e-5);
  expectClose(await allParameters(ours), await allParameters(theirs), 1e-5);
});
