// ONNX Runtime's own operators, most of which only its training graphs hold.
import { Tensor } from 'gradlet';
import { floats, ints, randomFloats, seededRandom } from '../support/index.ts';

const random = seededRandom(3);
export const x = (...dims) => randomFloats(random, dims, -2, 2);
const positive = (...dims) => randomFloats(random, dims, 0.3, 2);
const flags = (values, dims = [values.length]) => new Tensor('bool', values, dims);
export const everyCode = new Tensor(Uint8Array.from({ length: 16 }, (_, code) => 16 * code + ((5 * code + 3) % 16)));
export const f = (value) => ({ float: value });

/** `[operator, inputs, output types, attributes]`; a type is one letter. */
export const RUNTIME_CASES = [
  ['ms.ReduceAllL2', [x(3), x(2, 2)], 'f'],
  ['ms.Gelu', [x(7)], 'f'],
  ['ms.BiasGelu', [x(2, 4), x(4)], 'f'],
  ['ms.FastGelu', [x(2, 4), x(4)], 'f'],
  ['ms.QuickGelu', [x(7)], 'f'],
  ['ms.GeluGrad', [x(7), x(7)], 'f'],
  ['ms.FastGeluGrad', [x(7), x(7)], 'f'],
  ['ms.QuickGeluGrad', [x(7), x(7)], 'f', { alpha: 1.3 }],
  ['ms.BiasGeluGrad_dX', [x(2, 4), x(2, 4), x(4)], 'f'],
  ['ms.BiasFastGeluGrad_dX', [x(2, 4), x(2, 4), x(4)], 'f'],
  ['ms.SoftmaxGrad', [x(2, 3, 2), positive(2, 3, 2)], 'f'],
  ['ms.SoftmaxGrad_13', [x(2, 3, 2), positive(2, 3, 2)], 'f', { axis: 1 }],
  ['ms.LogSoftmaxGrad', [x(2, 3, 2), x(2, 3, 2)], 'f'],
  ['ms.LogSoftmaxGrad_13', [x(2, 3, 2), x(2, 3, 2)], 'f'],
  [
    'ms.SoftmaxCrossEntropyLossGrad',
    [x(), x(2, 3, 2), ints([0, 2, 1, 1], [2, 2]), positive(3)],
    'f',
    { ignore_index: 2 },
  ],
  ['ms.SoftmaxCrossEntropyLossGrad', [x(3), x(3, 4), ints([3, -1, 0])], 'f', { reduction: 'none' }],
  [
    'ms.SoftmaxCrossEntropyLossInternal',
    [x(3, 4), ints([3, 1, 0]), positive(4), ints([1], [])],
    'ff',
    { reduction: 'sum' },
  ],
  ['ms.SoftmaxCrossEntropyLossInternalGrad', [x(), x(3, 4), ints([3, 1, 0]), positive(4), ints([1], []), x(3, 4)], 'f'],
  ['ms.FusedMatMul', [x(2, 4, 3), x(5, 4)], 'f', { transA: 1, transB: 1, alpha: 0.5 }],
  ['ms.FusedMatMul', [x(3, 2, 4), x(5, 2, 4)], 'f', { transBatchA: 1, transBatchB: 1, transB: 1 }],
  ['ms.FusedGemm', [x(2, 3), x(3, 4), x(4)], 'f', { activation: 'LeakyRelu', activation_alpha: 0.3 }],
  [
    'ms.FusedConv',
    [x(1, 2, 4, 4), x(3, 2, 2, 2), x(3), x(1, 3, 3, 3)],
    'f',
    { activation: 'Clip', activation_params: [f(0), 1.5] },
  ],
  ['ms.SkipLayerNormalization', [x(2, 3, 4), x(2, 3, 4), x(4), x(4), x(4)], 'f', { epsilon: 1e-5 }],
  ['ms.Scale', [x(4), ints([4])], 'f', { scale_down: 1 }],
  ['ms.BroadcastGradientArgs', [ints([2, 1, 4, 1]), ints([3, 1, 1])], 'll'],
  ['ms.ReduceSumTraining', [x(2, 3, 2), ints([0, 2])], 'f', { keepdims: 0 }],
  ['ms.DivGrad', [x(2, 3), x(2, 1), positive(3)], 'ff'],
  ['ms.ConcatTraining', [x(2, 3), x(2, 1)], 'fl', { axis: 1 }],
  ['ms.SplitTraining', [x(2, 4), ints([1, 3])], 'ff', { axis: 1 }],
  ['ms.GatherGrad', [ints([2, 4]), ints([3, -1, 0]), x(2, 3)], 'f', { axis: 1 }],
  ['ms.GatherElementsGrad', [x(2, 2), ints([2, 3]), ints([2, 2, 0, 1], [2, 2])], 'f', { axis: 1 }],
  ['ms.SliceGrad', [x(2, 2), ints([2, 5]), ints([1]), ints([5]), ints([1]), ints([2])], 'f'],
  ['ms.Trilu', [x(3, 4), ints([1], [])], 'f', { upper: 0 }],
  ['ms.DropoutGrad', [x(3), flags([1, 0, 1]), floats([0.2], []), flags([1], [])], 'f'],
  [
    'ms.ConvGrad',
    [x(2, 4, 3, 2), x(2, 4, 5, 4), x(4, 2, 3, 2)],
    'fff',
    { group: 2, strides: [2, 1], pads: [1, 0, 1, 0], dilations: [1, 2], kernel_shape: [3, 2] },
  ],
  ['ms.BatchNormalizationGrad', [x(3, 2, 2), x(3, 2, 2), x(2), x(2), positive(2)], 'fff', { epsilon: 1e-5 }],
  ['ms.LayerNormalizationGrad', [x(2, 4), x(2, 4), x(4), x(2, 1), positive(2, 1)], 'fff'],
  ['SimplifiedLayerNormalization', [x(2, 4), x(4)], 'ff'],
  ['ms.SimplifiedLayerNormalizationGrad', [x(2, 4), x(2, 4), x(4), positive(2, 1)], 'ff'],
  [
    'ms.LSTMTraining',
    [x(3, 2, 2), x(1, 12, 2), x(1, 12, 3), x(1, 24), null, x(1, 2, 3), x(1, 2, 3), x(1, 9)],
    'fffff',
    { hidden_size: 3 },
  ],
  ['ms.GRUTraining', [x(3, 2, 2), x(1, 9, 2), x(1, 9, 3), x(1, 18), null, x(1, 2, 3)], 'fff', { hidden_size: 3 }],
  ['ms.SoftmaxCrossEntropy', [x(2, 2), floats([0.3, 0.7, 1, 0], [2, 2])], 'ff'],
  ['ms.SoftmaxCrossEntropyGrad', [x(), x(2, 2), floats([0.3, 0.7, 1, 0], [2, 2])], 'f'],
  ['SparseSoftmaxCrossEntropy', [x(3, 4), ints([3, 1, 0]), positive(3)], 'ff'],
  ['SparseSoftmaxCrossEntropyGrad', [x(), x(3, 4), ints([3, 1, 0]), positive(3)], 'f', { reduction: 'sum' }],
  ['ms.MatMulBnb4', [x(2, 16), everyCode, positive(2)], 'f', { K: 16, N: 2, block_size: 16, quant_type: 0 }],
  ['ms.MatMulBnb4', [x(2, 16), everyCode, positive(2)], 'f', { K: 16, N: 2, block_size: 16, quant_type: 1 }],
  ['ms.FakeQuant', [x(9), floats([0.1]), floats([5])], 'fb', { quant_min: 0, quant_max: 15 }],
  ['ms.FakeQuantGrad', [x(3), flags([1, 0, 1])], 'f'],
];
