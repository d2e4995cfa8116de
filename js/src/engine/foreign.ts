// gradlet/engine.mjs: the plain build, as onnxruntime-web's own JavaScript expects the module that it drives.
import type { EngineModule } from '../types/engine-module.js';
import type { GlueSettings } from '../types/glue.js';
import glue from './gradlet-plain.mjs';
import { instantiate } from './instance.js';

interface Settings extends GlueSettings {
  wasmBinary?: BufferSource;
  locateFile?(name: string, folder: string): string;
}

type Calls = Record<string, (...values: number[]) => number>;

export default async function start({ wasmBinary, locateFile, ...settings }: Settings = {}): Promise<EngineModule> {
  const beside = new URL('gradlet-plain.wasm', import.meta.url).href;
  const binary = wasmBinary ?? locateFile?.('gradlet-plain.wasm', beside.replace(/[^/]*$/, '')) ?? beside;
  const module = await instantiate(glue, binary, settings);
  const calls = module as unknown as Calls;

  // It takes pointers as they come, and those above 2 GiB come negative.
  for (const name of Object.keys(calls).filter((key) => /^_(Ort|Gradlet)/.test(key))) {
    adapt(calls, name, (call, values) => call(...values) >>> 0);
  }

  // It frees memory that it took from the stack, which lies below the heap.
  const stackEnd = module.stackSave();
  adapt(calls, '_free', (free, [pointer = 0]) => (pointer >>> 0 > stackEnd ? free(pointer) : 0));
  return module;
}

/** Emscripten puts the engine's own function in place on the first call, so later assignments go under the wrapper. */
function adapt(calls: Calls, name: string, wrapper: (call: Calls[string], values: number[]) => number): void {
  let call = calls[name] as Calls[string];
  const wrapped = (...values: number[]): number => wrapper(call, values);
  Object.defineProperty(calls, name, {
    get: () => wrapped,
    set(value) {
      call = value;
    },
  });
}
