// The page's side of env.wasm.proxy.

import { env } from '../base/env.js';
import { ErrorCode, GradletError, messageOf } from '../base/errors.js';
import type { WorkerHandle } from '../base/workers.js';
import { fillTensor, isTensorLike } from '../data/tensors.js';
import type { Opened } from '../engine/link.js';
import type { OpenerName } from '../engine/openers.js';
import type { Outputs } from '../types/feeds.js';
import type { LoadOptions } from '../types/source.js';
import type { OpenResult, Reply, Request, Settings } from './messages.js';
import { type Parcel, pack, unpack } from './parcel.js';
import { spawnWorker } from './spawn.js';

interface Pending extends Pick<LoadOptions, 'onProgress'> {
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** The worker fills its own copies of the tensors that were given for outputs. */
function fillGivenOutputs(result: unknown, [, rest]: readonly unknown[]): unknown {
  const fetches = Array.isArray(rest) ? rest[0] : undefined;
  const outputs = result as Outputs;
  for (const [name, given] of Object.entries(fetches ?? {})) {
    if (!isTensorLike(given) || !outputs[name]) continue;
    fillTensor(given, outputs[name]);
    outputs[name] = given;
  }
  return result;
}

class Client {
  readonly #pending = new Map<number, Pending>();
  #worker: WorkerHandle | undefined;
  #failure: GradletError | undefined;
  #hasAnswered = false;
  #hasEngine = false;
  #nextId = 0;

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  readonly #started = spawnWorker(
    (reply) => this.#receive(reply),
    (reason) => this.#fail(reason),
  ).then(
    (worker) => {
      this.#worker = worker;
    },
    (error) => this.#fail(messageOf(error)),
  );

  async open(
    opener: OpenerName,
    args: readonly unknown[],
    { onProgress, signal, cache }: LoadOptions,
  ): Promise<Opened> {
    await this.#started;
    signal?.throwIfAborted();
    const { powerPreference, forceFallbackAdapter, tilings } = env.webgpu;
    const settings: Settings = {
      // The worker has no more use for the binary once its engine runs.
      wasm: this.#hasEngine ? { ...env.wasm, wasmBinary: undefined } : env.wasm,
      webgpu: { powerPreference, forceFallbackAdapter, tilings },
      logLevel: env.logLevel,
      trace: env.trace,
      cache: env.cache,
    };
    this.#worker?.post({ type: 'configure', settings: pack(settings, 'arguments').parcel });
    const target = this.#nextId++;
    const baseUrl = globalThis.document?.baseURI;
    signal?.addEventListener('abort', () => this.#worker?.post({ type: 'abort', id: target }));
    const { description, engine } = (await this.#ask(
      args,
      (parcel) => ({ type: 'open', id: target, opener, args: parcel, baseUrl, cache, reports: Boolean(onProgress) }),
      onProgress,
    )) as OpenResult;
    this.#hasEngine = engine.variant !== undefined;
    if (this.#hasEngine) Object.assign(env.wasm, engine);
    return {
      description: description as Opened['description'],
      link: { call: (method, values) => this.#call(target, method, values) },
    };
  }

  async #call(target: number, method: string, args: readonly unknown[]): Promise<unknown> {
    // The memory went with the worker.
    if (method === 'release' && this.hasFailed) return undefined;
    const result = await this.#ask(args, (parcel) => ({
      type: 'call',
      id: this.#nextId++,
      target,
      method,
      args: parcel,
    }));
    return fillGivenOutputs(result, args);
  }

  #ask(
    args: readonly unknown[],
    makeRequest: (args: Parcel) => Request & { id: number },
    onProgress?: LoadOptions['onProgress'],
  ): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#worker === undefined || this.#failure) throw this.#failure;
      const { parcel, transfers } = pack(args, 'arguments');
      const request = makeRequest(parcel);
      this.#worker.post(request, transfers);
      this.#pending.set(request.id, { resolve, reject, onProgress });
      this.#worker.keepProcessAlive(true);
    });
  }

  #receive(reply: Reply): void {
    this.#hasAnswered = true;
    if (reply.type === 'warning') {
      console.warn(reply.text);
    } else if (reply.type === 'progress') {
      this.#pending.get(reply.id)?.onProgress?.(reply.progress);
    } else {
      const pending = this.#pending.get(reply.id);
      try {
        pending?.[reply.type === 'result' ? 'resolve' : 'reject'](unpack(reply.value));
      } catch (error) {
        pending?.reject(error);
      }
      this.#pending.delete(reply.id);
      this.#worker?.keepProcessAlive(this.#pending.size > 0);
    }
  }

  #fail(reason: string): void {
    this.#failure ??= new GradletError(
      ErrorCode.engineError,
      this.#hasAnswered
        ? `The engine's worker has stopped (${reason}), and its sessions with it. Make a new one from a checkpoint.`
        : `Cannot start the worker for env.wasm.proxy: ${reason}.`,
    );
    for (const { reject } of this.#pending.values()) reject(this.#failure);
    this.#pending.clear();
    this.#worker?.terminate();
  }
}

let client: Client | undefined;

export function openInWorker(opener: OpenerName, args: readonly unknown[], loading: LoadOptions): Promise<Opened> {
  if (client === undefined || client.hasFailed) client = new Client();
  return client.open(opener, args, loading);
}
