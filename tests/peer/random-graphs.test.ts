// GRADLET_GRAPHS=FIRST,COUNT runs other seeds than the first 400.
import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import { expectClose, floats, randomFloats, seededRandom } from '../support/index.ts';
import { randomGraph } from './random-graph.ts';

const [FIRST, COUNT] = (process.env.GRADLET_GRAPHS ?? '0,400').split(',').map(Number);
const GROUP_SIZE = 200;
const stock = loadStockRuntime();

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const largest = (tensors) =>
  Math.max(1, ...Object.values(tensors).map(({ data }) => data.reduce((most, v) => Math.max(most, Math.abs(v)), 0)));

function expectAlike(actual, expected, names, share) {
  const tolerance = share * largest(expected);
  for (const name of names) {
    expect(actual[name].dims).toEqual(expected[name].dims);
    expectClose(actual[name].data, expected[name].data, tolerance);
  }
}

async function trainOnce({ model, feeds, mixes, weights }, graphOptimizationLevel) {
  const options = { loss: 'output', trainable: weights, outputs: Object.keys(mixes), optimizer: { type: 'sgd' } };
  const session = await TrainingSession.fromModel(model, options, { graphOptimizationLevel });
  return { session, outputs: await session.runTrainStep(feeds), gradients: await session.getGradients() };
}

/** Along a random direction in each weight. Beside a kink, the slope may be anything between the two sides'. */
async function expectSlopes({ feeds, mixes, weights }, { session, outputs, gradients }) {
  const scoreOf = (values) =>
    Object.entries(mixes).reduce((sum, [name, mix]) => sum + dot(values[name].data, mix.data), 0);
  const count = Object.values(mixes).reduce((sum, { data }) => sum + data.length, 1);
  const rounding = 3e-7 * largest(outputs) * Math.sqrt(count);
  const [random, parameters, here] = [seededRandom(1), await session.getParameters(weights), scoreOf(outputs)];
  for (const [name, { data, dims }] of Object.entries(parameters)) {
    const direction = randomFloats(random, dims).data;
    const at = async (distance) => {
      await session.setParameters({
        [name]: floats(
          data.map((value, index) => value + distance * direction[index]),
          dims,
        ),
      });
      return scoreOf(await session.runEvalStep(feeds));
    };
    const [slope, norm] = [
      dot(gradients[name].data, direction),
      Math.sqrt(dot(gradients[name].data, gradients[name].data)),
    ];
    const misses = [];
    for (const step of [2e-3, 3e-4, 2e-2, 5e-5]) {
      const [ahead, behind] = [((await at(step)) - here) / step, (here - (await at(-step))) / step];
      const slack = 5e-3 * norm + rounding / step;
      if (slope >= Math.min(ahead, behind) - slack && slope <= Math.max(ahead, behind) + slack) break;
      misses.push(`${behind} to ${ahead}`);
      if (misses.length === 4) expect.fail(`the slope along ${name} is ${slope}, not ${misses.join(' or ')}`);
    }
    await session.setParameters({ [name]: parameters[name] });
  }
}

/** ONNX Runtime refuses some empty tensors. With a depth of 0, its MatMul leaves stale numbers and its Gemm drops beta. */
async function runInStock({ model, feeds, hasEmptyProduct }) {
  if (hasEmptyProduct) return undefined;
  const session = await stock.InferenceSession.create(model, {
    graphOptimizationLevel: 'disabled',
    logSeverityLevel: 4,
  }).catch(() => undefined);
  return session
    ?.run(feeds, { logSeverityLevel: 4 })
    .catch(() => undefined)
    .finally(() => session.release());
}

/** Tells whether ONNX Runtime could run it too. */
async function check(graph) {
  const names = Object.keys(graph.mixes);
  const [fused, plain] = [await trainOnce(graph, 'all'), await trainOnce(graph, 'disabled')];
  for (const name of names) expect(fused.outputs[name].dims).toEqual(graph.shapes[name]);
  expectAlike(fused.outputs, plain.outputs, names, 2e-5);
  expectAlike(fused.gradients, plain.gradients, graph.weights, 2e-4);
  const theirs = await runInStock(graph);
  if (theirs) expectAlike(fused.outputs, theirs, names, 5e-5);
  await expectSlopes(graph, fused);
  await Promise.all([fused.session.release(), plain.session.release()]);
  return theirs !== undefined;
}

const starts = Array.from({ length: Math.ceil(COUNT / GROUP_SIZE) }, (_, index) => FIRST + index * GROUP_SIZE);

test.each(starts)(
  'random graphs from seed %i agree with ONNX Runtime, finite differences and unfused plans',
  async (start) => {
    const failures = [];
    let compared = 0;
    for (let seed = start; seed < start + GROUP_SIZE; seed++) {
      const graph = randomGraph(seed);
      try {
        compared += Number(await check(graph));
      } catch (error) {
        failures.push(`seed ${seed} (${graph.nodes.map(([op]) => op).join(' ')}): ${error.message}`);
      }
    }
    expect(failures).toEqual([]);
    expect(compared).toBeGreaterThan(0.9 * GROUP_SIZE);
  },
);
