// Chooses one of the engine's builds and starts it, once.
import { env, LOG_LEVELS, warnOnce } from '../base/env.js';
import { ErrorCode, GradletError, messageOf } from '../base/errors.js';
import { importNodeModule, isNode } from '../base/host.js';
import { findMovedFiles, workerScriptFor } from '../base/package-files.js';
import { type Build, engineMark, VARIANTS, type Variant } from '../base/variants.js';
import { readSource } from '../storage/source.js';
import type { EngineModule, ModuleConfig, ModuleFactory } from '../types/engine-module.js';
import { Frame } from './frame.js';
import plain from './gradlet-plain.mjs';
import plainThreads from './gradlet-plain-threads.mjs';
import relaxed from './gradlet-relaxed.mjs';
import relaxedThreads from './gradlet-relaxed-threads.mjs';

// They are small and alike. Importing them on demand would split the bundle, which Vite 7 refuses in a worker.
const factories: Record<Variant, ModuleFactory> = {
  plain,
  'plain-threads': plainThreads,
  relaxed,
  'relaxed-threads': relaxedThreads,
};

function hasRelaxedSimd(): boolean {
  const header = [0, 97, 115, 109, 1, 0, 0, 0];
  const types = [1, 6, 1, 96, 1, 123, 1, 123]; // (v128) -> v128
  const functions = [3, 2, 1, 0];
  const code = [10, 13, 1, 11, 0, 32, 0, 32, 0, 32, 0, 253, 133, 2, 11]; // f32x4.relaxed_madd(x, x, x)
  return WebAssembly.validate(new Uint8Array([...header, ...types, ...functions, ...code]));
}

async function chooseThreadCount(): Promise<number> {
  const asked = env.wasm.numThreads;
  const isAsked = typeof asked === 'number' && Number.isInteger(asked) && asked > 0;
  if (typeof SharedArrayBuffer === 'undefined' || !(isNode || globalThis.crossOriginIsolated)) {
    if (isAsked && asked > 1) {
      warnOnce(
        `env.wasm.numThreads is ${asked}, but threads need a cross-origin isolated page, so one is used. Serve the ` +
          "page with 'Cross-Origin-Opener-Policy: same-origin' and 'Cross-Origin-Embedder-Policy: require-corp'.",
      );
    }
    return 1;
  }
  const mostThreads = 64;
  if (isAsked) return Math.min(asked, mostThreads);
  const cores = isNode
    ? (await importNodeModule<typeof import('node:os')>('os')).availableParallelism()
    : navigator.hardwareConcurrency;
  return Math.min(4, Math.ceil((cores || 1) / 2));
}

/** The bytes that `env.wasm` points to, if it points anywhere. */
async function readConfiguredBinary(variant: Build, baseUrl: string | undefined): Promise<Uint8Array | undefined> {
  const { wasmBinary, wasmPaths } = env.wasm;
  if (wasmBinary !== undefined) return readSource(wasmBinary, 'engine', {});
  const path = typeof wasmPaths === 'string' ? `${wasmPaths}gradlet-${variant}.wasm` : wasmPaths?.wasm;
  if (path === undefined) return undefined;
  // ONNX Runtime's own binary is megabytes, and of no use here.
  const isForeign = /(^|\/)ort-[^/]*$/.test(String(path));
  return isForeign ? new Uint8Array() : readSource(path, 'engine', { baseUrl }).catch(() => new Uint8Array());
}

function isBuild(binary: Uint8Array, build: Build): boolean {
  return String.fromCharCode(...binary.subarray(-100)).endsWith(engineMark(GRADLET_VERSION, build));
}

async function instantiate(factory: ModuleFactory, config: ModuleConfig): Promise<EngineModule> {
  const module = await factory(config);
  Frame.use(module, (frame) => frame.call('OrtInit', config.numThreads, LOG_LEVELS.indexOf(env.logLevel)));
  return module;
}

async function startBuild(variant: Variant, config: ModuleConfig): Promise<EngineModule> {
  const folder = await findMovedFiles();
  if (folder) config.locateFile = (name) => new URL(name, folder).href;
  if (config.numThreads > 1) config.mainScriptUrlOrBlob = workerScriptFor(`gradlet-${variant}.mjs`, folder);
  const module = await instantiate(factories[variant], config);
  env.wasm.numThreads = module._GradletGetThreadCount();
  env.wasm.variant = variant;
  return module;
}

async function startOn(numThreads: number, baseUrl: string | undefined): Promise<EngineModule> {
  const best: Variant = `${hasRelaxedSimd() ? 'relaxed' : 'plain'}${numThreads > 1 ? '-threads' : ''}`;
  const wasmBinary = await readConfiguredBinary(best, baseUrl);
  const given = wasmBinary && VARIANTS.find((variant) => isBuild(wasmBinary, variant));
  if (given) return startBuild(given, { numThreads: given.endsWith('-threads') ? numThreads : 1, wasmBinary });
  if (wasmBinary) {
    warnOnce(
      "env.wasm.wasmPaths or wasmBinary does not lead to this version of gradlet's engine, so the packaged one is used.",
    );
  }
  return startBuild(best, { numThreads });
}

async function start(baseUrl: string | undefined): Promise<EngineModule> {
  if (env.wasm.simd === false) warnOnce('env.wasm.simd is false, but the engine always uses SIMD.');
  const numThreads = await chooseThreadCount();
  try {
    return await startOn(numThreads, baseUrl);
  } catch (error) {
    if (numThreads === 1) throw error;
    const module = await startOn(1, baseUrl);
    warnOnce(`The engine's threads did not start, so one is used: ${messageOf(error)}`);
    return module;
  }
}

async function startForWebGpu(factory: ModuleFactory, baseUrl: string | undefined): Promise<EngineModule> {
  const given = await readConfiguredBinary('webgpu', baseUrl);
  const folder = await findMovedFiles();
  // Bundlers copy the executor unread, so this is where they learn of its engine.
  const url = folder ? new URL('gradlet-webgpu.wasm', folder) : new URL('./gradlet-webgpu.wasm', import.meta.url);
  const wasmBinary = given && isBuild(given, 'webgpu') ? given : undefined;
  return instantiate(factory, { numThreads: 1, locateFile: () => url.href, wasmBinary });
}

const started = new Map<string, Promise<EngineModule>>();

async function startInTime(name: string, starting: Promise<EngineModule>): Promise<EngineModule> {
  const limit = env.wasm.initTimeout ?? 0;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const timeout = new Promise<never>((_, reject) => {
    if (limit > 0) timer = setTimeout(() => reject(new Error(`it took longer than ${limit} ms`)), limit);
  });
  try {
    return await Promise.race([starting, timeout]);
  } catch (cause) {
    started.delete(name); // a network failure need not be final
    throw new GradletError(ErrorCode.engineError, `Cannot start the engine: ${messageOf(cause)}`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

function startOnce(name: string, begin: () => Promise<EngineModule>): Promise<EngineModule> {
  const module = started.get(name) ?? startInTime(name, begin());
  started.set(name, module);
  return module;
}

/** A relative `wasmPaths` starts from `baseUrl`, if that is given. */
export function loadEngine(baseUrl: string | undefined): Promise<EngineModule> {
  return startOnce('cpu', () => start(baseUrl));
}

export function loadWebGpuEngine(factory: ModuleFactory, baseUrl: string | undefined): Promise<EngineModule> {
  return startOnce('webgpu', () => startForWebGpu(factory, baseUrl));
}
