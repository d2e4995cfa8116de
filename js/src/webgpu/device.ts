// Finds a GPU, and turns its failures into errors.
import type { WebGpuFlags } from '../base/env.js';
import type { Host } from './host.js';

/** GPUBufferUsage's numbers. Under Node, a device may come without those globals. */
export const Usage = { mapRead: 1, copyFrom: 4, copyTo: 8, uniform: 64, storage: 128, queries: 512 } as const;
export const GENERAL_USAGE = Usage.storage | Usage.copyFrom | Usage.copyTo;

/** Copies move whole words. */
export const padded = (size: number): number => Math.ceil(size / 4) * 4;

const WANTED_FEATURES = ['timestamp-query', 'subgroups', 'shader-f16'] as const;
const WANTED_LIMITS = ['maxBufferSize', 'maxStorageBufferBindingSize', 'maxStorageBuffersPerShaderStage'] as const;

const losses = new WeakMap<GPUDevice, string | undefined>();

function watched(device: GPUDevice): GPUDevice {
  if (losses.has(device)) return device;
  losses.set(device, undefined);
  void device.lost.then(({ message, reason }) => losses.set(device, message || reason));
  return device;
}

async function requestDevice(flags: WebGpuFlags): Promise<GPUDevice> {
  const gpu = globalThis.navigator?.gpu;
  // Training is what a laptop's stronger GPU is for.
  const { powerPreference = 'high-performance', forceFallbackAdapter } = flags;
  if (!gpu && !flags.adapter) {
    throw new Error(
      globalThis.isSecureContext === false ? 'the page is not served over HTTPS' : 'there is no navigator.gpu',
    );
  }
  const adapter: GPUAdapter | null =
    flags.adapter ?? (await gpu.requestAdapter({ powerPreference, forceFallbackAdapter }));
  if (!adapter) throw new Error('the browser offers no adapter');
  flags.adapter = adapter;
  flags.device = await adapter.requestDevice({
    requiredFeatures: WANTED_FEATURES.filter((name) => adapter.features.has(name)),
    requiredLimits: Object.fromEntries(WANTED_LIMITS.map((name) => [name, adapter.limits[name]])),
  });
  return flags.device;
}

let requested: Promise<GPUDevice> | undefined;

/** The one in `flags`, unless it is lost. A new one is left there. */
export async function findDevice(flags: WebGpuFlags, given: GPUDevice | undefined): Promise<GPUDevice> {
  const known: GPUDevice | undefined = await (given ?? flags.device);
  if (known) {
    watched(known);
    // The news of a loss comes only after the work that was under way.
    await prompted(known, Promise.race([known.queue.onSubmittedWorkDone(), known.lost])).catch(() => undefined);
    if (losses.get(known) === undefined) return known;
    if (given) throw new Error(`the device in the options is lost (${losses.get(known)})`);
    // An adapter gives only one device.
    if (!requested) flags.adapter = flags.device = undefined;
  }
  requested ??= requestDevice(flags).finally(() => {
    requested = undefined;
  });
  return watched(await requested);
}

export function requireAlive(device: GPUDevice, { GradletError, ErrorCode }: Host): void {
  const loss = losses.get(device);
  if (loss !== undefined) throw new GradletError(ErrorCode.engineError, `The GPU device was lost (${loss}).`);
}

/** Waits for an answer from the GPU. Firefox looks for finished work only every 100 ms, and at each submit. */
export async function prompted<Result>(device: GPUDevice, answer: Promise<Result>): Promise<Result> {
  if (!/Firefox/.test(globalThis.navigator?.userAgent)) return answer;
  const prompter = setInterval(() => device.queue.submit([]), 1);
  return answer.finally(() => clearInterval(prompter));
}

/** Rejects if the GPU refuses anything that `work` does before it first yields. */
export async function guarded<Result>(device: GPUDevice, host: Host, work: () => Result): Promise<Awaited<Result>> {
  const { GradletError, ErrorCode } = host;
  requireAlive(device, host);
  const filters = ['validation', 'internal', 'out-of-memory'] as const;
  for (const filter of filters) device.pushErrorScope(filter);
  const working = Promise.allSettled([(async () => work())()]);
  const [shortage, ...others] = await Promise.all(filters.map(() => device.popErrorScope().catch(() => null)));
  const [outcome] = await working;
  if (shortage) throw new GradletError(ErrorCode.runtimeException, `The GPU ran out of memory: ${shortage.message}`);
  // Mapping fails a moment before the loss is announced.
  if (outcome.status === 'rejected') await Promise.race([device.lost, new Promise((done) => setTimeout(done, 100))]);
  requireAlive(device, host);
  const refusal = others.find(Boolean)?.message ?? (outcome.status === 'rejected' ? String(outcome.reason) : undefined);
  if (refusal !== undefined) throw new GradletError(ErrorCode.engineError, `The GPU refused a command: ${refusal}`);
  return (outcome as PromiseFulfilledResult<Awaited<Result>>).value;
}
