// Counts what an engine asks of WebGPU.

export interface Traffic {
  dispatches: number;
  submits: number;
  bytesUp: number;
  bytesDown: number;
  pipelines: number;
}

/** The counting ends with `work`, so it slows no timed step. */
export async function trafficOf(work: () => Promise<unknown>): Promise<Traffic> {
  const traffic: Traffic = { dispatches: 0, submits: 0, bytesUp: 0, bytesDown: 0, pipelines: 0 };
  const undo: (() => void)[] = [];
  function watch<Owner extends object>(owner: Owner, name: keyof Owner, note: (self: Owner, ...args: never[]) => void) {
    const original = owner[name] as (...args: unknown[]) => unknown;
    function watched(this: Owner, ...args: never[]): unknown {
      note(this, ...args);
      return original.apply(this, args);
    }
    Reflect.set(owner, name, watched);
    undo.push(() => Reflect.set(owner, name, original));
  }
  watch(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', () => traffic.dispatches++);
  for (const name of ['createComputePipeline', 'createComputePipelineAsync'] as const)
    watch(GPUDevice.prototype, name, () => traffic.pipelines++);
  watch(GPUQueue.prototype, 'submit', () => traffic.submits++);
  watch(GPUQueue.prototype, 'writeBuffer', (_queue, _to, _offset, data: Float32Array, _start, size?: number) => {
    traffic.bytesUp += size === undefined ? data.byteLength : size * (data.BYTES_PER_ELEMENT ?? 1);
  });
  watch(GPUBuffer.prototype, 'getMappedRange', (buffer, _offset, size?: number) => {
    traffic[buffer.usage & GPUBufferUsage.MAP_READ ? 'bytesDown' : 'bytesUp'] += size ?? buffer.size;
  });
  await work().finally(() => {
    for (const restore of undo) restore();
  });
  return traffic;
}
