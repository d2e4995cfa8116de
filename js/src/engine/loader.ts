// Chooses one of the engine's builds and starts it, once.
import { env, LOG_LEVELS, warnOnce } from '../base/env.js';
import { ErrorCode, GradletError, messageOf } from '../base/errors.js';
import { importNodeModule, isNode } from '../base/host.js';
import { findMovedFiles } from '../base/package-files.js';
import { type Build, engineMark, VARIANTS, type Variant } from '../base/variants.js';
import { spawnerOf } from '../base/workers.js';
import { readSource } from '../storage/source.js';
import type { EngineModule } from '../types/engine-module.js';
import type { Glue } from '../types/glue.js';
import { BINARIES, GLUE, THREAD_WORKERS } from './build-files.js';
import { Frame } from './frame.js';
import { instantiate } from './instance.js';
import { instantiateWithThreads } from './threads.js';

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
    const need = globalThis.crossOriginIsolated
      ? 'SharedArrayBuffer, which this browser lacks, so one is used.'
      : 'a cross-origin isolated page, so one is used. Serve the page with ' +
        "'Cross-Origin-Opener-Policy: same-origin' and 'Cross-Origin-Embedder-Policy: require-corp'.";
    if (isAsked && asked > 1) warnOnce(`env.wasm.numThreads is ${asked}, but threads need ${need}`);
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

async function startBuild(build: Build, glue: Glue, threads: number, given?: Uint8Array): Promise<EngineModule> {
  const folder = await findMovedFiles();
  const binary =
    (given as BufferSource) ?? (folder ? new URL(`gradlet-${build}.wasm`, folder) : BINARIES[build]()).href;
  const startBundled = THREAD_WORKERS[build];
  const module = await (startBundled
    ? instantiateWithThreads(glue, binary, threads, await spawnerOf(`gradlet-${build}.mjs`, startBundled))
    : instantiate(glue, binary));
  Frame.use(module, (frame) => frame.call('OrtInit', startBundled ? threads : 1, LOG_LEVELS.indexOf(env.logLevel)));
  return module;
}

async function startVariant(variant: Variant, numThreads: number, given?: Uint8Array): Promise<EngineModule> {
  const module = await startBuild(variant, GLUE[variant], numThreads, given);
  env.wasm.numThreads = module._GradletGetThreadCount();
  env.wasm.variant = variant;
  return module;
}

async function startOn(numThreads: number, baseUrl: string | undefined): Promise<EngineModule> {
  const best: Variant = `${hasRelaxedSimd() ? 'relaxed' : 'plain'}${numThreads > 1 ? '-threads' : ''}`;
  const wasmBinary = await readConfiguredBinary(best, baseUrl);
  const given = wasmBinary && VARIANTS.find((variant) => isBuild(wasmBinary, variant));
  if (given) return startVariant(given, numThreads, wasmBinary);
  if (wasmBinary) {
    warnOnce(
      "env.wasm.wasmPaths or wasmBinary does not lead to this version of gradlet's engine, so the packaged one is used.",
    );
  }
  return startVariant(best, numThreads);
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

async function startForWebGpu(glue: Glue, baseUrl: string | undefined): Promise<EngineModule> {
  const given = await readConfiguredBinary('webgpu', baseUrl);
  return startBuild('webgpu', glue, 1, given && isBuild(given, 'webgpu') ? given : undefined);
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

export function loadWebGpuEngine(glue: Glue, baseUrl: string | undefined): Promise<EngineModule> {
  return startOnce('webgpu', () => startForWebGpu(glue, baseUrl));
}
