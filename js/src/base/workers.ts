// Starts one of the package's scripts as a worker, in a page or under Node.
import { messageOf } from './errors.js';
import { importNodeModule, isNode } from './host.js';
import { besideThisScript, findMovedFiles, workerScriptFor } from './package-files.js';

export interface WorkerHandle {
  post(message: unknown, transfers?: ArrayBuffer[]): void;
  /** Under Node, an idle worker must let the process end. */
  keepProcessAlive(keeps: boolean): void;
  terminate(): void;
}

export type Spawn = <Message>(
  onMessage: (message: Message) => void,
  onFailure: (reason: string) => void,
) => WorkerHandle;

async function spawnerUnderNode(script: URL): Promise<Spawn> {
  const threads = await importNodeModule<typeof import('node:worker_threads')>('worker_threads');
  return (onMessage, onFailure) => {
    // The process's own flags, such as --input-type, may not suit a worker.
    const worker = new threads.Worker(script, { execArgv: [] });
    worker.on('message', onMessage);
    worker.on('error', (error) => onFailure(messageOf(error)));
    worker.on('exit', (code) => onFailure(`it exited with code ${code}`));
    worker.unref();
    return {
      post: (message, transfers) => worker.postMessage(message, transfers),
      keepProcessAlive: (keeps) => (keeps ? worker.ref() : worker.unref()),
      terminate: () => void worker.terminate(),
    };
  };
}

/** Bundlers know a worker only by `new Worker(new URL('./name', import.meta.url))`, which `startBundled` spells out. */
export async function spawnerOf(name: string, startBundled: () => Worker): Promise<Spawn> {
  const folder = await findMovedFiles();
  if (isNode) return spawnerUnderNode(folder ? new URL(name, folder) : besideThisScript(name));
  const script = workerScriptFor(name, folder);
  return (onMessage, onFailure) => {
    const worker = script ? new Worker(script, { type: 'module' }) : startBundled();
    worker.onmessage = ({ data }) => onMessage(data);
    worker.onmessageerror = () => onFailure('a message from it could not be read');
    worker.onerror = (event) => {
      event.preventDefault();
      onFailure(event.message || "its script could not be fetched, or the page's security policy forbids it");
    };
    return {
      post: (message, transfers = []) => worker.postMessage(message, transfers),
      keepProcessAlive: () => undefined,
      terminate: () => worker.terminate(),
    };
  };
}
