// This is a file of its own so that the builds of the other entries can put the main entry in its place.
import { env as commonEnv } from 'onnxruntime-common';
import { LOG_LEVELS, type LogLevel } from './log-levels.js';
import type { Variant } from './variants.js';

export interface WasmFlags {
  /** Unset or 0: half the cores, at most 4. Once the engine has started, it holds the number in use. */
  numThreads?: number;
  /** Where to fetch the engine's .wasm file: a prefix for its name, or its whole address. */
  wasmPaths?: string | { wasm?: string | URL; mjs?: string | URL };
  /** The engine's .wasm file itself. It wins over `wasmPaths`. */
  wasmBinary?: ArrayBufferLike | Uint8Array;
  /** How many milliseconds starting may take. 0 means no limit. */
  initTimeout?: number;
  /** Which build is running, once the engine has started. */
  variant?: Variant;
  /** Ignored: the engine always uses SIMD. */
  simd?: boolean;
  /** Sessions that are made while this is set run in a worker, so that the page stays responsive. */
  proxy?: boolean;
  trace?: boolean;
}

/** The type of that name, where the program's own libraries declare WebGPU. */
type IfDeclared<Name extends string> =
  typeof globalThis extends Record<Name, { prototype: infer Type }> ? Type : unknown;

/** The product's tiles for few results and for many, each from 0, the smallest, to 4. */
export type Tilings = readonly [number, number];

export interface WebGpuFlags {
  /** Sessions use this device. If there is none or it is lost, the next session leaves a new one here. */
  device?: IfDeclared<'GPUDevice'>;
  /** The adapter to ask for that device. The first session leaves the one that it found here. */
  adapter?: IfDeclared<'GPUAdapter'>;
  powerPreference?: 'low-power' | 'high-performance';
  forceFallbackAdapter?: boolean;
  /** Unset, they are timed once for each GPU. 'timed' times them for each new session. No result depends on them. */
  tilings?: Tilings | 'timed';
  /** Ignored: `startProfiling` times the GPU too. */
  profiling?: unknown;
  profilingMode?: unknown;
  validateInputContent?: unknown;
}

/** Settings for all sessions. The engine reads them once, when the first session is made. */
export interface Env {
  readonly wasm: WasmFlags;
  readonly versions: { readonly common: string; readonly web: string };
  logLevel: LogLevel;
  /**
   * While it is set, downloaded models are kept and not fetched again. A string names the cache in Cache Storage, or
   * under Node its folder.
   */
  cache?: boolean | string;
  /** Marks each call on the browser's performance timeline. */
  trace?: boolean;
  /** Ignored. */
  debug?: boolean;
  /** Ignored. */
  readonly webgl: Record<string, unknown>;
  readonly webgpu: WebGpuFlags;
}

let logLevel: LogLevel = 'warning';

export const env: Env = {
  wasm: {},
  webgl: {},
  webgpu: {},
  versions: { common: commonEnv.versions.common, web: GRADLET_VERSION },
  get logLevel(): LogLevel {
    return logLevel;
  },
  set logLevel(level: LogLevel | undefined) {
    if (level === undefined) return;
    if (!LOG_LEVELS.includes(level)) throw new Error(`Unsupported logging level: ${level}`);
    logLevel = level;
  },
};
