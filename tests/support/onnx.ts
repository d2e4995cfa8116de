// Writes small ONNX models. The numbers are the field numbers of onnx.proto.

const TYPES = { float32: 1, uint8: 2, int32: 6, int64: 7, string: 8, bool: 9, float16: 10, float64: 11 };

function varint(value) {
  const bytes = [];
  for (let rest = BigInt.asUintN(64, BigInt(value)); bytes.length === 0 || rest > 0n; rest >>= 7n) {
    bytes.push(Number(rest & 127n) | (rest > 127n ? 128 : 0));
  }
  return Buffer.from(bytes);
}

const raw = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);
const integer = (field, value) => Buffer.concat([varint(field * 8), varint(value)]);
const real = (field, value) => Buffer.concat([varint(field * 8 + 5), raw(Float32Array.of(value))]);

function message(field, ...parts) {
  const body = Buffer.concat(parts.flat().map((part) => Buffer.from(part)));
  return Buffer.concat([varint(field * 8 + 2), varint(body.length), body]);
}

function tensor(field, name, { type, dims, data, sideFile }) {
  const place = Object.entries(sideFile ?? {}).map(([key, value]) =>
    message(13, message(1, key), message(2, String(value))),
  );
  const contents = sideFile ? [...place, integer(14, 1)] : [message(9, raw(data))];
  return message(
    field,
    dims.map((size) => integer(1, size)),
    integer(2, TYPES[type]),
    message(8, name),
    contents,
  );
}

/** Whole numbers become integer attributes; `{float: 1}` forces a float. */
function attribute([name, value]) {
  const wrap = (kind, ...fields) => message(5, message(1, name), integer(20, kind), ...fields);
  if (typeof value === 'string') return wrap(3, message(4, value));
  if (Number.isInteger(value)) return wrap(2, integer(3, value));
  if (!Array.isArray(value)) return wrap(1, real(2, value.float ?? value));
  return value.every(Number.isInteger)
    ? wrap(
        7,
        value.map((item) => integer(8, item)),
      )
    : wrap(
        6,
        value.map((item) => real(7, item.float ?? item)),
      );
}

/** `op` may start with "ms." for the com.microsoft domain. */
function node([op, inputs, outputs, attributes = {}]) {
  const names = (field, list) => list.map((name) => message(field, name));
  const domain = message(7, op.startsWith('ms.') ? 'com.microsoft' : '');
  return message(
    1,
    names(1, inputs),
    names(2, outputs),
    message(4, op.replace('ms.', '')),
    domain,
    Object.entries(attributes).map(attribute),
  );
}

function declaration(field, name, { type, dims, isSequence }) {
  if (type === undefined) return message(field, message(1, name));
  const sizes = dims?.map((size) => message(1, typeof size === 'string' ? message(2, size) : integer(1, size)));
  const tensorType = message(1, integer(1, TYPES[type]), sizes ? message(2, sizes) : []);
  return message(field, message(1, name), message(2, isSequence ? message(4, message(1, tensorType)) : tensorType));
}

/** Each node is `[op, inputs, outputs, attributes?]`. Inputs and outputs map names to `{type?, dims?}`. */
export function onnxModel({ nodes, inputs = {}, outputs, initializers = {}, opset = 17 }) {
  const each = (record, write) => Object.entries(record).map(([name, value]) => write(name, value));
  const graph = message(
    7,
    nodes.map(node),
    message(2, 'test'),
    each(initializers, (name, value) => tensor(5, name, value)),
    each(inputs, (name, value) => declaration(11, name, value)),
    each(outputs, (name, value) => declaration(12, name, value)),
  );
  const opsets = [message(8, integer(2, opset)), message(8, message(1, 'com.microsoft'), integer(2, 1))];
  return new Uint8Array(Buffer.concat([integer(1, 8), graph, ...opsets]));
}
