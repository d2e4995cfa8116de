// Starts the proxy's worker.
import { spawnerOf, type WorkerHandle } from '../base/workers.js';
import type { Reply } from './messages.js';

export async function spawnWorker(
  onReply: (reply: Reply) => void,
  onFailure: (reason: string) => void,
): Promise<WorkerHandle> {
  const startBundled = () => new Worker(new URL('./gradlet-worker.mjs', import.meta.url), { type: 'module' });
  return (await spawnerOf('gradlet-worker.mjs', startBundled))(onReply, onFailure);
}
