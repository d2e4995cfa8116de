// Where sessions run: on which device, and on which thread.
import { isNode } from '../../base/host.js';
import { env, type SessionOptions, type Source, type TrainingOptions, TrainingSession } from '../../index.js';
import type { TrainerOptions } from '../types.js';

interface Adapter {
  isFallbackAdapter?: boolean;
  info?: { isFallbackAdapter?: boolean; architecture?: string };
}

/** A software adapter is far slower than WebAssembly. */
async function hasGpu(): Promise<boolean> {
  const gpu = (globalThis.navigator as { gpu?: { requestAdapter(): Promise<unknown> } } | undefined)?.gpu;
  const given =
    env.webgpu.adapter ?? (env.webgpu.device && { info: (env.webgpu.device as { adapterInfo?: unknown }).adapterInfo });
  const adapter = (given ?? (await gpu?.requestAdapter().catch(() => undefined))) as Adapter | null | undefined;
  if (!adapter) return false;
  return (
    !(adapter.info?.isFallbackAdapter ?? adapter.isFallbackAdapter) && adapter.info?.architecture !== 'swiftshader'
  );
}

/** A GPU's dispatches and the compiling of their shaders take longer than a small network's own work. */
export async function hardwareFor(
  { device = 'auto', precision }: TrainerOptions,
  isLarge: boolean,
): Promise<SessionOptions> {
  if (device !== 'auto') return { executionProviders: [device], precision };
  return { executionProviders: isLarge && (await hasGpu()) ? ['webgpu', 'wasm'] : ['wasm'], precision };
}

/** In a page, what `open` starts runs in the worker, unless the page has set `env.wasm.proxy` itself. */
export function offThePage<Result>(open: () => Result): Result {
  if (isNode || env.wasm.proxy !== undefined) return open();
  // The setting is read before `open` returns, so the page's other sessions never see it.
  env.wasm.proxy = true;
  try {
    return open();
  } finally {
    delete env.wasm.proxy;
  }
}

export const openSession = (
  source: Source,
  options: TrainingOptions,
  hardware: SessionOptions = {},
): Promise<TrainingSession> => offThePage(() => TrainingSession.fromModel(source, options, hardware));
