// Operators, and forms of them, for which the onnx package has no case.
import { Tensor } from 'gradlet';
import { floats, ints, randomFloats, seededRandom } from '../support/index.ts';

const random = seededRandom(5);
const x = (...dims) => randomFloats(random, dims, -1, 1);
const sizeOf = (dims) => dims.reduce((product, size) => product * size, 1);
/** Far enough apart that a small step changes no maximum. */
const spaced = (...dims) =>
  floats(
    Array.from({ length: sizeOf(dims) }, (_, index) => ((index * 37) % 173) / 50 - 1),
    dims,
  );
const int32s = (values, dims = [values.length]) => new Tensor('int32', values, dims);
const flag = (value) => new Tensor('bool', [value], []);
const levels = (type, ...dims) =>
  new Tensor(
    type,
    Array.from({ length: sizeOf(dims) }, () => Math.floor(random() * 256) - (type === 'int8' ? 128 : 0)),
    dims,
  );
const nibbles = (type, ...dims) => ({ type, dims, data: levels('uint8', Math.ceil(sizeOf(dims) / 2)).data });
/** An input that no gradient is asked of. */
const fixed = (tensor) => ({ type: tensor.type, dims: tensor.dims, data: tensor.data, isFixed: true });
const scales = (...dims) => fixed(randomFloats(random, dims, 0.01, 0.05));
const table = (...dims) => fixed(x(...dims));

const real = { type: 'float32' };
const declared = (...names) => Object.fromEntries(names.map((name) => [name, real]));
const rounds = { round: { type: 'int64', dims: [] }, goes_on: { type: 'bool', dims: [] } };
const scanBody = {
  inputs: declared('state', 'item'),
  outputs: declared('next', 'shown'),
  nodes: [
    ['Mul', ['state', 'item'], ['product']],
    ['Tanh', ['product'], ['next']],
    ['Add', ['next', 'item'], ['shown']],
  ],
};
const branch = (op) => ({ outputs: declared('y'), initializers: { own: x(3) }, nodes: [[op, ['in1', 'own'], ['y']]] });
const branches = { then_branch: branch('Mul'), else_branch: branch('Sub') };
const heads = { num_heads: 4, kv_num_heads: 2 };
const prompt = () => [x(2, 3, 64), x(2, 3, 32), x(2, 3, 32), null, null, int32s([2, 2]), int32s([3], [])];
const packed = { K: 40, N: 3, block_size: 16 };

const attentionCases = [
  ['ms.Attention', [x(2, 3, 4), x(4, 12), x(12), int32s([3, 2])], { num_heads: 2 }],
  [
    'ms.Attention',
    [x(2, 3, 4), x(4, 14), x(14), int32s([3, 2, 1, 0])],
    { num_heads: 2, qkv_hidden_sizes: [4, 4, 6], scale: 0.7 },
  ],
  [
    'ms.Attention',
    [x(2, 2, 4), x(4, 12), x(12), int32s([1, 0, 1, 1, 1, 1, 0, 1], [2, 2, 2]), null, x(1, 2, 2, 2)],
    { num_heads: 2 },
  ],
  [
    'ms.Attention',
    [x(1, 2, 4), x(4, 12), x(12), int32s([1, 0, 1, 1, 1], [1, 5]), x(2, 1, 2, 3, 2)],
    { num_heads: 2, unidirectional: 1 },
    { outputs: 2 },
  ],
  [
    'ms.MultiHeadAttention',
    [x(2, 3, 4), x(2, 2, 4), x(2, 2, 6), x(14), int32s([1, 1, 1, 0], [2, 2]), x(2, 1, 3, 2)],
    { num_heads: 2 },
  ],
  ['ms.MultiHeadAttention', [x(2, 3, 4), x(2, 2, 5, 2), x(2, 2, 5, 2), x(12), int32s([5, 2])], { num_heads: 2 }],
  [
    'ms.MultiHeadAttention',
    [x(1, 3, 4), x(1, 3, 4), x(1, 3, 4), null, null, null, x(1, 2, 2, 2), x(1, 2, 2, 2)],
    { num_heads: 2, unidirectional: 1 },
    { outputs: 3 },
  ],
  ['ms.GroupQueryAttention', prompt(), { ...heads, softcap: 1.5, local_window_size: 2 }, { outputs: 3 }],
  ['ms.GroupQueryAttention', prompt(), { ...heads, smooth_softmax: 1, scale: 0.5 }, { outputs: 3 }],
  [
    'ms.GroupQueryAttention',
    [...prompt(), table(9, 8), table(9, 8), null, x(2, 1, 3, 3), x(4)],
    { ...heads, do_rotary: 1 },
    { outputs: 3 },
  ],
  [
    'ms.GroupQueryAttention',
    [...prompt(), table(9, 8), table(9, 8), ints([0, 1, 2, 0, 1, 2], [2, 3])],
    { ...heads, do_rotary: 1 },
    { outputs: 3 },
  ],
  [
    'ms.GroupQueryAttention',
    [x(1, 2, 128), null, null, x(1, 2, 3, 16), x(1, 2, 3, 16), int32s([4]), int32s([5], []), table(9, 8), table(9, 8)],
    { ...heads, do_rotary: 1, rotary_interleaved: 1 },
    { outputs: 3 },
  ],
  [
    'ms.GroupQueryAttention',
    [x(2, 1, 64), x(2, 1, 32), x(2, 1, 32), x(2, 2, 3, 16), x(2, 2, 3, 16), int32s([3, 1]), int32s([4], [])],
    heads,
    { outputs: 3 },
  ],
  ['ms.RotaryEmbedding', [x(2, 3, 8), ints([2]), table(6, 2), table(6, 2)]],
  [
    'ms.RotaryEmbedding',
    [x(2, 2, 2, 6), ints([4, 0, 1, 1], [2, 2]), table(6, 2), table(6, 2)],
    { interleaved: 1, num_heads: 2, rotary_embedding_dim: 4 },
  ],
  ['RotaryEmbedding', [x(2, 2, 2, 4), table(2, 2, 2), table(2, 2, 2)], {}, { opset: 23 }],
];

