// Reads one array in NumPy's .npy format.
import { type Column, classColumn, type Numbers, product } from './column.ts';

function halfToFloat(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

function exactly(value: bigint): number {
  if (!Number.isSafeInteger(Number(value))) throw new Error(`${value} is too large a number`);
  return Number(value);
}

/** By NumPy's kind and size. The buffer is little-endian. */
const READERS: Record<string, (buffer: ArrayBuffer) => Numbers> = {
  b1: (buffer) => new Int8Array(buffer),
  i1: (buffer) => new Int8Array(buffer),
  u1: (buffer) => new Uint8Array(buffer),
  i2: (buffer) => new Int16Array(buffer),
  u2: (buffer) => new Uint16Array(buffer),
  i4: (buffer) => new Int32Array(buffer),
  u4: (buffer) => new Uint32Array(buffer),
  i8: (buffer) => Float64Array.from(new BigInt64Array(buffer), exactly),
  u8: (buffer) => Float64Array.from(new BigUint64Array(buffer), exactly),
  f2: (buffer) => Float32Array.from(new Uint16Array(buffer), halfToFloat),
  f4: (buffer) => new Float32Array(buffer),
  f8: (buffer) => new Float64Array(buffer),
};

function readHeader(file: Uint8Array): { type: string; isFortran: boolean; dims: number[]; start: number } {
  if (file.length < 12 || String.fromCharCode(...file.subarray(0, 6)) !== '\x93NUMPY')
    throw new Error('it is not a NumPy array');
  const view = new DataView(file.buffer, file.byteOffset);
  const [first, length] = file[6] === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  const header = new TextDecoder().decode(file.subarray(first, first + length));
  const shape = /'shape':\s*\(([^)]*)\)/.exec(header)?.[1];
  if (shape === undefined) throw new Error('its header is damaged');
  return {
    type: /'descr':\s*'([^']*)'/.exec(header)?.[1] ?? 'a record type',
    isFortran: /'fortran_order':\s*True/.test(header),
    dims: shape.match(/\d+/g)?.map(Number) ?? [],
    start: first + length,
  };
}

function inCOrder(values: Numbers, dims: readonly number[]): Numbers {
  const strides = dims.map((_, axis) => product(dims.slice(axis + 1)));
  const moved = values.slice();
  for (let from = 0; from < values.length; from++) {
    let [rest, to] = [from, 0];
    for (const [axis, length] of dims.entries()) {
      to += (rest % length) * (strides[axis] as number);
      rest = Math.floor(rest / length);
    }
    moved[to] = values[from] as number;
  }
  return moved;
}

function readTexts(units: Uint8Array | Uint32Array, width: number, count: number): string[] {
  return Array.from({ length: count }, (_, index) => {
    const text = units.subarray(index * width, (index + 1) * width);
    return (text instanceof Uint8Array ? new TextDecoder().decode(text) : String.fromCodePoint(...text)).replace(
      /\0+$/,
      '',
    );
  });
}

/** Strings become classes. */
export function readNpy(file: Uint8Array): Column {
  const { type, isFortran, dims, start } = readHeader(file);
  const [, order, kind = '', digits] = /^([<>|=])([a-zA-Z])(\d+)$/.exec(type) ?? [];
  const [width, read, isText] = [Number(digits), READERS[kind + digits], kind === 'U' || kind === 'S'];
  if (type === '|O') throw new Error('it holds Python objects, such as rows of different lengths');
  if (!read && !(isText && width > 0)) throw new Error(`it has ${type}, which is neither numbers nor text`);
  const size = product(dims) * width * (kind === 'U' ? 4 : 1);
  if (start + size > file.length) throw new Error('it is cut short');

  const bytes = file.slice(start, start + size);
  const unit = kind === 'U' ? 4 : width;
  if (order === '>')
    for (let offset = 0; offset < size; offset += unit) bytes.subarray(offset, offset + unit).reverse();
  const column = read
    ? { values: read(bytes.buffer), dims }
    : classColumn(readTexts(kind === 'U' ? new Uint32Array(bytes.buffer) : bytes, width, product(dims)), dims);
  return isFortran ? { ...column, values: inCOrder(column.values, dims) } : column;
}
