// One matrix in each of the compact forms that files hold, beside the numbers that it stands for.
import { randomFloats } from './index.ts';

/** Lowest bits first, as ONNX packs them. */
function pack(codes, bits) {
  const bytes = new Uint8Array(Math.ceil((codes.length * bits) / 8));
  codes.forEach((code, index) => {
    bytes[Math.floor((index * bits) / 8)] |= (code & (2 ** bits - 1)) << ((index * bits) % 8);
  });
  return bytes;
}

const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));

const FLOATS = {
  float32: (values) => Float32Array.from(values),
  float16: (values) => Float16Array.from(values),
  bfloat16: (values) => Uint16Array.from(new Uint32Array(Float32Array.from(values).buffer), (bits) => bits >>> 16),
};

/** These have 7 bits, so every float type holds them exactly. */
const coarse = (random, count, step) => listOf(count, () => (1 + Math.floor(random() * 127)) * step);

function shortFloats(type) {
  return (random, rows, columns, name) => {
    const values = coarse(random, rows * columns, 2 ** -9).map((value) => (random() < 0.5 ? -value : value));
    return {
      values,
      initializers: { [`${name}.stored`]: { type, dims: [rows, columns], data: FLOATS[type](values) } },
      nodes: [['Cast', [`${name}.stored`], [name], { to: 1 }]],
    };
  };
}

/** With no `axis` there is one scale, and with no `block` one for each position along the axis. */
function dequantized(type, { axis, block, hasZeroPoints = true }) {
  const bits = Number(type.at(-1));
  const lowest = type.startsWith('u') ? 0 : -(2 ** (bits - 1));
  return (random, rows, columns, name) => {
    const codesOf = (count) => listOf(count, () => lowest + Math.floor(random() * 2 ** bits));
    const shape = [rows, columns];
    const blocks = shape.map((size, each) => (each === axis ? (block ?? 1) : block ? 1 : size));
    const [down, across] = shape.map((size, each) => Math.ceil(size / blocks[each]));
    const dims = block ? [down, across] : axis === undefined ? [] : [shape[axis]];
    const [codes, scales] = [codesOf(rows * columns), coarse(random, down * across, 2 ** (-8 - bits))];
    const zeroPoints = hasZeroPoints ? codesOf(down * across) : [];
    const values = codes.map((code, index) => {
      const at = Math.floor(index / columns / blocks[0]) * across + Math.floor((index % columns) / blocks[1]);
      return (code - (zeroPoints[at] ?? 0)) * scales[at];
    });
    const initializers = {
      [`${name}.codes`]: { type, dims: shape, data: pack(codes, bits) },
      [`${name}.scales`]: { type: 'float32', dims, data: FLOATS.float32(scales) },
      ...(hasZeroPoints && { [`${name}.zeros`]: { type, dims, data: pack(zeroPoints, bits) } }),
    };
    const attributes = { axis: axis ?? 0, block_size: block ?? 0 };
    return { values, initializers, nodes: [['DequantizeLinear', Object.keys(initializers), [name], attributes]] };
  };
}

/** Each takes `(random, rows, columns, name)`. Its `nodes` compute `name`, whose elements are `values`. */
export const MATRICES = {
  float16: shortFloats('float16'),
  bfloat16: shortFloats('bfloat16'),
  'uint8 with one scale': dequantized('uint8', {}),
  'int8 by row': dequantized('int8', { axis: 0 }),
  'int8 by column': dequantized('int8', { axis: 1, hasZeroPoints: false }),
  'int4 in blocks of rows': dequantized('int4', { axis: 0, block: 16 }),
  'uint4 in blocks of columns': dequantized('uint4', { axis: 1, block: 32 }),
  'int2 in blocks of 7 columns': dequantized('int2', { axis: 1, block: 7 }),
};

/** The inputs of MatMulNBits and GatherBlockQuantized. `values` has `rows` rows that are padded to whole blocks. */
export function blockRows(random, rows, columns, name, { bits, block, zeroPoints, scaleType = 'float32' }) {
  const blocks = Math.ceil(columns / block);
  const codesOf = (count) => listOf(count, () => Math.floor(random() * 2 ** bits));
  const [codes, scales] = [codesOf(rows * blocks * block), coarse(random, rows * blocks, 2 ** (-8 - bits))];
  const zeros = listOf(rows, () => (zeroPoints ? codesOf(blocks) : listOf(blocks, () => 2 ** (bits - 1))));
  const flat = zeros.flat();
  const zeroTensors = {
    packed: () => ({
      type: 'uint8',
      dims: [rows, Math.ceil((blocks * bits) / 8)],
      data: Buffer.concat(zeros.map((row) => pack(row, bits))),
    }),
    float: () => ({ type: scaleType, dims: [rows, blocks], data: FLOATS[scaleType](flat) }),
  };
  return {
    values: codes.map((code, index) => (code - flat[Math.floor(index / block)]) * scales[Math.floor(index / block)]),
    width: blocks * block,
    initializers: {
      [`${name}.codes`]: { type: 'uint8', dims: [rows, (blocks * block * bits) / 8], data: pack(codes, bits) },
      [`${name}.scales`]: { type: scaleType, dims: [rows, blocks], data: FLOATS[scaleType](scales) },
      ...(zeroPoints && { [`${name}.zeros`]: zeroTensors[zeroPoints]() }),
    },
  };
}