const layerCases = [
  ['ms.Gelu', [x(7)]],
  ['ms.BiasGelu', [x(2, 4), x(4)]],
  ['ms.FastGelu', [x(2, 4), x(4)]],
  ['ms.QuickGelu', [x(7)]],
  ['ms.FusedMatMul', [x(2, 4, 3), x(5, 4)], { transA: 1, transB: 1, alpha: 0.5 }],
  ['SimplifiedLayerNormalization', [x(2, 3, 4), x(4)]],
  ['ms.SkipLayerNormalization', [x(2, 3, 4), x(2, 3, 4), x(4), x(4), x(4)]],
  ['ms.SkipSimplifiedLayerNormalization', [x(2, 3, 4), x(2, 3, 4), x(4), x(4)], { epsilon: 1e-3 }],
  [
    'ms.EmbedLayerNormalization',
    [
      int32s([1, 4, 1, 0], [2, 2]),
      int32s([0, 1, 1, 1], [2, 2]),
      x(5, 4),
      x(3, 4),
      x(2, 4),
      x(4),
      x(4),
      int32s([1, 1, 1, 0], [2, 2]),
    ],
    {},
    { outputs: 3 },
  ],
  [
    'ms.EmbedLayerNormalization',
    [int32s([1, 4, 1, 0], [2, 2]), null, x(5, 4), x(3, 4), null, x(4), x(4), null, int32s([2, 0], [1, 2])],
    {},
    { outputs: 2 },
  ],
  ['BatchNormalization', [x(2, 2, 3), x(2, 3), x(2, 3), table(2, 3), scales(2, 3)], { spatial: 0 }, { opset: 7 }],
  ['GlobalLpPool', [x(2, 2, 3, 2)], { p: 3 }],
  ['GlobalAveragePool', [x(2, 2, 3, 2)]],
  ['GlobalMaxPool', [x(2, 2, 3)]],
  ['LRN', [x(1, 5, 2, 2)], { size: 3, alpha: 0.8 }],
  [
    'MaxRoiPool',
    [spaced(2, 2, 7, 6), fixed(floats([1, 0, 2, 9, 13, 0, 3, 1, 5, 4, 0, 20, 20, 30, 30], [3, 5]))],
    { pooled_shape: [3, 2], spatial_scale: 0.5 },
  ],
  [
    'RoiAlign',
    [x(2, 2, 7, 6), fixed(floats([0, 1, 5.5, 6, 2, 2, 3, 8.5], [2, 4])), ints([1, 0])],
    { output_height: 2, output_width: 3 },
  ],
  [
    'RoiAlign',
    [x(1, 2, 7, 6), fixed(floats([0, 1, 5.5, 6], [1, 4])), ints([0])],
    { output_height: 2, output_width: 2 },
    { opset: 10 },
  ],
  [
    'GridSample',
    [x(1, 2, 3, 4), randomFloats(random, [1, 3, 3, 2], -1.6, 1.6)],
    { mode: 'bicubic', padding_mode: 'reflection' },
    { opset: 16 },
  ],
  [
    'Resize',
    [x(1, 1, 3, 4), null, fixed(floats([1, 1, 1.7, 0.6]))],
    { coordinate_transformation_mode: 'tf_half_pixel_for_nn' },
    { opset: 13 },
  ],
  ['Upsample', [x(1, 1, 3, 2)], { mode: 'linear', scales: [1, 1, 2, 1.5] }, { opset: 7 }],
  [
    'ConvTranspose',
    [x(1, 2, 2, 3, 2), x(2, 2, 2, 2, 3), x(4)],
    { strides: [2, 3, 1], group: 2, output_padding: [1, 0, 0] },
  ],
  [
    'RNN',
    [x(3, 2, 2), x(2, 3, 2), x(2, 3, 3), x(2, 6), int32s([3, 1])],
    { hidden_size: 3, direction: 'bidirectional', activations: ['Softsign', 'Softplus'] },
    { outputs: 2 },
  ],
  [
    'GRU',
    [x(3, 2, 2), x(2, 6, 2), x(2, 6, 2), x(2, 12), null, x(2, 2, 2)],
    { hidden_size: 2, direction: 'bidirectional', linear_before_reset: 1 },
    { outputs: 2 },
  ],
  [
    'LSTM',
    [x(3, 2, 2), x(1, 8, 2), x(1, 8, 2)],
    {
      hidden_size: 2,
      activations: ['HardSigmoid', 'Elu', 'ScaledTanh'],
      activation_alpha: [0.3, 0.8, 1.5],
      activation_beta: [0.4, 0.7],
    },
    { outputs: 3 },
  ],
];

