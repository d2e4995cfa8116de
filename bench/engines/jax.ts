// jax-js: the loss, its gradients and Adam are one jitted function.
import {
  blockUntilReady,
  defaultDevice,
  init,
  type Array as JaxArray,
  jit,
  lax,
  nn,
  numpy as np,
  tree,
  valueAndGrad,
} from '@jax-js/jax';
import type { Hardware, Step, Workload } from '../workloads.ts';
import { asInt32, fetchWeights, logitsOf, type Ops, productsOf, type Weights } from './networks.ts';

/** Its own takes rows of an identity matrix, which for a real vocabulary does not fit in memory. */
const oneHot = (indices: JaxArray, count: number): JaxArray =>
  np.equal(indices.reshape([-1, 1]), np.arange(count)).astype(np.float32);

// An operation consumes its arguments. These take references, which cost nothing once the function is traced.
const ops: Ops<JaxArray> = {
  shapeOf: (x) => x.shape,
  constant: (values, shape) => np.array(values, { shape }),
  reshape: (x, shape) => x.ref.reshape(shape),
  transpose: (x, order) => x.ref.transpose(order),
  add: (a, b) => a.ref.add(b.ref),
  scale: (x, factor) => x.ref.mul(factor),
  mean: (x, axis) => x.ref.mean(axis),
  matmul: (a, b) => np.matmul(a.ref, b.ref),
  relu: (x) => nn.relu(x.ref),
  gelu: (x, approximate) => nn.gelu(x.ref, { approximate }),
  softmax: (x) => nn.softmax(x.ref),
  layerNorm: (x, scale, bias) => nn.standardize(x.ref, -1, { epsilon: 1e-5 }).mul(scale.ref).add(bias.ref),
  embed: (table, tokens) => np.matmul(oneHot(tokens.ref, table.shape[0] ?? 0), table.ref),
  convolve(images, layers) {
    let x = images.ref;
    for (const [filters, bias] of layers) {
      x = nn.relu(lax.conv(x, filters.ref, [1, 1], 'SAME').add(bias.ref.reshape([-1, 1, 1])));
      const [batch = 0, channels = 0, size = 0] = x.shape;
      x = x.reshape([batch, channels, size / 2, 2, size / 2, 2]).max([3, 5]);
    }
    return x.reshape([images.shape[0] ?? 0, -1]);
  },
  arrange: (images) => images,
  conv(x, filters, stride) {
    const pad = (filters.shape[2] ?? 0) >> 1;
    return lax.conv(
      x.ref,
      filters.ref,
      [stride, stride],
      [
        [pad, pad],
        [pad, pad],
      ],
    );
  },
  batchNorm: (x, scale, bias) =>
    nn
      .standardize(x.ref, [0, 2, 3], { epsilon: 1e-5 })
      .mul(scale.ref.reshape([-1, 1, 1]))
      .add(bias.ref.reshape([-1, 1, 1])),
  maxPool: (x) =>
    lax.reduceWindow(
      np.pad(x.ref, [
        [0, 0],
        [0, 0],
        [1, 1],
        [1, 1],
      ]),
      np.max,
      [3, 3],
      [2, 2],
    ),
  meanOfPixels: (x) => x.ref.mean([2, 3]),
  square: (x) => np.square(x.ref),
  multiply: (a, b) => a.ref.mul(b.ref),
};

type Arrays = Weights<JaxArray>;
type State = [weights: Arrays, first: Arrays, second: Arrays];

export async function open(workload: Workload, hardware: Hardware): Promise<Step> {
  const device = hardware === 'webgpu' ? hardware : 'wasm';
  await init(device);
  defaultDevice(device);
  const lossOf = (weights: Arrays, input: JaxArray, labels: JaxArray): JaxArray => {
    const logits = logitsOf(ops, workload.network, weights, input);
    return oneHot(labels, logits.shape[1] ?? 0)
      .mul(nn.logSoftmax(logits))
      .sum()
      .mul(-1 / workload.labelCount);
  };
  const train = jit(([weights, first, second]: State, rate: JaxArray, input: JaxArray, labels: JaxArray) => {
    const [loss, gradients] = valueAndGrad(lossOf)(tree.ref(weights), input, labels);
    const next: State = [{}, {}, {}];
    for (const [name, gradient] of Object.entries(gradients) as [string, JaxArray][]) {
      const mean = (first[name] as JaxArray).mul(0.9).add(gradient.ref.mul(0.1));
      const square = (second[name] as JaxArray).mul(0.999).add(np.square(gradient).mul(0.001));
      next[0][name] = (weights[name] as JaxArray).sub(mean.ref.mul(rate.ref).div(np.sqrt(square.ref).add(1e-6)));
      next[1][name] = mean;
      next[2][name] = square;
    }
    return [loss, next] as [JaxArray, State];
  });

  // Reading them back makes the transposed weights dense.
  const fetched = Object.entries(await fetchWeights(ops, workload, [0, 1, 2, 3]));
  if (workload.network === 'product') {
    const run = jit((weights: Arrays, factor: JaxArray) => productsOf(ops, weights, factor));
    return async ({ input }) =>
      (await run(tree.ref(Object.fromEntries(fetched)), np.array(input as Float32Array<ArrayBuffer>)).data())[0] ??
      Number.NaN;
  }
  const zeros = (): Arrays => Object.fromEntries(fetched.map(([name, { shape }]) => [name, np.zeros(shape)]));
  let state: State = [{}, zeros(), zeros()];
  for (const [name, value] of fetched) state[0][name] = np.array(await value.ref.data(), { shape: value.shape });
  let count = 0;
  return async ({ input, labels }) => {
    count++;
    const rate = np.array((0.001 * Math.sqrt(1 - 0.999 ** count)) / (1 - 0.9 ** count));
    const values = input instanceof BigInt64Array ? asInt32(input) : (input as Float32Array<ArrayBuffer>);
    const [loss, next] = train(
      state,
      rate,
      np.array(values, { shape: workload.inputShape }),
      np.array(asInt32(labels)),
    ) as [JaxArray, State];
    // With threads the loss is ready early, and the rest would run on into the next contender's time.
    state = await blockUntilReady(next);
    return (await loss.data())[0] ?? Number.NaN;
  };
}
