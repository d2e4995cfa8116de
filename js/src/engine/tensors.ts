// Copies tensors into and out of the engine's memory.
import { Tensor } from 'onnxruntime-common';
import { classOf, joinBytes } from '../arrays.js';
import { ErrorCode, GradletError, invalidArgument } from '../errors.js';
import type { Frame } from './frame.js';
import type { CallName } from './module.js';

interface ArrayClass {
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike): ArrayBufferView;
}

const STRING_CODE = 8;
const CPU_LOCATION = 1;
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
  const expected = type === 'string' ? 'Array' : NUMERIC_TYPES.get(type)?.[1].name;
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

/** Returns a handle that lasts as long as the frame. `label`, such as "The input 'x'", starts any error. */
export function writeTensor(frame: Frame, tensor: Tensor, label: string): number {
  const data = checkedData(tensor, label);
  const contents = Array.isArray(data) ? new Uint32Array(data.map((text) => frame.copyText(text))) : data;
  const code = NUMERIC_TYPES.get(tensor.type)?.[0] ?? STRING_CODE;
  const { dims } = tensor;
  const handle = frame.create(
    'OrtCreateTensor',
    code,
    frame.copyBytes(contents),
    contents.byteLength,
    frame.copyWords(dims),
    dims.length,
    CPU_LOCATION,
  );
  return frame.own('OrtReleaseTensor', handle);
}

function readStrings(frame: Frame, block: number, count: number): string[] {
  const starts = frame.readWords(frame.own('OrtFree', block), count);
  return starts.map((start, index) => {
    const end = starts[index + 1];
    return end === start ? '' : frame.readText(start, end === undefined ? undefined : end - start);
  });
}

function locate(
  frame: Frame,
  handle: number,
): { code: number | undefined; data: number; dims: number[]; size: number } {
  const [code, data = 0, dimsAddress = 0, rank = 0] = frame.results(4, (...addresses) =>
    frame.call('OrtGetTensorData', handle, ...addresses),
  );
  const dims = frame.readWords(frame.own('OrtFree', dimsAddress), rank);
  return { code, data, dims, size: dims.reduce((product, length) => product * length, 1) };
}

/** For calls that return a tensor of strings. */
export function takeStrings(frame: Frame, call: CallName, ...values: number[]): string[] {
  return readTensor(frame, frame.own('OrtReleaseTensor', frame.create(call, ...values))).data as string[];
}

/** Joins tensors of uint8, which it releases. */
export function takeFile(frame: Frame, handles: readonly number[]): Uint8Array {
  const parts = handles.map((handle) => frame.own('OrtReleaseTensor', handle)).map((handle) => locate(frame, handle));
  return joinBytes(parts.map(({ data, size }) => frame.bytesAt(data, size)));
}

/** A copy of the engine's tensor. */
export function readTensor(frame: Frame, handle: number): Tensor {
  const { code, data, dims, size } = locate(frame, handle);
  if (code === STRING_CODE) return new Tensor('string', readStrings(frame, data, size), dims);
  for (const [type, [typeCode, Elements]] of NUMERIC_TYPES) {
    if (typeCode !== code) continue;
    const { buffer } = frame.bytesAt(data, size * Elements.BYTES_PER_ELEMENT).slice();
    return new Tensor(type as 'float32', new Elements(buffer) as Float32Array, dims);
  }
  throw new GradletError(
    ErrorCode.notImplemented,
    `A result has ONNX element type ${code}, which a Tensor cannot hold.`,
  );
}

/** Copies the elements of `source` into the array that `target` already has. */
export function fillTensor(target: Tensor, source: Tensor): void {
  const [to, from] = [target.data, source.data];
  if (Array.isArray(to) || Array.isArray(from)) Object.assign(to, from);
  else new Uint8Array(to.buffer, to.byteOffset, to.byteLength).set(new Uint8Array(from.buffer));
}