const mathCases = [
  ['Erf', [x(4)]],
  ['Mish', [x(4)], {}, { opset: 18 }],
  ['Trilu', [x(3, 4), ints([1], [])]],
  ['Cast', [x(4)], { to: 1 }],
  ['CastLike', [x(4), table(1)]],
  ['Einsum', [x(2, 3, 4), x(4, 2), x(3, 5)], { equation: 'bij, jb, iK -> Kb' }],
  ['Einsum', [x(2, 1, 3, 3), x(1, 4, 3)], { equation: '...ii,...i' }],
  ['Einsum', [x(3), x(2)], { equation: 'j,i' }],
  ['Det', [x(2, 4, 4)]],
  ['DFT', [x(1, 1080, 2)], { inverse: 1 }],
  ['DFT', [x(2, 7, 1), ints([10], [])], { onesided: 1 }],
  ['STFT', [x(2, 12, 1), ints([3], []), table(4), ints([4], [])]],
  ['TopK', [x(2, 3000), ints([2000])], { largest: 0 }, { outputs: 2, isSteep: true }],
  ['Hardmax', [table(2, 3, 2)], { axis: 1 }, { opset: 11 }],
  ['Scatter', [x(2, 3), ints([2, 0], [2, 1]), x(2, 1)], { axis: 1 }, { opset: 10 }],
  ['NonZero', [ints([0, 3, 0, 0, 1, 1, 0, 2], [2, 2, 2])]],
  ['Unique', [floats([0.5, -1, 0.25, 2])], { sorted: 0 }, { outputs: 4 }],
  ['Compress', [x(3, 2), new Tensor('bool', [1, 0, 1])], { axis: 0 }],
];

const structureCases = [
  ...[0, 1].map((condition) => ['If', [flag(condition), x(3)], {}, { nodes: [['If', ['in0'], ['out0'], branches]] }]),
  [
    'Loop',
    [ints([100], []), flag(1), x(3)],
    {
      body: {
        inputs: { ...rounds, state: real },
        outputs: { again: rounds.goes_on, next: real, shown: real },
        initializers: { limit: floats([3], []), step: floats([0.7], []) },
        nodes: [
          ['Add', ['state', 'step'], ['next']],
          ['Mul', ['next', 'in2'], ['shown']],
          ['ReduceMax', ['next'], ['peak'], { keepdims: 0 }],
          ['Less', ['peak', 'limit'], ['again']],
        ],
      },
    },
    { outputs: 2 },
  ],
  [
    'Scan',
    [x(2), x(2, 3)],
    {
      body: scanBody,
      num_scan_inputs: 1,
      scan_input_axes: [1],
      scan_input_directions: [1],
      scan_output_axes: [-1],
      scan_output_directions: [1],
    },
    { outputs: 2 },
  ],
  [
    'Scan',
    [ints([3, 2]), x(2, 2), x(2, 3, 2)],
    { body: scanBody, num_scan_inputs: 1, directions: [1] },
    { outputs: 2, opset: 8 },
  ],
  ...[
    ['SplitToSequence', ['in0'], ['parts'], { keepdims: 0 }],
    ['SequenceConstruct', ['in1', 'in1'], ['pair']],
    ['SequenceInsert', ['parts', 'in1', 'in2'], ['longer']],
    ['SequenceErase', ['longer'], ['shorter']],
    ['SequenceMap', ['shorter', 'in1'], ['mapped', 'unused'], { body: scanBody }],
    ['Optional', ['mapped'], ['maybe']],
    ['OptionalGetElement', ['maybe'], ['surely']],
    ['SequenceAt', ['pair', 'in2'], ['out1']],
    ['ConcatFromSequence', ['surely'], ['out0'], { axis: -1, new_axis: 1 }],
  ].map(([op], _, nodes) => [op, [x(3, 2), x(2), ints([1], [])], {}, { nodes, outputs: 2 }]),
];

