// Arrays of floats in NumPy's .npy format.
import { bytesOf, joinBytes } from '../base/arrays.js';

const MAGIC = '\x93NUMPY';
const HEADER_ALIGNMENT = 64;

export interface Floats {
  dims: readonly number[];
  data: Float32Array;
}

export const sizeOf = (dims: readonly number[]): number => dims.reduce((size, length) => size * length, 1);

/** The same as NumPy's `.T`. */
export function reverseAxes({ dims, data }: Floats): Floats {
  const moved = new Float32Array(data.length);
  const strides = dims.map((_, axis) => sizeOf(dims.slice(0, axis)));
  let next = 0;
  function copy(axis: number, start: number): void {
    const [length = 1, stride = 1, isLast] = [dims[axis], strides[axis], axis >= dims.length - 1];
    for (let index = 0; index < length; index++) {
      if (isLast) moved[start + index * stride] = data[next++] as number;
      else copy(axis + 1, start + index * stride);
    }
  }
  copy(0, 0);
  return { dims: [...dims].reverse(), data: moved };
}

function halfToFloat(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 0x1f, bits & 0x3ff];
  if (exponent === 0x1f) return Number.NaN;
  const magnitude = exponent === 0 ? fraction * 2 ** -24 : (0x400 + fraction) * 2 ** (exponent - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

/** Servers send more than float32: FedAdam, for one, turns weights into float64. */
const READERS = new Map<string, { width: number; read(buffer: ArrayBuffer): Float32Array }>([
  ['<f2', { width: 2, read: (buffer) => Float32Array.from(new Uint16Array(buffer), halfToFloat) }],
  ['<f4', { width: 4, read: (buffer) => new Float32Array(buffer) }],
  ['<f8', { width: 8, read: (buffer) => new Float32Array(new Float64Array(buffer)) }],
]);

export interface NpyHeader {
  /** Such as `<f4`. */
  type: string;
  dims: number[];
  isFortran: boolean;
  elements: Uint8Array;
}

/** `undefined` if the file is not in this format. */
export function readHeader(file: Uint8Array): NpyHeader | undefined {
  if (file.length < 12 || String.fromCharCode(...file.subarray(0, MAGIC.length)) !== MAGIC) return undefined;
  const view = new DataView(file.buffer, file.byteOffset);
  const end = file[6] === 1 ? 10 + view.getUint16(8, true) : 12 + view.getUint32(8, true);
  const text = new TextDecoder().decode(file.subarray(10, end));
  const [, type = 'a record type'] = /'descr': *'([^']{1,32})'/.exec(text) ?? [];
  const [, shape] = /'shape': *\(([\d, ]{0,400})\)/.exec(text) ?? [];
  if (shape === undefined) return undefined;
  const dims = Array.from(shape.matchAll(/\d+/g), Number);
  return { type, dims, isFortran: /'fortran_order': *True/.test(text), elements: file.subarray(end) };
}

export const holdsFloats = ({ type }: NpyHeader): boolean => READERS.has(type);

/** `undefined` if the file holds something else, or the wrong amount. */
export function readFloats({ type, dims, isFortran, elements }: NpyHeader): Floats | undefined {
  const reader = READERS.get(type);
  if (reader === undefined || elements.length !== reader.width * sizeOf(dims)) return undefined;
  const data = reader.read(elements.slice().buffer);
  return isFortran ? reverseAxes({ dims: [...dims].reverse(), data }) : { dims, data };
}

export function writeFloats({ dims, data }: Floats): Uint8Array {
  const shape = dims.length === 1 ? `${dims[0]},` : dims.join(', ');
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape}), }`;
  const length = Math.ceil((header.length + 11) / HEADER_ALIGNMENT) * HEADER_ALIGNMENT - 10;
  const start = `${MAGIC}\x01\x00${String.fromCharCode(length & 0xff, length >> 8)}${header.padEnd(length - 1)}\n`;
  return joinBytes([Uint8Array.from(start, (letter) => letter.charCodeAt(0)), bytesOf(data)]);
}
