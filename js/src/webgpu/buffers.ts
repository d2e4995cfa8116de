// Buffers that pass between a session and its user.
import type { Tensor } from 'onnxruntime-common';
import { GENERAL_USAGE, guarded, padded, prompted, Usage } from './device.js';
import { Downloads } from './downloads.js';
import type { Host } from './host.js';

const COPY_SHADER = `
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> copy: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
  for (var i = id.x; i < arrayLength(&copy); i += grid.x * 64u) { copy[i] = source[i]; }
}`;
const copiers = new WeakMap<GPUDevice, GPUComputePipeline>();

/** ONNX Runtime's users expect sizes in multiples of 16. */
export function createTensorBuffer(device: GPUDevice, size: number): GPUBuffer {
  return device.createBuffer({ size: Math.max(Math.ceil(size / 16), 1) * 16, usage: GENERAL_USAGE });
}

/** ONNX Runtime asks only for STORAGE of a user's buffer, so a shader copies where a command may not. */
export function transfer(device: GPUDevice, from: GPUBuffer, to: GPUBuffer, byteLength: number): void {
  const size = padded(byteLength);
  if (size === 0) return;
  const encoder = device.createCommandEncoder();
  if (from.usage & Usage.copyFrom && to.usage & Usage.copyTo) {
    encoder.copyBufferToBuffer(from, 0, to, 0, size);
  } else {
    const pipeline =
      copiers.get(device) ??
      device.createComputePipeline({
        layout: 'auto',
        compute: { module: device.createShaderModule({ code: COPY_SHADER }), entryPoint: 'main' },
      });
    copiers.set(device, pipeline);
    const entries = [from, to].map((buffer, binding) => ({ binding, resource: { buffer, size } }));
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(Math.min(Math.ceil(size / 256), 1024));
    pass.end();
  }
  device.queue.submit([encoder.finish()]);
}

export function byteLengthOf(host: Host, { type, dims }: Pick<Tensor, 'type' | 'dims'>): number {
  return dims.reduce((product, size) => product * size, host.arrayClassOf(type)?.BYTES_PER_ELEMENT ?? 0);
}

/** The tensor owns `buffer`. */
export function tensorOver(
  device: GPUDevice,
  host: Host,
  buffer: GPUBuffer,
  like: Pick<Tensor, 'type' | 'dims'>,
): Tensor {
  const size = byteLengthOf(host, like);
  const download = async (): Promise<Float32Array> => {
    const data = new Uint8Array(size);
    const downloads = new Downloads(device);
    await guarded(device, host, () => {
      const encoder = device.createCommandEncoder();
      downloads.add(encoder, buffer, 0, size, (bytes) => data.set(bytes));
      device.queue.submit([encoder.finish()]);
      return prompted(device, downloads.finish());
    }).finally(() => downloads.destroy());
    return new (host.arrayClassOf(like.type) ?? Uint8Array)(data.buffer) as Float32Array;
  };
  const dataType = like.type as 'float32';
  return host.Tensor.fromGpuBuffer(buffer, { dataType, dims: like.dims, download, dispose: () => buffer.destroy() });
}
