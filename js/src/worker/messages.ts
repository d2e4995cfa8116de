// What the page and the worker say to each other. `id` pairs a request with its replies.

import type { LogLevel, WasmFlags, WebGpuFlags } from '../base/env.js';
import type { OpenerName } from '../engine/openers.js';
import type { LoadProgress } from '../types/source.js';
import type { Parcel } from './parcel.js';

export interface Settings {
  wasm: WasmFlags;
  webgpu: Pick<WebGpuFlags, 'powerPreference' | 'forceFallbackAdapter' | 'tilings'>;
  logLevel: LogLevel;
  trace: boolean | undefined;
  cache: boolean | string | undefined;
}

/** What is opened is known by the id of the request that opened it. */
export type Request =
  | { type: 'configure'; settings: Parcel }
  | {
      type: 'open';
      id: number;
      opener: OpenerName;
      args: Parcel;
      baseUrl: string | undefined;
      cache?: Settings['cache'];
      reports: boolean;
    }
  | { type: 'abort'; id: number }
  | { type: 'call'; id: number; target: number; method: string; args: Parcel };

export type Reply =
  | { type: 'warning'; text: string }
  | { type: 'progress'; id: number; progress: LoadProgress }
  | { type: 'result' | 'error'; id: number; value: Parcel };

export interface OpenResult {
  description: unknown;
  engine: Pick<WasmFlags, 'numThreads' | 'variant'>;
}
