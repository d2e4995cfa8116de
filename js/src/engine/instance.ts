// Makes an instance of one build. Emscripten's script is built to know nothing of hosts, files or workers.
import { importFiles, isNode } from '../base/host.js';
import type { EngineModule } from '../types/engine-module.js';
import type { Glue, GlueSettings } from '../types/glue.js';

/** A .wasm file's bytes, or its address. Under Node that is a path or a file URL. */
export type Binary = BufferSource | string;

async function readFile(path: string): Promise<BufferSource> {
  const files = await importFiles();
  return files.readFile(path.startsWith('file:') ? new URL(path) : path).catch((error: Error) => {
    throw new Error(
      `${error.message}. Where gradlet is bundled for a server, keep the package installed beside the bundle, or set ` +
        'env.wasm.wasmPaths to a folder with the .wasm files of gradlet/dist.',
    );
  });
}

async function load(binary: Binary, imports: WebAssembly.Imports): Promise<WebAssembly.WebAssemblyInstantiatedSource> {
  if (typeof binary !== 'string') return WebAssembly.instantiate(binary, imports);
  if (isNode && !/^https?:/.test(binary)) return WebAssembly.instantiate(await readFile(binary), imports);
  const response = await fetch(binary);
  if (!response.ok) throw new Error(`the server answered ${response.status} for ${response.url}.`);
  // Compiling during the download is allowed only for this type.
  if (response.headers.get('Content-Type') === 'application/wasm')
    return WebAssembly.instantiateStreaming(response, imports);
  return WebAssembly.instantiate(await response.arrayBuffer(), imports);
}

export function instantiate(glue: Glue, binary: Binary, settings: GlueSettings = {}): Promise<EngineModule> {
  return new Promise((resolve, reject) => {
    const module: GlueSettings = {
      onRuntimeInitialized: () => resolve(module as EngineModule),
      instantiateWasm(imports, receive) {
        load(binary, imports)
          .then((loaded) => receive(loaded.instance, loaded.module))
          .catch(reject);
      },
      ...settings,
    };
    glue(module);
  });
}
