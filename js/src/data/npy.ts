// NumPy's .npy format, by the rules of the gradlet command. An error's message is a clause about "it", the array.
import { bytesOf, joinBytes } from '../base/arrays.js';

const MAGIC = '\x93NUMPY';
const HEADER_ALIGNMENT = 64;
const MOST_AXES = 64;

export type Numbers =
  Uint8Array | Int8Array | Uint16Array | Int16Array | Uint32Array | Int32Array | Float32Array | Float64Array;

export interface NpyHeader {
  /** Such as `<f4`. */
  type: string;
  dims: number[];
  isFortran: boolean;
  elements: Uint8Array;
}

export const sizeOf = (dims: readonly number[]): number => dims.reduce((size, length) => size * length, 1);

/** The elements of NumPy's `.T`, in row-major order. */
export function transposed<Values extends Numbers | string[]>(values: Values, dims: readonly number[]): Values {
  const moved = values.slice() as Values;
  const strides = dims.map((_, axis) => sizeOf(dims.slice(0, axis)));
  let next = 0;
  function copy(axis: number, start: number): void {
    const [length = 1, stride = 1, isLast] = [dims[axis], strides[axis], axis >= dims.length - 1];
    for (let index = 0; index < length; index++) {
      if (isLast) moved[start + index * stride] = values[next++] as never;
      else copy(axis + 1, start + index * stride);
    }
  }
  if (values.length > 0) copy(0, 0);
  return moved;
}

function halfToFloat(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

function exactly(value: bigint): number {
  if (!Number.isSafeInteger(Number(value))) throw new Error(`it holds ${value}, which is too large a number`);
  return Number(value);
}

/** By NumPy's kind and size. The buffer is little-endian. */
const READERS = new Map<string, (buffer: ArrayBuffer) => Numbers>([
  ['b1', (buffer) => new Int8Array(buffer)],
  ['i1', (buffer) => new Int8Array(buffer)],
  ['u1', (buffer) => new Uint8Array(buffer)],
  ['i2', (buffer) => new Int16Array(buffer)],
  ['u2', (buffer) => new Uint16Array(buffer)],
  ['i4', (buffer) => new Int32Array(buffer)],
  ['u4', (buffer) => new Uint32Array(buffer)],
  ['i8', (buffer) => Float64Array.from(new BigInt64Array(buffer), exactly)],
  ['u8', (buffer) => Float64Array.from(new BigUint64Array(buffer), exactly)],
  ['f2', (buffer) => Float32Array.from(new Uint16Array(buffer), halfToFloat)],
  ['f4', (buffer) => new Float32Array(buffer)],
  ['f8', (buffer) => new Float64Array(buffer)],
]);

function readTexts(units: Uint8Array | Uint32Array, width: number): string[] {
  return Array.from({ length: units.length / width }, (_, index) => {
    const all = units.subarray(index * width, (index + 1) * width);
    let length = width;
    while (length > 0 && all[length - 1] === 0) length--;
    const text = all.subarray(0, length);
    return text instanceof Uint8Array
      ? new TextDecoder().decode(text)
      : Array.from(text, (code) => String.fromCodePoint(code)).join('');
  });
}

export function readHeader(file: Uint8Array): NpyHeader {
  if (file.length < 12 || String.fromCharCode(...file.subarray(0, MAGIC.length)) !== MAGIC)
    throw new Error('it is not a NumPy array');
  const view = new DataView(file.buffer, file.byteOffset);
  const version = view.getUint8(6);
  if (version < 1 || version > 3) throw new Error(`it has version ${version} of the .npy format, and 1 to 3 are known`);
  const [start, length] = version === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  // The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
  const literal = new TextDecoder().decode(file.subarray(start, start + length));
  const member = (key: string, value: string): string | undefined =>
    new RegExp(`['"]${key}['"]\\s*:\\s*${value}`).exec(literal)?.[1];
  const type = member('descr', '(\\[)') ? 'a record type' : member('descr', `['"]([^'"]{1,32})['"]`);
  const order = member('fortran_order', '(True|False)');
  const dims = member('shape', '\\(([\\d\\sL,]{0,2000})\\)')?.split(/\D+/).filter(Boolean).map(Number);
  if (!type || !order || !dims || dims.length > MOST_AXES || start + length > file.length)
    throw new Error('its header is damaged');
  return { type, dims, isFortran: order === 'True', elements: file.subarray(start + length) };
}

/** In row-major order. */
export function readValues({ type, dims, isFortran, elements }: NpyHeader): Numbers | string[] {
  const [, order, kind = '', digits] = /^([<>|=]?)([a-zA-Z])(\d*)$/.exec(type) ?? [];
  const [width, read] = [Number(digits), READERS.get(kind + digits)];
  if (kind === 'O') throw new Error('it holds Python objects, such as rows of different lengths');
  if (!read && !(/[US]/.test(kind) && width > 0)) throw new Error(`it has ${type}, which is neither numbers nor text`);
  const size = sizeOf(dims) * width * (kind === 'U' ? 4 : 1);
  if (size !== elements.length) throw new Error('it has more or fewer bytes than its shape needs');

  // A Buffer's own `slice` would not copy.
  const bytes = new Uint8Array(elements);
  const unit = { U: 4, S: 1 }[kind] ?? width;
  for (let at = 0; order === '>' && at < size; at += unit) bytes.subarray(at, at + unit).reverse();
  const values = read?.(bytes.buffer) ?? readTexts(kind === 'U' ? new Uint32Array(bytes.buffer) : bytes, width);
  return isFortran ? transposed(values, [...dims].reverse()) : values;
}

export function writeFloats({ dims, data }: { dims: readonly number[]; data: Float32Array }): Uint8Array {
  const shape = dims.length === 1 ? `${dims[0]},` : dims.join(', ');
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape}), }`;
  const length = Math.ceil((header.length + 11) / HEADER_ALIGNMENT) * HEADER_ALIGNMENT - 10;
  const start = `${MAGIC}\x01\x00${String.fromCharCode(length & 0xff, length >> 8)}${header.padEnd(length - 1)}\n`;
  return joinBytes([Uint8Array.from(start, (letter) => letter.charCodeAt(0)), bytesOf(data)]);
}
