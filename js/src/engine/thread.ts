// The script of one of the engine's threads.
import { importNodeModule, isNode } from '../base/host.js';
import type { Glue } from '../types/glue.js';

/** Emscripten's script expects a web worker's messages. Bun and Deno have these, but Node has not. */
async function imitateWebWorker(): Promise<void> {
  const { parentPort } = await importNodeModule<typeof import('node:worker_threads')>('worker_threads');
  globalThis.postMessage = (message: unknown) => parentPort?.postMessage(message);
  parentPort?.on('message', (data) => self.onmessage?.({ data } as MessageEvent));
}

export async function runThread(glue: Glue): Promise<void> {
  globalThis.self ??= globalThis as typeof self;
  if (isNode && !globalThis.postMessage) await imitateWebWorker();
  glue({ isThread: true });
}
