// Starts the proxy's worker, in a page or under Node.
import { messageOf } from '../base/errors.js';
import { importNodeModule, isNode } from '../base/host.js';
import { besideThisScript, findMovedFiles, workerScriptFor } from '../base/package-files.js';
import type { Reply, Request } from './messages.js';

const SCRIPT = 'gradlet-worker.mjs';

export interface WorkerHandle {
  post(request: Request, transfers?: ArrayBuffer[]): void;
  /** Under Node, an idle worker must let the process end. */
  keepProcessAlive(keeps: boolean): void;
  terminate(): void;
}

type Spawn = (onReply: (reply: Reply) => void, onFailure: (reason: string) => void) => Promise<WorkerHandle>;

const spawnUnderNode: Spawn = async (onReply, onFailure) => {
  const threads = await importNodeModule<typeof import('node:worker_threads')>('worker_threads');
  // The process's own flags, such as --input-type, may not suit a worker.
  const worker = new threads.Worker(besideThisScript(SCRIPT), { execArgv: [] });
  worker.on('message', onReply);
  worker.on('error', (error) => onFailure(messageOf(error)));
  worker.on('exit', (code) => onFailure(`it exited with code ${code}`));
  worker.unref();
  return {
    post: (request, transfers) => worker.postMessage(request, transfers),
    keepProcessAlive: (keeps) => (keeps ? worker.ref() : worker.unref()),
    terminate: () => void worker.terminate(),
  };
};

const spawnInPage: Spawn = async (onReply, onFailure) => {
  const script = workerScriptFor(SCRIPT, await findMovedFiles());
  // Bundlers know a worker by the second form.
  const worker = script
    ? new Worker(script, { type: 'module' })
    : new Worker(new URL('./gradlet-worker.mjs', import.meta.url), { type: 'module' });
  worker.onmessage = ({ data }) => onReply(data);
  worker.onmessageerror = () => onFailure('a message from it could not be read');
  worker.onerror = (event) => {
    event.preventDefault();
    onFailure(event.message || "its script could not be fetched, or the page's security policy forbids it");
  };
  return {
    post: (request, transfers = []) => worker.postMessage(request, transfers),
    keepProcessAlive: () => undefined,
    terminate: () => worker.terminate(),
  };
};

export const spawnWorker: Spawn = isNode ? spawnUnderNode : spawnInPage;
