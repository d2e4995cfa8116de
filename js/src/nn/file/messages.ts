// The messages of onnx.proto that a model needs. The numbers are those of their fields.
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { demand } from '../mistakes.js';
import { isKnown, product } from '../values/dims.js';
import { type Attribute, type Edge, type Random, type Stored, TYPES } from '../values/graph.js';

/** A number is an integer, and a `Float32Array` is floats. */
type Field = number | string | Uint8Array | Float32Array | Message | undefined;
/** An array is a repeated field. */
export interface Message {
  [fieldNumber: number]: Field | readonly Field[];
}

function write(writer: BinaryWriter, message: Message): BinaryWriter {
  for (const [key, fields] of Object.entries(message)) {
    const tag = (type: WireType): BinaryWriter => writer.tag(Number(key), type);
    for (const field of [fields].flat() as Field[]) {
      if (typeof field === 'number') tag(WireType.Varint).int64(field);
      else if (typeof field === 'string') tag(WireType.LengthDelimited).string(field);
      else if (field instanceof Uint8Array) tag(WireType.LengthDelimited).bytes(field);
      else if (field instanceof Float32Array) for (const number of field) tag(WireType.Bit32).float(number);
      else if (field) write(tag(WireType.LengthDelimited).fork(), field).join();
    }
  }
  return writer;
}

export const encode = (message: Message): Uint8Array<ArrayBuffer> => write(new BinaryWriter(), message).finish();

export function tensorMessage(edge: Edge, random: Random, name: string): Message {
  const { dtype, shape, source } = edge;
  const [type, Elements] = TYPES[dtype];
  const elements = new Elements(Number(product(shape)));
  for (let index = 0; index < elements.length; index++) {
    const element = (source as Stored).fill(index, random);
    const fits = dtype === 'float32' ? !Number.isNaN(Number(element)) : Number.isInteger(Number(element));
    if (!fits) demand(fits, `value of '${name}'`, dtype, element);
    elements[index] = dtype === 'int64' ? BigInt(element) : Number(element);
  }
  return { 1: shape, 2: type, 8: name, 9: new Uint8Array(elements.buffer) };
}

export function valueMessage([name, { dtype, shape }]: readonly [string, Edge]): Message {
  const dims = shape.map((dim) => (isKnown(dim) ? { 1: dim } : { 2: dim.includes('?') ? undefined : dim }));
  return { 1: name, 2: { 1: { 1: TYPES[dtype][0], 2: { 1: dims } } } };
}

/** JavaScript cannot tell 1 from 1.0, so the attributes that ONNX defines as floats go by their names. */
const FLOAT_ATTRIBUTE = /(alpha|beta|gamma|epsilon|momentum|bias|lambd|scale|mean|low|high|seed|clip)$/;

export function attributeMessage(name: string, given: Attribute): Message {
  const items = [given].flat() as number[];
  const isFloat = FLOAT_ATTRIBUTE.test(name) || items.some((item) => item % 1);
  // The fields of one float, integer and string are 2, 3 and 4, and those of lists come five later. The number of the
  // attribute's type is one less than that of its field.
  const single = typeof items[0] === 'string' ? 4 : isFloat ? 2 : 3;
  const field = Array.isArray(given) ? single + 5 : single;
  return {
    1: name,
    [field]: single === 2 ? Float32Array.from(items) : single === 3 ? items.map(Number) : items,
    20: field - 1,
  };
}
