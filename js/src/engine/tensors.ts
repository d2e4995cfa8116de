// Copies tensors into and out of the engine's memory.
import { Tensor } from 'onnxruntime-common';
import { ErrorCode, GradletError } from '../base/errors.js';
import { arrayClassOf, checkedData, fillTensor, STRING_CODE, typeCodeOf, typeNameOf } from '../data/tensors.js';
import type { CallName } from '../types/engine-module.js';
import type { Staged } from '../types/gpu-queue.js';
import type { Frame } from './frame.js';

const CPU_LOCATION = 1;

function copyIn(frame: Frame, tensor: Tensor, label: string): Staged {
  const data = checkedData(tensor, label);
  const contents = Array.isArray(data) ? new Uint32Array(data.map((text) => frame.copyText(text))) : data;
  return { type: tensor.type, dims: tensor.dims, address: frame.copyBytes(contents), byteLength: contents.byteLength };
}

/**
 * Returns a handle that lasts as long as the frame. `label`, such as "The input 'x'", starts any error. Only the feeds
 * and outputs of a run may be on the GPU, and they last until it has ended.
 */
export function writeTensor(frame: Frame, tensor: Tensor, label: string, isOfRun = false): number {
  const staged = frame.gpu?.staged(tensor);
  const { type, dims, address, byteLength } =
    staged && (isOfRun || !staged.onGpu) ? staged : copyIn(frame, tensor, label);
  const code = typeCodeOf(type);
  const shape = [frame.copyWords(dims), dims.length];
  const handle = frame.create('OrtCreateTensor', code, address, byteLength, ...shape, CPU_LOCATION);
  return isOfRun ? frame.ownTensorOfRun(handle) : frame.own('OrtReleaseTensor', handle);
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
