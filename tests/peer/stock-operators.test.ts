// Results against the current stock ONNX Runtime, and gradients against finite differences in it.
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import { expectClose, floats, onnxModel, randomFloats, seededRandom } from '../support/index.ts';
import { OPERATOR_CASES } from './operator-cases.ts';

const stock = loadStockRuntime();
const STEP = 4e-3;
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

/** The slope of `loss` along a random direction in one input, and that direction. */
async function measureSlope(loss, feeds, name, random) {
  const { data, dims } = feeds[name];
  const direction = randomFloats(random, dims, -1, 1).data;
  const at = (distance) =>
    loss({
      ...feeds,
      [name]: floats(
        data.map((value, index) => value + distance * direction[index]),
        dims,
      ),
    });
  return { direction, slope: ((await at(STEP)) - (await at(-STEP))) / (2 * STEP) };
}

test.each(OPERATOR_CASES.map((each) => [...each, undefined, undefined].slice(0, 4)))(
  '%s, case %#',
  async (op, inputs, attributes = {}, more = {}) => {
    const names = inputs.map((input, index) => (input ? `in${index}` : ''));
    const given = inputs.map((input, index) => [names[index], input]).filter(([name]) => name);
    const isVariable = ([, input]) => input.type === 'float32' && !input.isFixed;
    const feeds = Object.fromEntries(given.filter(isVariable));
    const initializers = Object.fromEntries(given.filter((entry) => !isVariable(entry)));
    const outputNames = Array.from({ length: more.outputs ?? 1 }, (_, index) => `out${index}`);
    const outputs = Object.fromEntries(outputNames.map((name) => [name, {}]));
    const graph = { nodes: more.nodes ?? [[op, names, outputNames, attributes]], opset: more.opset, outputs };

    const model = onnxModel({ ...graph, inputs: feeds, initializers });
    const theirs = await stock.InferenceSession.create(model);
    const expected = await theirs.run(feeds);
    const actual = await (await InferenceSession.create(model)).run(feeds);
    for (const name of outputNames) {
      expect([actual[name].type, actual[name].dims]).toEqual([expected[name].type, expected[name].dims]);
      expectClose(actual[name].data, expected[name].data, 2e-5, expected[name].type === 'float32' ? 1e-4 : 0);
    }
    if (more.isSteep || Object.keys(feeds).length === 0) return;

    // The gradient of the mean squared error from a target that lies (size / 2) * mix below the result is `mix`.
    const random = seededRandom(1);
    const mixed = outputNames.filter((name) => expected[name].type === 'float32');
    const mixes = Object.fromEntries(
      mixed.map((name) => [name, randomFloats(random, expected[name].dims, -1, 1).data]),
    );
    const targets = mixed.map((name) => {
      const { data, dims } = actual[name];
      return [
        `${name}.target`,
        floats(
          data.map((value, index) => value - (mixes[name][index] * data.length) / 2),
          dims,
        ),
      ];
    });
    const session = await TrainingSession.fromModel(onnxModel({ ...graph, initializers: Object.fromEntries(given) }), {
      loss: mixed.map((output) => ({ type: 'mse', output, target: `${output}.target` })),
      trainable: Object.keys(feeds),
    });
    await session.runTrainStep(Object.fromEntries(targets));
    const loss = async (moved) => {
      const results = await theirs.run(moved);
      return mixed.reduce((sum, name) => sum + dot(results[name].data, mixes[name]), 0);
    };
    for (const [name, gradient] of Object.entries(await session.getGradients())) {
      const { direction, slope } = await measureSlope(loss, feeds, name, random);
      expect(Math.abs(dot(gradient.data, direction) - slope), `the gradient of ${name}`).toBeLessThan(
        2e-3 + 1e-2 * Math.abs(slope),
      );
    }
  },
);
