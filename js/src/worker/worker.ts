// The entry point of the worker that holds the sessions when env.wasm.proxy is set.

import { env } from '../base/env.js';
import { importNodeModule, isNode } from '../base/host.js';
import { callByName, type Openable, openByName } from '../engine/openers.js';
import type { Loading } from '../storage/source.js';
import type { OpenResult, Reply, Request, Settings } from './messages.js';
import { pack, unpack } from './parcel.js';

interface Port {
  postMessage(reply: Reply, transfers?: ArrayBuffer[]): void;
  addEventListener(type: 'message', listener: (event: { data: Request }) => void): void;
}

function configure({ wasm, webgpu, ...others }: Settings): void {
  Object.assign(env, others);
  Object.assign(env.webgpu, webgpu);
  // Once the engine runs, these say how.
  if (env.wasm.variant === undefined) Object.assign(env.wasm, wasm, { variant: undefined });
}

function serve(port: Port): void {
  const targets = new Map<number, Openable>();
  const stoppers = new Map<number, AbortController>();

  async function answer(id: number, work: () => unknown): Promise<void> {
    const send = (type: 'result' | 'error', value: unknown): void => {
      const { parcel, transfers } = pack(value, 'result');
      port.postMessage({ type, id, value: parcel }, transfers);
    };
    try {
      send('result', await work());
    } catch (error) {
      send('error', error);
    }
  }

  async function open({ id, opener, args, baseUrl, cache, reports }: Request & { type: 'open' }): Promise<OpenResult> {
    const stopper = new AbortController();
    stoppers.set(id, stopper);
    const loading: Loading = { baseUrl, cache, isProxied: true, signal: stopper.signal };
    if (reports) loading.onProgress = (progress) => port.postMessage({ type: 'progress', id, progress });
    try {
      const target = await openByName(opener, loading, unpack(args) as unknown[]);
      targets.set(id, target);
      return { description: target.describe(), engine: { numThreads: env.wasm.numThreads, variant: env.wasm.variant } };
    } finally {
      stoppers.delete(id);
      stopper.abort();
    }
  }

  function call({ target, method, args }: Request & { type: 'call' }): unknown {
    const called = targets.get(target) as Openable;
    if (method === 'release') targets.delete(target);
    return callByName(called, method, unpack(args) as unknown[]);
  }

  // The engine warns through the console too.
  console.warn = (text) => port.postMessage({ type: 'warning', text: String(text) });

  port.addEventListener('message', ({ data: request }) => {
    if (request.type === 'configure') configure(unpack(request.settings) as Settings);
    else if (request.type === 'abort') stoppers.get(request.id)?.abort();
    else void answer(request.id, () => (request.type === 'open' ? open(request) : call(request)));
  });
}

if (isNode) void importNodeModule<{ parentPort: Port }>('worker_threads').then(({ parentPort }) => serve(parentPort));
else serve(self as unknown as Port);
