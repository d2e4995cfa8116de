// The networks of bench/networks.py, for the peers in which a network is a function.
import { fetchData, sizeOf, type Workload } from '../workloads.ts';

export interface Ops<Value> {
  shapeOf(x: Value): number[];
  constant(values: Float32Array<ArrayBuffer>, shape: number[]): Value;
  reshape(x: Value, shape: number[]): Value;
  transpose(x: Value, order: number[]): Value;
  add(a: Value, b: Value): Value;
  scale(x: Value, factor: number): Value;
  mean(x: Value, axis: number): Value;
  /** `isFirst` says that `a` needs no gradient. */
  matmul(a: Value, b: Value, isFirst?: boolean): Value;
  relu(x: Value): Value;
  gelu(x: Value, usesTanh: boolean): Value;
  softmax(x: Value): Value;
  layerNorm(x: Value, scale: Value, bias: Value): Value;
  /** Where a peer cannot differentiate a gather, this is a product with one-hot rows. */
  embed(table: Value, tokens: Value): Value;
  /** The convolutions of the CNN, up to its first linear layer. */
  convolve(images: Value, layers: [filters: Value, bias: Value][]): Value;
  /** From images with their channels first, to the layout that the next four take. */
  arrange(images: Value): Value;
  /** It pads by half the filters' size. */
  conv(x: Value, filters: Value, stride: number): Value;
  batchNorm(x: Value, scale: Value, bias: Value): Value;
  /** Over 3 by 3, with a stride of 2, of numbers that are not negative. */
  maxPool(x: Value): Value;
  meanOfPixels(x: Value): Value;
  square(x: Value): Value;
  multiply(a: Value, b: Value): Value;
}

export type Weights<Value> = Record<string, Value>;

/** The matrices of linear layers become [inputs, outputs], and filters take `filterOrder`. */
export async function fetchWeights<Value>(
  ops: Ops<Value>,
  workload: Workload,
  filterOrder: number[],
): Promise<Weights<Value>> {
  const { network } = workload;
  const shapes: Record<string, number[]> = JSON.parse(
    new TextDecoder().decode(await fetchData(workload, `${network}/weights.json`)),
  );
  const values = new Float32Array(await fetchData(workload, `${network}/weights.bin`));
  const weights: Weights<Value> = {};
  let start = 0;
  for (const [name, shape] of Object.entries(shapes)) {
    const stored = ops.constant(values.slice(start, start + sizeOf(shape)), shape);
    const isMatrix = shape.length === 2 && !/^(tokens|positions|left|right)/.test(name);
    weights[name] = isMatrix || shape.length === 4 ? ops.transpose(stored, isMatrix ? [1, 0] : filterOrder) : stored;
    start += sizeOf(shape);
  }
  return weights;
}

function resnetFeatures<Value>(ops: Ops<Value>, weights: Weights<Value>, images: Value): Value {
  const weight = (name: string): Value => weights[name] as Value;
  const layer = (x: Value, name: string, stride: number): Value =>
    ops.batchNorm(
      ops.conv(x, weight(`${name}.weight`), stride),
      weight(`${name}_norm.weight`),
      weight(`${name}_norm.bias`),
    );
  let x = ops.maxPool(ops.relu(layer(ops.arrange(images), 'stem', 2)));
  for (let index = 0; `blocks.${index}.first.weight` in weights; index++) {
    const block = `blocks.${index}`;
    const shrinks = `${block}.skip.weight` in weights;
    const hidden = layer(ops.relu(layer(x, `${block}.first`, shrinks ? 2 : 1)), `${block}.second`, 1);
    x = ops.relu(ops.add(hidden, shrinks ? layer(x, `${block}.skip`, 2) : x));
  }
  return ops.meanOfPixels(x);
}

export function productsOf<Value>(ops: Ops<Value>, { left, right }: Weights<Value>, factor: Value): Value {
  let x = ops.multiply(left as Value, factor);
  for (let count = 0; count < 4; count++) x = ops.matmul(x, right as Value);
  return ops.mean(ops.mean(ops.square(x), 1), 0);
}

export function logitsOf<Value>(ops: Ops<Value>, network: string, weights: Weights<Value>, input: Value): Value {
  const pair = (name: string): [Value, Value] => [weights[`${name}.weight`] as Value, weights[`${name}.bias`] as Value];
  const linear = (x: Value, name: string): Value => ops.add(ops.matmul(x, pair(name)[0], x === input), pair(name)[1]);
  if (network === 'mlp') return linear(ops.relu(linear(input, '0')), '2');
  if (network === 'cnn') return linear(ops.relu(linear(ops.convolve(input, [pair('0'), pair('3')]), '7')), '9');
  if (network === 'resnet') return linear(resnetFeatures(ops, weights, input), 'head');

  const isCausal = network === 'gpt';
  const [batch = 0, length = 0] = ops.shapeOf(input);
  const [heads, width] = isCausal ? [4, 128] : [12, 384];
  const hidden = (index: number): number => (index % length > Math.floor(index / length) ? -1e9 : 0);
  const attend = (x: Value, block: string): Value => {
    const headsOf = (name: string, order: number[]): Value =>
      ops.transpose(ops.reshape(linear(x, `${block}.${name}`), [batch, length, heads, width / heads]), order);
    let scores = ops.scale(
      ops.matmul(headsOf('query', [0, 2, 1, 3]), headsOf('key', [0, 2, 3, 1])),
      (width / heads) ** -0.5,
    );
    if (isCausal)
      scores = ops.add(
        scores,
        ops.constant(
          Float32Array.from({ length: length * length }, (_, index) => hidden(index)),
          [length, length],
        ),
      );
    const attended = ops.matmul(ops.softmax(scores), headsOf('value', [0, 2, 1, 3]));
    return linear(ops.reshape(ops.transpose(attended, [0, 2, 1, 3]), [batch * length, width]), `${block}.mix`);
  };

  const embedded = ops.embed(weights['tokens.weight'] as Value, ops.reshape(input, [batch * length]));
  let x = ops.reshape(ops.add(ops.reshape(embedded, [batch, length, width]), weights.positions as Value), [
    batch * length,
    width,
  ]);
  for (let index = 0; `blocks.${index}.up.bias` in weights; index++) {
    const block = `blocks.${index}`;
    x = ops.add(x, attend(ops.layerNorm(x, ...pair(`${block}.first_norm`)), block));
    const wide = linear(ops.layerNorm(x, ...pair(`${block}.second_norm`)), `${block}.up`);
    x = ops.add(x, linear(ops.gelu(wide, isCausal), `${block}.down`));
  }
  x = ops.layerNorm(x, ...pair('norm'));
  return linear(isCausal ? x : ops.mean(ops.reshape(x, [batch, length, width]), 1), 'head');
}

export const asInt32 = (values: BigInt64Array): Int32Array<ArrayBuffer> => Int32Array.from(values, Number);