export const BLOCK_FORMS = [
  { bits: 4, block: 32 },
  { bits: 4, block: 16, zeroPoints: 'packed', scaleType: 'float16' },
  { bits: 2, block: 16, zeroPoints: 'packed' },
  { bits: 8, block: 64, zeroPoints: 'packed' },
  { bits: 4, block: 128, zeroPoints: 'float' },
];

/**
 * A layer `y = (x + shift) W` of each form, in which only `shift` trains, so that its gradient is the layer's input
 * gradient. `weightAt(k, n)` gives W.
 */
export function* compactLayers(random, [rows, depth, columns]) {
  const layer = (label, { initializers, nodes = [] }, product, weightAt) => ({
    label: `${label}, ${rows} x ${depth} x ${columns}`,
    weightAt,
    graph: {
      opset: 25,
      inputs: { x: { type: 'float32', dims: [rows, depth] } },
      outputs: { y: { type: 'float32', dims: [rows, columns] } },
      initializers: { shift: randomFloats(random, [rows, depth]), ...initializers },
      nodes: [...nodes, ['Add', ['x', 'shift'], ['h']], ...product],
    },
  });
  for (const [label, make] of Object.entries(MATRICES)) {
    const byInput = make(random, depth, columns, 'w');
    yield layer(label, byInput, [['MatMul', ['h', 'w'], ['y']]], (k, n) => byInput.values[k * columns + n]);
    const byOutput = make(random, columns, depth, 'w');
    const gemm = [['Gemm', ['h', 'w'], ['y'], { transB: 1 }]];
    yield layer(`${label}, transposed`, byOutput, gemm, (k, n) => byOutput.values[n * depth + k]);
  }
  for (const form of BLOCK_FORMS) {
    const weight = blockRows(random, columns, depth, 'w', form);
    weight.initializers['w.codes'].dims = [columns, weight.width / form.block, (form.block * form.bits) / 8];
    const attributes = { K: depth, N: columns, bits: form.bits, block_size: form.block };
    const product = [['ms.MatMulNBits', ['h', ...Object.keys(weight.initializers)], ['y'], attributes]];
    yield layer(`MatMulNBits ${JSON.stringify(form)}`, weight, product, (k, n) => weight.values[n * weight.width + k]);
  }
}

/** A lookup `y = table[ids]` of each form. `rowAt(id)` gives a row. */
export function* compactTables(random, size, width) {
  const lookup = (label, { initializers, nodes = [] }, gather, rowAt) => ({
    label: `${label}, ${size} x ${width}`,
    rowAt,
    graph: {
      opset: 25,
      inputs: { ids: { type: 'int64', dims: ['batch', 'length'] } },
      outputs: { y: { type: 'float32' } },
      initializers,
      nodes: [...nodes, ...gather],
    },
  });
  const gather = ['Gather', ['table', 'ids'], ['y']];
  for (const [label, make] of Object.entries(MATRICES)) {
    const table = make(random, size, width, 'table');
    yield lookup(label, table, [gather], (id) => table.values.slice(id * width, (id + 1) * width));
    const turned = make(random, width, size, 'turned');
    const turn = ['Transpose', ['turned'], ['table']];
    yield lookup(`${label}, transposed`, turned, [turn, gather], (id) =>
      listOf(width, (index) => turned.values[index * size + id]),
    );
  }
  for (const form of BLOCK_FORMS.filter(({ zeroPoints }) => zeroPoints !== 'float')) {
    const table = blockRows(random, size, width, 'table', form);
    const [codes, ...settings] = Object.keys(table.initializers);
    const nodes = [
      ['ms.GatherBlockQuantized', [codes, 'ids', ...settings], ['rows'], { bits: form.bits, block_size: form.block }],
      ['Cast', ['rows'], ['y'], { to: 1 }],
    ];
    const round = form.scaleType === 'float16' ? Math.f16round : Math.fround;
    yield lookup(`GatherBlockQuantized ${JSON.stringify(form)}`, table, nodes, (id) =>
      table.values.slice(id * table.width, (id + 1) * table.width).map(round),
    );
  }
}
