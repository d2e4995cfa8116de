// Compiles shaders, once for all the sessions on a device.

const MOST_KEPT = 2000;
const COMPUTE_STAGE = 4;

export interface Pipeline {
  pipeline: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

const caches = new WeakMap<GPUDevice, Map<string, Promise<Pipeline>>>();

async function compile(device: GPUDevice, code: string, types: readonly GPUBufferBindingType[]): Promise<Pipeline> {
  const entries = types.map((type, binding) => ({ binding, visibility: COMPUTE_STAGE, buffer: { type } }));
  const layout = device.createBindGroupLayout({ entries });
  const pipeline = await device.createComputePipelineAsync({
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    compute: { module: device.createShaderModule({ code }), entryPoint: 'main' },
  });
  return { pipeline, layout };
}

/** `types` are those of the bindings. */
export function pipelineFor(
  device: GPUDevice,
  code: string,
  types: readonly GPUBufferBindingType[],
): Promise<Pipeline> {
  const cache = caches.get(device) ?? new Map<string, Promise<Pipeline>>();
  caches.set(device, cache);
  const pipeline = cache.get(code) ?? compile(device, code, types);
  // The most recently used comes last.
  cache.delete(code);
  cache.set(code, pipeline);
  if (cache.size > MOST_KEPT) cache.delete(cache.keys().next().value as string);
  pipeline.catch(() => cache.delete(code));
  return pipeline;
}
