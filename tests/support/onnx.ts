// Writes small ONNX models. The numbers are the field numbers of onnx.proto.

const TYPES = {
  float32: 1,
  uint8: 2,
  int8: 3,
  uint16: 4,
  int16: 5,
  int32: 6,
  int64: 7,
  string: 8,
  bool: 9,
  float16: 10,
  float64: 11,
  uint32: 12,
  uint64: 13,
  complex64: 14,
  bfloat16: 16,
  uint4: 21,
  int4: 22,
  int2: 26,
};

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

/**
 * Whole numbers become integer attributes; `{float: 1}` forces a float. A graph is given as for `onnxModel`, and
 * `{reference}` stands for an attribute of a function's caller.
 */
function attribute([name, value], field = 5) {
  const wrap = (kind, ...fields) => message(field, message(1, name), integer(20, kind), ...fields);
  if (value.nodes) return wrap(5, graph(6, value));
  if (value.dims) return wrap(4, tensor(5, '', value));
  if (value.reference) return wrap(1, message(21, value.reference));
  if (Array.isArray(value) && typeof value[0] === 'string')
    return wrap(
      8,
      value.map((item) => message(9, item)),
    );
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

const texts = (field, list) => list.map((text) => message(field, text));
const DOMAINS = { ms: 'com.microsoft', local: 'local' };

/** `op` may start with "ms." for the com.microsoft domain, or with "local." for a function. */
function node([op, inputs, outputs, attributes = {}, name = ''], field = 1) {
  const [type, domain] = op.split('.').reverse();
  return message(
    field,
    texts(1, inputs),
    texts(2, outputs),
    message(3, name),
    message(4, type),
    message(7, DOMAINS[domain] ?? ''),
    Object.entries(attributes).map((entry) => attribute(entry)),
  );
}

function declaration(field, name, { type, dims, isSequence }) {
  if (type === undefined) return message(field, message(1, name));
  const sizes = dims?.map((size) => message(1, typeof size === 'string' ? message(2, size) : integer(1, size)));
  const tensorType = message(1, integer(1, TYPES[type]), sizes ? message(2, sizes) : []);
  return message(field, message(1, name), message(2, isSequence ? message(4, message(1, tensorType)) : tensorType));
}

const each = (record, write) => Object.entries(record).map(([name, value]) => write(name, value));

function graph(field, { nodes, inputs = {}, outputs, initializers = {}, sparse = {} }) {
  return message(
    field,
    nodes.map((description) => node(description)),
    message(2, 'test'),
    each(initializers, (name, value) => tensor(5, name, value)),
    each(inputs, (name, value) => declaration(11, name, value)),
    each(outputs, (name, value) => declaration(12, name, value)),
    each(sparse, (name, { values, indices, dims }) =>
      message(
        15,
        tensor(1, name, values),
        tensor(2, '', indices),
        dims.map((size) => integer(3, size)),
      ),
    ),
  );
}

/** Each node is `[op, inputs, outputs, attributes?, name?]`. Inputs and outputs map names to `{type?, dims?}`. */
export function onnxModel({ opset = 17, producer = '', functions = {}, ...main }) {
  const imports = (field) => [
    message(field, integer(2, opset)),
    ...Object.values(DOMAINS).map((domain) => message(field, message(1, domain), integer(2, 1))),
  ];
  const defined = each(functions, (name, { inputs, outputs, nodes, defaults = {} }) =>
    message(
      25,
      message(1, name),
      texts(4, inputs),
      texts(5, outputs),
      nodes.map((description) => node(description, 7)),
      imports(9),
      message(10, 'local'),
      Object.entries(defaults).map((entry) => attribute(entry, 11)),
    ),
  );
  return new Uint8Array(
    Buffer.concat([integer(1, 8), message(2, producer), graph(7, main), ...imports(8), ...defined]),
  );
}
