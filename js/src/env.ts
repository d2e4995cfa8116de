import { env as commonEnv } from 'onnxruntime-common';
import type { Variant } from './engine/variants.js';

export const LOG_LEVELS = ['verbose', 'info', 'warning', 'error', 'fatal'] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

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

/** Settings for all sessions. The engine reads them once, when the first session is made. */
export interface Env {
  readonly wasm: WasmFlags;
  readonly versions: { readonly common: string; readonly web: string };
  logLevel: LogLevel;
  /** Marks each call on the browser's performance timeline. */
  trace?: boolean;
  /** Ignored. */
  debug?: boolean;
  /** Ignored. */
  readonly webgl: Record<string, unknown>;
  /** Ignored. */
  readonly webgpu: Record<string, unknown>;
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

const warned = new Set<string>();

export function warnOnce(message: string): void {
  if (LOG_LEVELS.indexOf(logLevel) > LOG_LEVELS.indexOf('warning') || warned.has(message)) return;
  warned.add(message);
  console.warn(`[gradlet warning] ${message}`);
}
