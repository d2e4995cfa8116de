// Gathers the layers, losses and functions under PyTorch's names.
import { op } from './any-operator.js';
import { cat, oneHot, stack } from './functions.js';
import { activations } from './layers/activations.js';
import { multiheadAttention, scaledDotProductAttention } from './layers/attention.js';
import { sequential, stateless } from './layers/layer.js';
import { embedding, linear } from './layers/linear.js';
import { batchNorm, dropout, groupNorm, layerNorm, standardize } from './layers/normalization.js';
import { gru, lstm } from './layers/recurrent.js';
import { transformerEncoderLayer } from './layers/transformer.js';
import { adaptivePool, averagePool, convolution, maxPool, transposedConvolution } from './layers/windows.js';
import { losses } from './losses.js';
import { labelled } from './mistakes.js';
import { tensors } from './tensors.js';
import { FLATTEN } from './values/movement.js';

/** Layers, losses and functions, with PyTorch's names in camel case, its argument order and its defaults. */
export const nn = {
  sequential,
  linear,
  embedding,
  conv1d: convolution(1),
  conv2d: convolution(2),
  convTranspose1d: transposedConvolution(1),
  convTranspose2d: transposedConvolution(2),
  maxPool1d: maxPool(1),
  maxPool2d: maxPool(2),
  avgPool1d: averagePool(1),
  avgPool2d: averagePool(2),
  adaptiveAvgPool1d: adaptivePool(1),
  adaptiveAvgPool2d: adaptivePool(2),
  batchNorm1d: batchNorm(1),
  batchNorm2d: batchNorm(2),
  layerNorm,
  groupNorm,
  standardize,
  dropout,
  lstm,
  gru,
  multiheadAttention,
  transformerEncoderLayer,
  /** It keeps the batch, as `nn.Flatten` does. The method of a value flattens everything. */
  flatten: stateless('flatten', FLATTEN(1), (settings, x) => x.flatten(settings)),
  ...activations,
  ...losses,
  ...labelled({ ...tensors, cat, stack, oneHot, scaledDotProductAttention }),
  op,
};
