// The files of each build, spelled out so that bundlers find them.
import type { Build, Variant } from '../base/variants.js';
import type { Glue } from '../types/glue.js';
import plain from './gradlet-plain.mjs';
import plainThreads from './gradlet-plain-threads.mjs';
import relaxed from './gradlet-relaxed.mjs';
import relaxedThreads from './gradlet-relaxed-threads.mjs';

// They are small and alike. Importing them on demand would split the bundle, which Vite 7 refuses in a worker.
export const GLUE: Record<Variant, Glue> = {
  plain,
  'plain-threads': plainThreads,
  relaxed,
  'relaxed-threads': relaxedThreads,
};

export const BINARIES: Record<Build, () => URL> = {
  plain: () => new URL('./gradlet-plain.wasm', import.meta.url),
  'plain-threads': () => new URL('./gradlet-plain-threads.wasm', import.meta.url),
  relaxed: () => new URL('./gradlet-relaxed.wasm', import.meta.url),
  'relaxed-threads': () => new URL('./gradlet-relaxed-threads.wasm', import.meta.url),
  webgpu: () => new URL('./gradlet-webgpu.wasm', import.meta.url),
};

export const THREAD_WORKERS: Partial<Record<Build, () => Worker>> = {
  'plain-threads': () => new Worker(new URL('./gradlet-plain-threads.mjs', import.meta.url), { type: 'module' }),
  'relaxed-threads': () => new Worker(new URL('./gradlet-relaxed-threads.mjs', import.meta.url), { type: 'module' }),
};
