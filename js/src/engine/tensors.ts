// Copies tensors into and out of the engine's memory.
import { Tensor } from 'onnxruntime-common';
import { classOf, joinBytes } from '../arrays.js';
import { ErrorCode, GradletError, invalidArgument } from '../errors.js';
import type { Frame } from './frame.js';
import type { Staged } from './gpu.js';
import type { CallName } from './module.js';

export interface ArrayClass {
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

export const arrayClassOf = (type: string): ArrayClass | undefined => NUMERIC_TYPES.get(type)?.[1];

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

function copyIn(frame: Frame, tensor: Tensor, label: string): Staged {
  const data = checkedData(tensor, label);
  const contents = Array.isArray(data) ? new Uint32Array(data.map((text) => frame.copyText(text))) : data;
  return { type: tensor.type, dims: tensor.dims, address: frame.copyBytes(contents), byteLength: contents.byteLength };
}

/**
 * Returns a handle that lasts as long as the frame. `label`, such as "The input 'x'", starts any error. Only the feeds
 * and outputs of a run may be on the GPU.
 */
export function writeTensor(frame: Frame, tensor: Tensor, label: string, mayBeOnGpu = false): number {
  const staged = frame.gpu?.staged(tensor);
  const { type, dims, address, byteLength } =
    staged && (mayBeOnGpu || !staged.onGpu) ? staged : copyIn(frame, tensor, label);
  const code = NUMERIC_TYPES.get(type)?.[0] ?? STRING_CODE;
  const shape = [frame.copyWords(dims), dims.length];
  const handle = frame.create('OrtCreateTensor', code, address, byteLength, ...shape, CPU_LOCATION);
  return frame.own('OrtReleaseTensor', handle);
}

function readStrings(frame: Frame, block: number, count: number): string[] {
  const starts = frame.readWords(block, count);
  return starts.map((start, index) => {
    const end = starts[index + 1];
    return end === start ? '' : frame.readText(start, end === undefined ? undefined : end - start);
  });
}

function locate(frame: Frame, handle: number): { code: number; data: number; dims: number[]; size: number } {
  const [code = 0, data = 0, dimsAddress = 0, rank = 0] = frame.results(4, (...addresses) =>
    frame.call('OrtGetTensorData', handle, ...addresses),
  );
  const dims = frame.readWords(frame.own('OrtFree', dimsAddress), rank);
  if (code === STRING_CODE) frame.own('OrtFree', data);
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
  const type = typeNameOf(code);
  const Elements = arrayClassOf(type);
  if (Elements === undefined) {
    throw new GradletError(
      ErrorCode.notImplemented,
      `A result has ONNX element type ${code}, which a Tensor cannot hold.`,
    );
  }
  const { buffer } = frame.bytesAt(data, size * Elements.BYTES_PER_ELEMENT).slice();
  return new Tensor(type as 'float32', new Elements(buffer) as Float32Array, dims);
}

/** The output of that number, from wherever it is. It fills any `target`. */
export function readOutput(frame: Frame, handle: number, index: number, target: Tensor | null): Tensor {
  if (frame.gpu) {
    const { code, dims } = locate(frame, handle);
    const onGpu = frame.gpu.outputOnGpu(index, target, { type: typeNameOf(code) as Tensor['type'], dims });
    if (onGpu) return onGpu;
  }
  const result = readTensor(frame, handle);
  if (target) fillTensor(target, result);
  return target ?? result;
}

/** Copies the elements of `source` into the array that `target` already has. */
export function fillTensor(target: Tensor, source: Tensor): void {
  const [to, from] = [target.data, source.data];
  if (Array.isArray(to) || Array.isArray(from)) Object.assign(to, from);
  else new Uint8Array(to.buffer, to.byteOffset, to.byteLength).set(new Uint8Array(from.buffer));
}
