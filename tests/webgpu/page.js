// The page's side of the WebGPU tests: sessions that a test drives from outside, and a device that is watched.
import * as gradlet from 'gradlet';
import { fromWire, toWire } from './wire.js';

export const ON_GPU = { executionProviders: ['webgpu'] };

/** What has happened on the watched devices. */
export const seen = {
  errors: [],
  buffers: new Set(),
  submits: 0,
  dispatches: 0,
  bytesUp: 0,
  bytesDown: 0,
  pipelines: 0,
  products: 0,
};

function before(prototype, method, note) {
  const original = prototype[method];
  prototype[method] = function (...args) {
    note.apply(this, args);
    return original.apply(this, args);
  };
}

/** No adapter has limits below WebGPU's defaults, so lower ones are announced and enforced here. */
let lowered = {};

function enforce(limit, amount) {
  if (amount > lowered[limit]) seen.errors.push(`${amount} is over ${limit}`);
}

if (globalThis.GPUDevice) {
  const { createBuffer } = GPUDevice.prototype;
  GPUDevice.prototype.createBuffer = function (descriptor) {
    const buffer = createBuffer.call(this, descriptor);
    seen.buffers.add(buffer);
    if (descriptor.usage & GPUBufferUsage.STORAGE) enforce('maxStorageBufferBindingSize', descriptor.size);
    return buffer;
  };
  before(GPUDevice.prototype, 'createBindGroupLayout', ({ entries }) =>
    enforce('maxStorageBuffersPerShaderStage', entries.filter(({ buffer }) => buffer.type === 'storage').length),
  );
  before(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', (...counts) => {
    seen.dispatches++;
    enforce('maxComputeWorkgroupsPerDimension', Math.max(...counts));
  });
  before(GPUDevice.prototype, 'createComputePipelineAsync', () => seen.pipelines++);
  before(GPUDevice.prototype, 'createShaderModule', ({ code }) => {
    if (code.includes('addOuter')) seen.products++;
  });
  before(GPUQueue.prototype, 'submit', () => seen.submits++);
  before(GPUQueue.prototype, 'writeBuffer', (_buffer, _offset, data, _start, size = data.byteLength) => {
    seen.bytesUp += size;
  });
  before(GPUBuffer.prototype, 'mapAsync', (_mode, _offset, size) => {
    seen.bytesDown += size;
  });
  before(GPUBuffer.prototype, 'destroy', function () {
    seen.buffers.delete(this);
  });
}

/** Later sessions run on a new device, with these limits, and with those of the features that the adapter has. */
export async function useDevice(limits = {}, features = ['subgroups', 'shader-f16']) {
  const adapter = await navigator.gpu.requestAdapter();
  const device = await adapter.requestDevice({
    requiredFeatures: ['timestamp-query', ...features].filter((name) => adapter.features.has(name)),
  });
  device.addEventListener('uncapturederror', ({ error }) => seen.errors.push(error.message));
  const own = device.limits;
  Object.defineProperty(device, 'limits', { value: new Proxy({}, { get: (_, name) => limits[name] ?? own[name] }) });
  lowered = limits;
  gradlet.env.webgpu.device = device;
  return [...device.features];
}

const sessions = [];

async function answer(work) {
  try {
    return { value: toWire(await work()) };
  } catch ({ name, code, message }) {
    return { error: { name, code, message } };
  }
}

export function open(owner, method, args) {
  return answer(async () => {
    const session = await gradlet.default[owner][method](...fromWire(args, gradlet.Tensor));
    return { id: sessions.push(session) - 1, executionProvider: session.executionProvider };
  });
}

export function call(id, method, args) {
  return answer(() => sessions[id][method](...fromWire(args, gradlet.Tensor)));
}

export function evaluate(code, args) {
  const work = new Function(`return ${code}`)();
  return answer(() => work({ ...gradlet, ON_GPU, seen, useDevice, sessions }, ...fromWire(args, gradlet.Tensor)));
}