// Rounding has no slope. tests/node/quantized.test.ts checks the gradient that passes straight through it.
const rounding = { isSteep: true };
const quantizedCases = [
  ['ms.MatMulNBits', [x(2, 2, 40), levels('uint8', 3, 3, 8), scales(9)], { ...packed, bits: 4 }],
  [
    'ms.MatMulNBits',
    [x(2, 40), levels('uint8', 3, 3, 8), scales(3, 3), levels('uint8', 3, 2), null, x(3)],
    { ...packed, bits: 4 },
  ],
  ['ms.MatMulNBits', [x(2, 40), levels('uint8', 3, 3, 8), scales(9), table(9)], { ...packed, bits: 4 }],
  ['ms.MatMulNBits', [x(2, 40), levels('uint8', 3, 3, 16), scales(9), levels('uint8', 9)], { ...packed, bits: 8 }],
  ['ms.MatMulNBits', [x(2, 40), levels('uint8', 3, 3, 4), scales(9)], { ...packed, bits: 2 }],
  ['ms.MatMulBnb4', [x(2, 16), levels('uint8', 16), scales(2)], { K: 16, N: 2, block_size: 16, quant_type: 1 }],
  [
    'ms.GatherBlockQuantized',
    [nibbles('int4', 5, 20), ints([4, 0, -1, 2], [2, 2]), scales(5, 2), nibbles('int4', 5, 2)],
    { block_size: 16 },
  ],
  [
    'ms.GatherBlockQuantized',
    [nibbles('uint4', 20, 2), ints([17, 3]), scales(2, 2)],
    { block_size: 16, quantize_axis: 0 },
  ],
  ['ms.GatherBlockQuantized', [levels('uint8', 5, 16), ints([4, 0]), scales(5, 2)], { block_size: 16 }],
  [
    'ms.GatherBlockQuantized',
    [levels('uint8', 5, 24), ints([4, 0]), scales(5, 3), levels('uint8', 5, 2)],
    { block_size: 16 },
  ],
  ['DequantizeLinear', [nibbles('int4', 3, 5), scales(3, 3)], { axis: 1, block_size: 2 }, { opset: 21 }],
  ['ms.DequantizeLinear', [levels('int8', 3, 2), scales(3), levels('int8', 3)], { axis: 0 }],
  ['QuantizeLinear', [x(3, 4), scales(4), levels('int8', 4)], {}, rounding],
  ['ms.QuantizeLinear', [x(3, 4), scales(), levels('uint8')], {}, rounding],
  ['DynamicQuantizeLinear', [x(3, 4)], {}, { ...rounding, outputs: 3 }],
  ['MatMulInteger', [levels('uint8', 2, 3000), levels('uint8', 3000, 2), null, levels('uint8', 2)]],
  [
    'ConvInteger',
    [levels('uint8', 1, 200, 3, 3), levels('uint8', 2, 200, 3, 3), levels('uint8')],
    { pads: [1, 0, 1, 0] },
  ],
  [
    'QLinearMatMul',
    [
      levels('uint8', 2, 3),
      scales(),
      levels('uint8'),
      levels('int8', 3, 2),
      scales(2),
      levels('int8', 2),
      fixed(floats([0.2], [])),
      levels('uint8'),
    ],
  ],
  [
    'QLinearConv',
    [
      levels('uint8', 1, 2, 3),
      scales(),
      levels('uint8'),
      levels('uint8', 2, 2, 2),
      scales(2),
      levels('uint8'),
      fixed(floats([0.3], [])),
      levels('uint8'),
      int32s([900, -300]),
    ],
  ],
  ['ms.DynamicQuantizeMatMul', [x(2, 3), levels('uint8', 3, 2), scales(2), levels('uint8', 2), x(2)], {}, rounding],
  [
    'ms.MatMulIntegerToFloat',
    [levels('uint8', 2, 3), levels('int8', 3, 2), scales(1), scales(2), levels('uint8', 1), levels('int8', 2), x(2)],
  ],
];

/**
 * `[operator, inputs, attributes?, {outputs?, opset?, nodes?, isSteep?}?]`. The values are named in0, in1, ... and
 * out0, out1, .... Where `isSteep`, finite differences would cross a jump.
 */
export const OPERATOR_CASES = [...attentionCases, ...layerCases, ...mathCases, ...structureCases, ...quantizedCases];
