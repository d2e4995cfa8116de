// Seeded random graphs that are valid: odd shapes, broadcasting, empty and size-1 axes, and shared values.
import { Tensor } from 'gradlet';
import { floats, ints, onnxModel, randomFloats, seededRandom } from '../support/index.ts';

const LARGEST = 2500;
const sizeOf = (dims) => dims.reduce((product, size) => product * size, 1);

function broadcast(a, b) {
  const [long, short] = a.length >= b.length ? [a, b] : [b, a];
  const padded = [...long.slice(short.length).fill(1), ...short];
  if (long.some((size, axis) => size !== padded[axis] && size !== 1 && padded[axis] !== 1)) return undefined;
  return long.map((size, axis) => (size === 1 ? padded[axis] : size));
}

class Builder {
  nodes = [];
  initializers = {};
  weights = [];
  values = [];
  hasEmptyProduct = false;

  constructor(seed) {
    this.random = seededRandom(seed);
    this.allowsEmpty = this.chance(0.15);
  }

  chance = (share) => this.random() < share;
  between = (low, high) => low + Math.floor(this.random() * (high - low + 1));
  pick = (list) => list[this.between(0, list.length - 1)];
  size = () => (this.allowsEmpty && this.chance(0.15) ? 0 : this.pick([1, 1, 2, 2, 3, 3, 4, 5, 7, 9, 17, 33]));
  axisOf = ({ dims }) => this.between(0, dims.length - 1);
  /** The same axis, counted from either end. */
  spelt = (axis, { dims }) => (this.chance(0.5) ? axis : axis - dims.length);

  shape(rank = this.between(0, 4)) {
    const dims = Array.from({ length: rank }, this.size);
    return sizeOf(dims) <= LARGEST / 2 ? dims : this.shape(rank);
  }

  constant(tensor) {
    const name = `c${Object.keys(this.initializers).length}`;
    this.initializers[name] = tensor;
    return { name, dims: tensor.dims };
  }

  list = (numbers, dims) => this.constant(ints(numbers, dims));

  weight(dims, scale = 1) {
    const value = this.constant(randomFloats(this.random, dims, -scale, scale));
    this.weights.push(value.name);
    return value;
  }

  /** An earlier value whose shape passes `fits`, or else a new weight. */
  operand(fits, dims, scale) {
    const earlier = this.values.filter((value) => fits(value.dims));
    return earlier.length > 0 && this.chance(0.6) ? this.pick(earlier) : this.weight(dims, scale);
  }

  partnerOf({ dims }) {
    const own = dims
      .slice(this.between(0, dims.length))
      .map((size) => (this.chance(0.3) ? 1 : size === 1 ? this.size() : size));
    return this.operand((other) => broadcast(dims, other), own);
  }

  /** Adds nothing if the result would be too large. */
  add(op, inputs, dims, attributes) {
    if (this.nodes.length > 0 && (sizeOf(dims) > LARGEST || dims.length > 5)) return;
    const value = { name: `v${this.nodes.length}`, dims };
    this.nodes.push([op, inputs.map(({ name }) => name), [value.name], attributes]);
    this.values.push(value);
  }

  /** Settings for a convolution or a pool, or nothing if `x` is no image. */
  window({ dims }) {
    if (dims.length < 3 || sizeOf(dims) === 0) return undefined;
    const sizes = dims.slice(2);
    const isCommon = this.chance(0.4);
    const each = (common, make) => sizes.map((_, axis) => (isCommon ? common : make(axis)));
    const kernel_shape = each(3, () => this.between(1, 3));
    const [strides, dilations] = [each(1, () => this.between(1, 3)), each(1, () => this.between(1, 2))];
    const pads = [0, 1].flatMap(() => each(1, (axis) => this.between(0, kernel_shape[axis] - 1)));
    const spans = kernel_shape.map((size, axis) => (size - 1) * dilations[axis] + 1);
    const padding = (axis) => pads[axis] + pads[axis + sizes.length];
    return {
      attributes: { kernel_shape, strides, dilations, pads },
      down: sizes.map((size, axis) => Math.floor((size + padding(axis) - spans[axis]) / strides[axis]) + 1),
      up: sizes.map((size, axis) => (size - 1) * strides[axis] + spans[axis] - padding(axis)),
      group: this.pick([1, 1, ...[2, 3, dims[1]].filter((count) => dims[1] % count === 0)]),
    };
  }
}

const UNARY = [
  'Relu',
  'Tanh',
  'Sigmoid',
  'Neg',
  'Abs',
  'Softplus',
  'Erf',
  'LeakyRelu',
  'HardSwish',
  'Gelu',
  'Elu',
  'Identity',
];

function binary(g, x) {
  const other = g.partnerOf(x);
  g.add(
    g.pick(['Add', 'Add', 'Sub', 'Mul', 'Mul', 'Max', 'Min']),
    g.chance(0.5) ? [x, other] : [other, x],
    broadcast(x.dims, other.dims),
  );
}

