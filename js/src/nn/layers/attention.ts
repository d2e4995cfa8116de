// Attention, as a function and as a layer.
import { type Arguments, bind, count, flag, optional, real } from '../arguments.js';
import { demand } from '../mistakes.js';
import { arange, scalar, stored, uniform } from '../tensors.js';
import { inScope } from '../values/graph.js';
import type { Results } from '../values/term.js';
import { type Value, value } from '../values/value.js';
import { layer, newScope, requireShape } from './layer.js';
import { affine, defaultWeights } from './linear.js';
import { dropoutRate, dropped } from './normalization.js';

/** Finite, so that a row in which nothing is allowed gives no NaN. */
const HIDDEN = -1e30;

export const optionalValue = optional(value);

/** A bool mask is true where attention is not allowed, and a float one is added to the scores. */
function attentionWeights(
  query: Value,
  key: Value,
  masks: (Value | undefined)[],
  isCausal: boolean,
  scale?: number,
): Value {
  const future = isCausal ? arange(key.size(-2)).gt(arange(query.size(-2)).unsqueeze(1)) : undefined;
  let scores = query.matmul(key.transpose(-2, -1)).mul(scale ?? query.knownSize(-1) ** -0.5);
  for (const mask of [...masks, future])
    if (mask) scores = scores.add(mask.isFloat ? mask : scalar(HIDDEN).where(mask, 0));
  return scores.softmax(-1);
}

const SCALED = { attnMask: optionalValue, dropoutP: dropoutRate(0), isCausal: flag(false), scale: optional(real()) };

/** A bool mask is true where attention is allowed. */
export function scaledDotProductAttention(
  query: Value,
  key: Value,
  values: Value,
  ...args: Arguments<typeof SCALED>
): Value {
  const { attnMask, dropoutP, isCausal, scale } = bind(SCALED, args);
  const weights = attentionWeights(
    value(query, 'query'),
    value(key, 'key'),
    [attnMask?.isFloat ? attnMask : attnMask?.logicalNot()],
    isCausal,
    scale,
  );
  return dropped(weights, dropoutP).matmul(value(values, 'value'));
}

const MULTIHEAD = {
  embedDim: count(),
  numHeads: count(),
  dropout: dropoutRate(0),
  bias: flag(true),
  batchFirst: flag(false),
};

/** Here a bool mask is true where attention is not allowed. Without `key` and `value`, the query attends to itself. */
const ATTEND = {
  key: optionalValue,
  value: optionalValue,
  keyPaddingMask: optionalValue,
  needWeights: flag(true),
  attnMask: optionalValue,
  averageAttnWeights: flag(true),
  isCausal: flag(false),
};

export const multiheadAttention = layer(
  'multiheadAttention',
  MULTIHEAD,
  ({ embedDim, numHeads, dropout, bias, batchFirst }) => {
    demand(embedDim % numHeads === 0, 'numHeads', `a divisor of ${embedDim}`, numHeads);
    // The bound is Xavier's.
    const weight = stored('parameter', 'in_proj_weight', [3 * embedDim, embedDim], uniform(Math.sqrt(1.5 / embedDim)));
    const biases = bias ? stored('parameter', 'in_proj_bias', [3 * embedDim], 0).chunk(3) : [];
    const outWeights = inScope(newScope('out_proj'), () => defaultWeights([embedDim, embedDim], bias && embedDim, 0));

    return (query: Value, ...args: Arguments<typeof ATTEND>): Results<[output: Value, weights: Value]> => {
      const {
        key = query,
        value: values = key,
        keyPaddingMask,
        attnMask,
        averageAttnWeights,
        isCausal,
      } = bind(ATTEND, args);
      const [q, k, v] = [query, key, values].map((x, index) => {
        requireShape(x, batchFirst ? ['batch', 'time', embedDim] : ['time', 'batch', embedDim]);
        const projected = affine(batchFirst ? x : x.transpose(0, 1), {
          weight: weight.chunk(3)[index] as Value,
          bias: biases[index],
        });
        return projected.unflatten(2, [numHeads, -1]).transpose(1, 2);
      }) as [Value, Value, Value];
      const masks = [
        keyPaddingMask?.unsqueeze(1).unsqueeze(1),
        attnMask?.ndim === 3 ? attnMask.unflatten(0, [-1, numHeads]) : attnMask,
      ];
      const weights = dropped(attentionWeights(q, k, masks, isCausal), dropout);
      const output = affine(weights.matmul(v).transpose(1, 2).flatten(2), outWeights);
      return (batchFirst ? output : output.transpose(0, 1)).along(averageAttnWeights ? weights.mean(1) : weights);
    };
  },
);
