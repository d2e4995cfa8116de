// TensorFlow.js. On its wasm backend it has hand-written gradients where its own are slow or missing.
import { getThreadsCount, setThreadsCount, setWasmPaths } from '@tensorflow/tfjs-backend-wasm';
import '@tensorflow/tfjs-backend-webgpu';
import * as tf from '@tensorflow/tfjs-core';
import '@tensorflow/tfjs-core/dist/register_all_gradients.js';
import type { Hardware, Step, Workload } from '../workloads.ts';
import { asInt32, fetchWeights, logitsOf, type Ops, productsOf } from './networks.ts';

type Gradients = (gradient: tf.Tensor, a: tf.Tensor, b: tf.Tensor) => [ofA: () => tf.Tensor, ofB: () => tf.Tensor];

function withGradients(
  a: tf.Tensor,
  b: tf.Tensor,
  isFirst: boolean,
  forward: () => tf.Tensor,
  gradients: Gradients,
): tf.Tensor {
  const gradFunc = (gradient: tf.Tensor, [left, right]: tf.Tensor[]): tf.Tensor[] =>
    gradients(gradient, left as tf.Tensor, right as tf.Tensor)
      .slice(isFirst ? 1 : 0)
      .map((compute) => compute());
  return tf.customGrad((...args) => {
    (args.at(-1) as tf.GradSaveFunc)([a, b]);
    return { value: forward(), gradFunc };
  })(...(isFirst ? [b] : [a, b]));
}

/** The backend's product is fast only where neither operand is transposed in place. */
function matmul(a: tf.Tensor, b: tf.Tensor, isFirst = false): tf.Tensor {
  if (a.rank !== 2) return tf.matMul(a, b);
  return withGradients(
    a,
    b,
    isFirst,
    () => tf.matMul(a, b),
    (gradient, left, right) => [
      () => tf.matMul(gradient, tf.transpose(right)),
      () => tf.matMul(tf.transpose(left), gradient),
    ],
  );
}

/** The backend has no kernel for the gradient of the filters, so it is a product with the unfolded images. */
function filterGradient(images: tf.Tensor, gradient: tf.Tensor, shape: number[]): tf.Tensor {
  const [batch = 0, size = 0, , channels = 0] = images.shape;
  const padded = tf.pad(images, [
    [0, 0],
    [1, 1],
    [1, 1],
    [0, 0],
  ]);
  const taps = Array.from({ length: 9 }, (_, tap) =>
    tf.slice(padded, [0, Math.floor(tap / 3), tap % 3, 0], [batch, size, size, channels]),
  );
  const patches = tf.transpose(tf.reshape(tf.concat(taps, 3), [batch * size * size, -1]));
  return tf.reshape(tf.matMul(patches, tf.reshape(gradient, [batch * size * size, -1])), shape);
}

const conv = (images: tf.Tensor, filters: tf.Tensor): tf.Tensor =>
  tf.conv2d(images as tf.Tensor4D, filters as tf.Tensor4D, 1, 'same');

function convolveWith(
  layer: (x: tf.Tensor, filters: tf.Tensor, isFirst: boolean) => tf.Tensor,
): Ops<tf.Tensor>['convolve'] {
  return (images, layers) => {
    let x = tf.transpose(images, [0, 2, 3, 1]);
    for (const [index, [filters, bias]] of layers.entries())
      x = tf.maxPool(tf.relu(tf.add(layer(x, filters, index === 0), bias)) as tf.Tensor4D, 2, 2, 'valid');
    return tf.reshape(tf.transpose(x, [0, 3, 1, 2]), [images.shape[0] ?? 0, -1]);
  };
}