/** Each adds a node that reads `x`, if its shape allows. */
const ON_ANY_RANK = [
  (g, x) => g.add(g.pick(UNARY), [x], x.dims),
  (g, x) => g.add(g.pick(UNARY), [x], x.dims),
  binary,
  binary,
  binary,
  (g, x) => g.add('Div', [x, g.constant(randomFloats(g.random, x.dims.slice(-1), 0.5, 2))], x.dims),
  (g, x) => g.add('Clip', [x, ...[-0.4, 0.7].map((bound) => g.constant(floats([bound], [])))], x.dims),
  (g, x) => {
    const other = g.partnerOf(x);
    const mask = new Tensor(
      'bool',
      Array.from({ length: sizeOf(other.dims) }, () => g.chance(0.5)),
      other.dims,
    );
    g.add('Where', [g.constant(mask), x, other], broadcast(x.dims, other.dims));
  },
  (g, x) => {
    const dims = [g.size(), ...x.dims.map((size) => (size === 1 ? g.size() : size))];
    g.add('Expand', [x, g.list(dims)], dims);
  },
  (g, x) => {
    const axis = g.between(0, x.dims.length);
    g.add('Unsqueeze', [x, g.list([axis])], x.dims.toSpliced(axis, 0, 1));
  },
];

const ALONG_AN_AXIS = [
  (g, x) => {
    const perm = [...x.dims.keys()]
      .map((axis) => [g.random(), axis])
      .sort(([a], [b]) => a - b)
      .map(([, axis]) => axis);
    g.add(
      'Transpose',
      [x],
      perm.map((axis) => x.dims[axis]),
      { perm },
    );
  },
  (g, x, axis) => {
    const dims = g.pick([x.dims.toReversed(), [sizeOf(x.dims.slice(0, axis)), sizeOf(x.dims.slice(axis))]]);
    g.add('Reshape', [x, g.list(dims)], dims, { allowzero: 1 });
  },
  (g, x, axis) => {
    if (x.dims[axis] === 0) return;
    const [start, step] = [g.between(0, x.dims[axis] - 1), g.pick([1, 1, 2, 3, -1, -2])];
    const most = Math.ceil((step > 0 ? x.dims[axis] - start : start + 1) / Math.abs(step));
    const count = g.between(g.allowsEmpty ? 0 : 1, most);
    const end = start + count * step;
    const settings = [start, end < 0 ? -(2 ** 40) : end, g.spelt(axis, x), step];
    g.add('Slice', [x, ...settings.map((number) => g.list([number]))], x.dims.with(axis, count));
  },
  (g, x, axis) => {
    const fits = (dims) =>
      dims.length === x.dims.length && dims.every((size, at) => at === axis || size === x.dims[at]);
    const other = g.operand(fits, x.dims.with(axis, g.size()));
    g.add('Concat', [x, other], x.dims.with(axis, x.dims[axis] + other.dims[axis]), { axis: g.spelt(axis, x) });
  },
  (g, x, axis) => {
    const mode = x.dims[axis] > 2 && sizeOf(x.dims) > 0 ? g.pick(['constant', 'reflect', 'edge']) : 'constant';
    const pads = [g.between(0, 2), g.between(0, 2)];
    const inputs = [x, g.list(pads), g.constant(floats([0.5], [])), g.list([axis])];
    g.add('Pad', inputs, x.dims.with(axis, x.dims[axis] + pads[0] + pads[1]), { mode });
  },
  (g, x, axis) =>
    g.add('Tile', [x, g.list(x.dims.map((_, at) => (at === axis ? 2 : 1)))], x.dims.with(axis, 2 * x.dims[axis])),
  (g, x, axis) => {
    if (x.dims[axis] === 0) return;
    const dims = g.shape(g.between(0, 1));
    const indices = Array.from({ length: sizeOf(dims) }, () => g.between(-x.dims[axis], x.dims[axis] - 1));
    g.add('Gather', [x, g.list(indices, dims)], x.dims.toSpliced(axis, 1, ...dims), { axis });
  },
  (g, x, axis) =>
    g.add('CumSum', [x, g.list([axis], [])], x.dims, { reverse: g.between(0, 1), exclusive: g.between(0, 1) }),
  (g, x, axis) => g.add(g.pick(['Softmax', 'LogSoftmax']), [x], x.dims, { axis: g.spelt(axis, x) }),
  (g, x, axis) => {
    const [axes, keepdims] = [[...new Set([axis, g.axisOf(x)])], g.between(0, 1)];
    const op =
      sizeOf(x.dims) === 0
        ? 'ReduceSum'
        : g.pick(['ReduceSum', 'ReduceMean', 'ReduceMax', 'ReduceMin', 'ReduceLogSumExp']);
    g.add(
      op,
      [x, g.list(axes)],
      x.dims.flatMap((size, at) => (axes.includes(at) ? (keepdims ? [1] : []) : [size])),
      { keepdims },
    );
  },
  (g, x, axis) => {
    if (sizeOf(x.dims) === 0) return;
    g.add('LayerNormalization', [x, g.weight(x.dims.slice(axis)), g.weight(x.dims.slice(axis))], x.dims, {
      axis,
      epsilon: 0.1,
    });
  },
  (g, x) => {
    if (x.dims.length < 2) return;
    const channels = (low, high) => g.constant(randomFloats(g.random, [x.dims[1]], low, high));
    g.add(
      'BatchNormalization',
      [x, g.weight([x.dims[1]]), g.weight([x.dims[1]]), channels(-1, 1), channels(0.5, 2)],
      x.dims,
    );
  },
  ...Array(2).fill((g, x) => {
    const [depth, batch] = [x.dims.at(-1), x.dims.slice(0, -2)];
    g.hasEmptyProduct ||= depth === 0;
    const fits = (dims) => dims.length > 1 && dims.at(-2) === depth && broadcast(batch, dims.slice(0, -2));
    const other = g.operand(fits, [...(g.chance(0.3) ? batch : []), depth, g.size()], 1 / Math.sqrt(depth || 1));
    g.add(
      'MatMul',
      [x, other],
      [...broadcast(batch, other.dims.slice(0, -2)), ...x.dims.slice(-2, -1), other.dims.at(-1)],
    );
  }),
  (g, x) => {
    if (x.dims.length !== 2) return;
    const [transA, transB, columns] = [g.between(0, 1), g.between(0, 1), g.size()];
    const [rows, depth] = transA ? x.dims.toReversed() : x.dims;
    g.hasEmptyProduct ||= depth === 0;
    const inputs = [
      x,
      g.weight(transB ? [columns, depth] : [depth, columns], 0.5),
      g.weight(g.pick([[columns], [rows, 1], []])),
    ];
    g.add('Gemm', inputs, [rows, columns], { transA, transB, alpha: 0.75, beta: -1.5 });
  },
  ...Array(2).fill((g, x) => {
    const { attributes, down, group } = g.window(x) ?? {};
    if (!down?.every((size) => size > 0)) return;
    const filters = [group * g.pick([1, 2, 5, 16]), x.dims[1] / group, ...attributes.kernel_shape];
    const inputs = [x, g.weight(filters, 1 / Math.sqrt(sizeOf(filters.slice(1)))), g.weight([filters[0]])];
    g.add('Conv', inputs, [x.dims[0], filters[0], ...down], { ...attributes, group });
  }),
  (g, x) => {
    const { attributes, up, group } = g.window(x) ?? {};
    if (!up?.every((size) => size > 0)) return;
    const filters = [x.dims[1], g.between(1, 3), ...attributes.kernel_shape];
    g.add('ConvTranspose', [x, g.weight(filters, 0.4)], [x.dims[0], group * filters[1], ...up], {
      ...attributes,
      group,
    });
  },
  (g, x) => {
    const { attributes, down } = g.window(x) ?? {};
    // A dilated window could hold nothing but padding.
    if (!down?.every((size) => size > 0) || attributes.dilations.includes(2)) return;
    const [op, more] = g.pick([['MaxPool'], ['AveragePool', { count_include_pad: g.between(0, 1) }]]);
    g.add(op, [x], [...x.dims.slice(0, 2), ...down], { ...attributes, ...more });
  },
];

