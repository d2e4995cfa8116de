// Nodes in this process, and the small models that they train.
import { TrainingSession } from 'gradlet';
import { joinFederation } from 'gradlet/federated';
import { onTestFinished, vi } from 'vitest';
import { onnxModel, randomFloats, seededRandom } from '../support/index.ts';

// The tests wait on other processes, which a busy machine slows many times over.
export const PATIENCE = 280_000;
vi.setConfig({ testTimeout: PATIENCE + 20_000, hookTimeout: PATIENCE });

export const SGD = { loss: 'crossEntropy', seed: 1, optimizer: { type: 'sgd', learningRate: 0.1 } };

export function linearWeights(seed) {
  const random = seededRandom(seed);
  return { weight: randomFloats(random, [6, 3]), bias: randomFloats(random, [3]) };
}

/** Softmax regression on the batches of the `mlp` fixture. */
export function openLinear(options = {}, initializers = linearWeights(0)) {
  const model = onnxModel({
    inputs: { input: { type: 'float32', dims: ['batch', initializers.weight.dims[0]] } },
    outputs: { logits: { type: 'float32', dims: ['batch', 3] } },
    initializers,
    nodes: [['Gemm', ['input', 'weight', 'bias'], ['logits']]],
  });
  return TrainingSession.fromModel(model, { ...SGD, ...options });
}

export const until = (condition) => vi.waitUntil(condition, { timeout: PATIENCE, interval: 20 });

/** Each of its `reports` has the session's `weights` at that time. It leaves when the test ends. */
export function startNode(url, session, options) {
  const [stopper, reports, statuses] = [new AbortController(), [], []];
  const ended = joinFederation(url, session, {
    pollSeconds: 0.1,
    signal: stopper.signal,
    onStatus: (status) => statuses.push(status),
    ...options,
    async onRound(report) {
      reports.push({ ...report, weights: await session.getParameters() });
      await options.onRound?.(report);
    },
  });
  const settled = ended.catch(() => undefined);
  function leave() {
    stopper.abort();
    return ended;
  }
  onTestFinished(async () => {
    stopper.abort();
    await settled;
  });
  const reported = async (count) => {
    await Promise.race([until(() => reports.length >= count), ended]);
    return reports[count - 1];
  };
  return { session, reports, statuses, ended, leave, reported };
}

/** Applies `combine` to the matching elements of several sets of weights. */
export const elementwise = (sets, combine) =>
  Object.fromEntries(
    Object.entries(sets[0]).map(([name, { dims, data }]) => [
      name,
      { dims, data: Array.from(data, (_, index) => combine(...sets.map((set) => set[name].data[index]))) },
    ]),
  );

export function weightedMean(reports) {
  const total = reports.reduce((sum, { examples }) => sum + examples, 0);
  return elementwise(
    reports.map(({ weights }) => weights),
    (...values) => values.reduce((sum, value, index) => sum + (value * reports[index].examples) / total, 0),
  );
}
