/** The part of a `Worker` that Emscripten uses. It sets the two handlers. */
export interface ThreadWorker {
  postMessage(message: unknown): void;
  terminate(): void;
  onmessage?(event: { data: unknown }): void;
  onerror?(error: Error): void;
}

/** What Emscripten's script reads from its `Module` object: its own settings, and those of src/capi/threads.js. */
export interface GlueSettings {
  instantiateWasm?(
    imports: WebAssembly.Imports,
    receive: (instance: WebAssembly.Instance, module: WebAssembly.Module) => void,
  ): void;
  onRuntimeInitialized?(): void;
  wasmMemory?: WebAssembly.Memory;
  numThreads?: number;
  startThread?(): ThreadWorker;
  isThread?: boolean;
}

/** Runs Emscripten's script for one build, which adds the engine's functions to `module`. */
export type Glue = (module: GlueSettings) => void;