/** Its output `score` is the sum of the other outputs' elements, each times its number in `mixes`. */
export function randomGraph(seed) {
  const g = new Builder(seed);
  const dims = g.shape(g.between(1, 4)).map((size, axis) => (axis === 0 ? Math.max(size, 1) : size));
  const feeds = { x: randomFloats(g.random, dims) };
  g.add('Add', [{ name: 'x' }, g.weight(dims)], dims);
  for (const count = g.between(2, 14); g.nodes.length < count; ) {
    const x = g.chance(0.65) ? g.values.at(-1) : g.pick(g.values);
    g.pick(x.dims.length > 0 ? [...ON_ANY_RANK, ...ALONG_AN_AXIS] : ON_ANY_RANK)(g, x, g.axisOf(x));
  }

  const read = new Set(g.nodes.flatMap(([, inputs]) => inputs));
  const results = g.values.filter(({ name }) => !read.has(name) || g.chance(0.1));
  const mixes = Object.fromEntries(results.map(({ name, dims }) => [name, randomFloats(g.random, dims)]));
  const scoring = results.flatMap(({ name }) => [
    ['Mul', [name, g.constant(mixes[name]).name], [`${name}.mixed`]],
    ['ReduceSum', [`${name}.mixed`], [`${name}.sum`], { keepdims: 0 }],
  ]);
  const model = onnxModel({
    opset: 20,
    inputs: feeds,
    outputs: Object.fromEntries(['score', ...Object.keys(mixes)].map((name) => [name, { type: 'float32' }])),
    initializers: g.initializers,
    nodes: [...g.nodes, ...scoring, ['Sum', results.map(({ name }) => `${name}.sum`), ['score']]],
  });
  const shapes = Object.fromEntries(results.map(({ name, dims }) => [name, dims]));
  return {
    model,
    feeds,
    mixes,
    shapes,
    weights: g.weights.filter((name) => read.has(name)),
    nodes: g.nodes,
    hasEmptyProduct: g.hasEmptyProduct,
  };
}
