// Opens a session on this thread or in the worker, behind one interface.
import { requireObject, requireSignal, requireTypes } from '../base/checks.js';
import { env } from '../base/env.js';
import { isNode } from '../base/host.js';
import type { ArgumentsOf, Opened } from '../engine/link.js';
import { callByName, type OpenerName, openByName } from '../engine/openers.js';
import type { LoadOptions } from '../types/source.js';
import { openInWorker } from '../worker/client.js';

/** The first part stays on the caller's thread. */
export function splitLoadOptions<Options extends LoadOptions>(
  options: Options,
): [LoadOptions, Omit<Options, keyof LoadOptions>] {
  requireObject(options, 'options');
  requireTypes<LoadOptions>(options, 'function', 'onProgress');
  requireSignal(options.signal);
  const { onProgress, signal, cache, ...rest } = options;
  return [
    { ...(onProgress && { onProgress }), ...(signal && { signal }), ...(cache !== undefined && { cache }) },
    rest,
  ];
}

async function openHere(name: OpenerName, args: readonly unknown[], loading: LoadOptions): Promise<Opened> {
  const target = await openByName(name, loading, args);
  return {
    link: { call: async (method, values) => callByName(target, method, values) },
    description: target.describe() as Opened['description'],
  };
}

export function open<Name extends OpenerName>(
  name: Name,
  args: ArgumentsOf<Name>,
  { onProgress, signal, cache }: LoadOptions,
): Promise<Opened<Name>> {
  signal?.throwIfAborted();
  // In a worker of the user's own there is no page to spare.
  const opener = env.wasm.proxy && (isNode || typeof document === 'object') ? openInWorker : openHere;
  const stopper = new AbortController();
  const stop = (): void => stopper.abort(signal?.reason);
  signal?.addEventListener('abort', stop);
  const report: LoadOptions['onProgress'] = (progress) => {
    try {
      if (!stopper.signal.aborted) onProgress?.(progress);
    } catch (error) {
      stopper.abort(error);
    }
  };
  return new Promise<Opened<Name>>((resolve, reject) => {
    // The caller need not wait for work that cannot be interrupted.
    stopper.signal.addEventListener('abort', () => reject(stopper.signal.reason));
    opener(name, args, { onProgress: onProgress && report, signal: stopper.signal, cache })
      .then((opened) => (stopper.signal.aborted ? opened.link.call('release', []) : resolve(opened as Opened<Name>)))
      .catch((error) => {
        reject(error);
        // Other files may still be on their way.
        stopper.abort();
      });
  }).finally(() => signal?.removeEventListener('abort', stop));
}
