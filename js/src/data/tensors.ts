// Tensors as users give them: their types, and what makes one valid.
import type { Tensor } from 'onnxruntime-common';
import { classOf } from '../base/arrays.js';
import { ErrorCode, GradletError, invalidArgument } from '../base/errors.js';
import type { Feeds } from '../types/feeds.js';

export interface ArrayClass {
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike): ArrayBufferView;
}

export const STRING_CODE = 8;
const Float16 = (globalThis as { Float16Array?: ArrayClass }).Float16Array ?? Uint16Array;

/** Each type's number in ONNX, and the array that holds it. */
const NUMERIC_TYPES = new Map<string, [number, ArrayClass]>([
  ['float32', [1, Float32Array]],
  ['uint8', [2, Uint8Array]],
  ['int8', [3, Int8Array]],
  ['uint16', [4, Uint16Array]],
  ['int16', [5, Int16Array]],
  ['int32', [6, Int32Array]],
  ['int64', [7, BigInt64Array]],
  ['bool', [9, Uint8Array]],
  ['float16', [10, Float16]],
  ['float64', [11, Float64Array]],
  ['uint32', [12, Uint32Array]],
  ['uint64', [13, BigUint64Array]],
]);

export const arrayClassOf = (type: string): ArrayClass | undefined => NUMERIC_TYPES.get(type)?.[1];

export const typeCodeOf = (type: string): number => NUMERIC_TYPES.get(type)?.[0] ?? STRING_CODE;

export function typeNameOf(code: number): string {
  return [...NUMERIC_TYPES].find(([, [number]]) => number === code)?.[0] ?? (code === STRING_CODE ? 'string' : '');
}

/** Tensors from any copy of ONNX Runtime pass, and so does a plain object of the same form. */
export function isTensorLike(value: unknown): value is Tensor {
  const candidate = value as Partial<Tensor> | null | undefined;
  return typeof candidate?.type === 'string' && Array.isArray(candidate.dims);
}

export function checkedData(tensor: unknown, label: string): Tensor['data'] {
  if (!isTensorLike(tensor)) {
    throw invalidArgument(
      `${label} must be a Tensor, but it is a ${classOf(tensor)}. Use new Tensor(type, data, dims).`,
    );
  }
  const { location = 'cpu', dims, type } = tensor;
  if (location === 'none') throw invalidArgument(`${label} has been disposed.`);
  if (location !== 'cpu' && location !== 'cpu-pinned')
    throw invalidArgument(`${label} must be on the CPU, but it is in a ${location}.`);
  if (!dims.every((size) => Number.isInteger(size) && size >= 0 && size < 2 ** 31)) {
    throw invalidArgument(`${label} has the invalid dims [${dims.join(', ')}].`);
  }

  const { data } = tensor;
  const expected = type === 'string' ? 'Array' : arrayClassOf(type)?.name;
  if (expected === undefined)
    throw new GradletError(ErrorCode.notImplemented, `${label} has the unsupported type ${type}.`);
  const found = classOf(data).replace('Clamped', '');
  if (found !== expected && !(type === 'float16' && found === 'Uint16Array')) {
    throw invalidArgument(`${label} has type ${type}, so its data must be a ${expected}, but it is a ${found}.`);
  }
  const size = dims.reduce((product, length) => product * length, 1);
  if (data.length !== size) {
    const hint = data.length === 0 ? ' Its buffer may have been transferred.' : '';
    throw invalidArgument(
      `${label} has dims [${dims.join(', ')}], which need ${size} values, but it holds ${data.length}.${hint}`,
    );
  }
  return data;
}

/** Copies the elements of `source` into the array that `target` already has. */
export function fillTensor(target: Tensor, source: Tensor): void {
  const [to, from] = [target.data, source.data];
  if (Array.isArray(to) || Array.isArray(from)) Object.assign(to, from);
  else new Uint8Array(to.buffer, to.byteOffset, to.byteLength).set(new Uint8Array(from.buffer));
}

export function requireFeeds(feeds: unknown, name: string): asserts feeds is Feeds {
  if (typeof feeds !== 'object' || feeds === null || Array.isArray(feeds) || isTensorLike(feeds)) {
    throw new TypeError(`${name} must be an object that maps input names to Tensors.`);
  }
}
