// Gives a threaded build its shared memory and its workers.
import type { Spawn, WorkerHandle } from '../base/workers.js';
import type { EngineModule } from '../types/engine-module.js';
import type { Glue, ThreadWorker } from '../types/glue.js';
import { type Binary, instantiate } from './instance.js';

const PAGES_PER_MIB = 16;

/** A shared memory reserves its maximum at once, which iOS may refuse. Below 256 MiB, one thread is the better choice. */
function reserveMemory(maximumMib = 4096): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: 16 * PAGES_PER_MIB, maximum: maximumMib * PAGES_PER_MIB, shared: true });
  } catch (error) {
    if (maximumMib <= 256) throw error;
    return reserveMemory(maximumMib / 2);
  }
}

/** If it fails, no worker is left. */
export async function instantiateWithThreads(
  glue: Glue,
  binary: Binary,
  numThreads: number,
  spawn: Spawn,
): Promise<EngineModule> {
  const wasmMemory = reserveMemory();
  const handles: WorkerHandle[] = [];
  let module: EngineModule | undefined;
  try {
    module = await new Promise<EngineModule>((resolve, reject) => {
      function startThread(): ThreadWorker {
        const handle = spawn(
          (data) => worker.onmessage?.({ data }),
          (reason) => (module ? worker.onerror : reject)?.(new Error(reason)),
        );
        const worker: ThreadWorker = { postMessage: (message) => handle.post(message), terminate: handle.terminate };
        handle.keepProcessAlive(!module);
        handles.push(handle);
        return worker;
      }
      instantiate(glue, binary, { numThreads, wasmMemory, startThread }).then(resolve, reject);
    });
    return module;
  } finally {
    for (const handle of handles) module ? handle.keepProcessAlive(false) : handle.terminate();
  }
}