const wasmOps: Ops<tf.Tensor> = {
  shapeOf: (x) => x.shape,
  constant: (values, shape) => tf.tensor(values, shape),
  reshape: tf.reshape,
  transpose: (x, order) => tf.transpose(x, order),
  add: tf.add,
  scale: tf.mul,
  mean: (x, axis) => tf.mean(x, axis),
  matmul,
  relu: tf.relu,
  gelu(x, usesTanh) {
    const inner = usesTanh
      ? tf.tanh(tf.mul(x, tf.add(tf.mul(tf.square(x), 0.035677408), 0.79788456)))
      : tf.erf(tf.mul(x, Math.SQRT1_2));
    return tf.mul(tf.mul(x, 0.5), tf.add(inner, 1));
  },
  softmax: (x) => tf.softmax(x),
  layerNorm(x, scale, bias) {
    const centered = tf.sub(x, tf.mean(x, -1, true));
    return tf.add(
      tf.mul(tf.mul(centered, tf.rsqrt(tf.add(tf.mean(tf.square(centered), -1, true), 1e-5))), scale),
      bias,
    );
  },
  embed: (table, tokens) => matmul(tf.cast(tf.oneHot(tokens, table.shape[0] ?? 0), 'float32'), table, true),
  convolve: convolveWith((x, filters, isFirst) =>
    withGradients(
      x,
      filters,
      isFirst,
      () => conv(x, filters),
      (gradient, left, right) => [
        () => conv(gradient, tf.transpose(tf.reverse(right, [0, 1]), [0, 1, 3, 2])),
        () => filterGradient(left, gradient, right.shape),
      ],
    ),
  ),
  arrange: (images) => tf.transpose(images, [0, 2, 3, 1]),
  conv: (x, filters, stride) =>
    tf.conv2d(x as tf.Tensor4D, filters as tf.Tensor4D, stride, (filters.shape[0] ?? 0) >> 1, 'NHWC', 1, 'floor'),
  batchNorm(x, scale, bias) {
    const { mean, variance } = tf.moments(x, [0, 1, 2]);
    return tf.add(tf.mul(tf.sub(x, mean), tf.mul(tf.rsqrt(tf.add(variance, 1e-5)), scale)), bias);
  },
  maxPool: (x) => tf.maxPool(x as tf.Tensor4D, 3, 2, 1, 'floor'),
  meanOfPixels: (x) => tf.mean(x, [1, 2]),
  square: tf.square,
  multiply: tf.mul,
};

const gpuOps: Ops<tf.Tensor> = {
  ...wasmOps,
  matmul: (a, b) => tf.matMul(a, b),
  embed: (table, tokens) => tf.gather(table, tokens),
  convolve: convolveWith(conv),
};

async function startBackend(hardware: Hardware): Promise<void> {
  if (hardware === 'webgpu') {
    if (!(await tf.setBackend(hardware))) throw new Error('It did not get the GPU.');
    return;
  }
  // It takes at most half of the cores that the browser reports.
  Object.defineProperty(navigator, 'hardwareConcurrency', { value: 2 * hardware });
  setWasmPaths('/tools/peers/node_modules/@tensorflow/tfjs-backend-wasm/dist/');
  setThreadsCount(hardware);
  await tf.setBackend('wasm');
  if (getThreadsCount() !== hardware) throw new Error(`It did not get ${hardware} threads.`);
}

export async function open(workload: Workload, hardware: Hardware): Promise<Step> {
  await startBackend(hardware);
  const ops = hardware === 'webgpu' ? gpuOps : wasmOps;
  const fetched = Object.entries(await fetchWeights(ops, workload, [2, 3, 1, 0]));
  const weights = Object.fromEntries(fetched.map(([name, value]) => [name, tf.variable(value)]));
  const optimizer = tf.train.adam(0.001, 0.9, 0.999, 1e-6);
  return async ({ input, labels }) => {
    const loss = tf.tidy(() => {
      const x = tf.tensor(input instanceof BigInt64Array ? asInt32(input) : input, workload.inputShape);
      if (workload.network === 'product') return productsOf(ops, weights, x);
      const lossOf = (): tf.Scalar => {
        const logits = logitsOf(ops, workload.network, weights, x);
        return tf.losses.softmaxCrossEntropy(tf.oneHot(asInt32(labels), logits.shape[1] ?? 0), logits);
      };
      return optimizer.minimize(lossOf, true) as tf.Scalar;
    });
    const [value = Number.NaN] = await loss.data();
    loss.dispose();
    return value;
  };
}
