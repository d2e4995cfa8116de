import { type Arguments, bind, count, flag, positive } from '../arguments.js';
import { demand } from '../mistakes.js';
import type { Value } from '../values/value.js';
import { activations } from './activations.js';
import { multiheadAttention, optionalValue } from './attention.js';
import { type Layer, layer } from './layer.js';
import { linear } from './linear.js';
import { dropoutRate, dropped, layerNorm } from './normalization.js';

const ENCODER = {
  dModel: count(),
  nhead: count(),
  dimFeedforward: count(2048),
  dropout: dropoutRate(0.1),
  activation(given: 'relu' | 'gelu' | Layer = 'relu', name: string): Layer {
    const activate = given === 'relu' || given === 'gelu' ? activations[given] : given;
    demand(typeof activate === 'function', name, "'relu', 'gelu' or a function", given);
    return activate;
  },
  layerNormEps: positive(1e-5),
  batchFirst: flag(false),
  normFirst: flag(false),
  bias: flag(true),
};

const ENCODE = { srcMask: optionalValue, srcKeyPaddingMask: optionalValue, isCausal: flag(false) };

export const transformerEncoderLayer = layer('transformerEncoderLayer', ENCODER, (settings) => {
  const { dModel, nhead, dimFeedforward, dropout, activation, layerNormEps, batchFirst, normFirst, bias } = settings;
  const attention = multiheadAttention(dModel, nhead, dropout, bias, { batchFirst, name: 'self_attn' });
  const up = linear(dModel, dimFeedforward, bias, 'linear1');
  const down = linear(dimFeedforward, dModel, bias, 'linear2');
  const norms = ['norm1', 'norm2'].map((name) => layerNorm(dModel, layerNormEps, { bias, name }));
  return (src: Value, ...args: Arguments<typeof ENCODE>): Value => {
    const { srcMask, srcKeyPaddingMask, isCausal } = bind(ENCODE, args);
    const attend: Layer = (x) => attention(x, x, x, srcKeyPaddingMask, { attnMask: srcMask, isCausal });
    const feedForward: Layer = (x) => down(dropped(activation(up(x)), dropout));
    return norms.reduce((x, norm, index) => {
      const sum = x.add(dropped((index ? feedForward : attend)(normFirst ? norm(x) : x), dropout));
      return normFirst ? sum : norm(sum);
    }, src);
  };
});
