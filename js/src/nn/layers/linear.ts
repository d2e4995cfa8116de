// Linear layers and embeddings.
import { count, flag, integer, optional } from '../arguments.js';
import { demand } from '../mistakes.js';
import { normal, stored, uniform } from '../tensors.js';
import type { Fill } from '../values/graph.js';
import type { Value } from '../values/value.js';
import { layer, requireEnding } from './layer.js';

export interface Weights {
  weight: Value;
  bias: Value | undefined;
}

/** `weight` is [outputs, inputs]. These are the nodes that PyTorch exports. */
export function affine(x: Value, { weight, bias }: Weights): Value {
  requireEnding(x, weight.size(1));
  if (x.ndim === 2) return x.apply('Gemm', [weight, bias], { transB: 1 }, [x.size(0), weight.size(0)]);
  const product = x.matmul(weight.T);
  return bias ? product.add(bias) : product;
}

/** Both are uniform within 1 / sqrt(fanIn) of zero, unless `biasFill` says otherwise. */
export function defaultWeights(dims: readonly number[], biasSize: number | false, biasFill?: Fill | number): Weights {
  const fill = uniform(dims.slice(1).reduce((fanIn, size) => fanIn * size) ** -0.5);
  return {
    weight: stored('parameter', 'weight', dims, fill),
    bias: biasSize ? stored('parameter', 'bias', [biasSize], biasFill ?? fill) : undefined,
  };
}

export const linear = layer(
  'linear',
  { inFeatures: count(), outFeatures: count(), bias: flag(true) },
  ({ inFeatures, outFeatures, bias }) => {
    const weights = defaultWeights([outFeatures, inFeatures], bias && outFeatures);
    return Object.assign((input: Value) => affine(input, weights), weights);
  },
);

export const embedding = layer(
  'embedding',
  { numEmbeddings: count(), embeddingDim: count(), paddingIdx: optional(integer()) },
  ({ numEmbeddings: rows, embeddingDim, paddingIdx }) => {
    const padding = paddingIdx === undefined ? -1 : (paddingIdx + rows) % rows;
    demand((paddingIdx ?? 0) < rows, 'paddingIdx', `below ${rows}`, paddingIdx);
    const weight = stored('parameter', 'weight', [rows, embeddingDim], (index, random) =>
      Math.floor(index / embeddingDim) === padding ? 0 : normal(random),
    );
    const forward = (input: Value): Value => {
      const vectors = weight.indexSelect(0, input.requireIndices('input'));
      return padding < 0 ? vectors : vectors.where(input.ne(padding).unsqueeze(-1), vectors.detach());
    };
    return Object.assign(forward, { weight });
  },
);
