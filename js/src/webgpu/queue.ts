// Makes a GPU session's calls one after another, each until the engine has all that it waited for.
import type { GpuQueue } from '../types/gpu-queue.js';
import { Call, type Setting } from './call.js';
import type { Orders } from './commands.js';
import { requireAlive } from './device.js';
import { Executor } from './executor.js';

/** The engine's side of the GPU. */
export interface Recorder {
  takeOrders(): string;
  release(): void;
}

/** The GPU's driver holds a copy of what it has yet to upload, so a model's loading waits for it now and then. */
const SENDS_BETWEEN_WAITS = 4;

export class Queue implements GpuQueue {
  current: Call | undefined;
  readonly #setting: Setting;
  readonly #recorder: Recorder;
  readonly #executor: Executor;
  #last: Promise<unknown> = Promise.resolve();
  #failure: Error | undefined;
  #sends = 0;
  #isClosed = false;

  constructor(setting: Setting, recorder: Recorder) {
    this.#setting = setting;
    this.#recorder = recorder;
    this.#executor = new Executor(setting.device, setting.host, setting.module.wasmMemory);
  }

  async sendWeights(): Promise<void> {
    await this.#carryOut(this.#takeOrders());
    if (++this.#sends % SENDS_BETWEEN_WAITS === 0) await this.#setting.device.queue.onSubmittedWorkDone();
  }

  async open(create: () => number): Promise<number> {
    for (;;) {
      try {
        return create();
      } catch (error) {
        const orders = this.#takeOrders();
        if (!orders.waits) throw error;
        await this.#carryOut(orders);
      }
    }
  }

  add(args: readonly unknown[], attempt: (args: unknown[]) => unknown): Promise<unknown> {
    const call = new Call(this.#setting, args);
    return this.#inTurn(() => this.#finish(call, attempt).finally(() => call.free()));
  }

  close(release: () => unknown): Promise<unknown> {
    return this.#inTurn(() => {
      this.#executor.destroy();
      if (!this.#isClosed) this.#recorder.release();
      this.#isClosed = true;
      return release();
    });
  }

  #takeOrders(): Orders {
    return JSON.parse(this.#recorder.takeOrders());
  }

  async #carryOut({ commands }: Orders, call = new Call(this.#setting, [])): Promise<void> {
    if (commands.length > 0) await this.#executor.carryOut(commands, call);
  }

  #inTurn(work: () => unknown): Promise<unknown> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => undefined);
    return result;
  }

  async #finish(call: Call, attempt: (args: unknown[]) => unknown): Promise<unknown> {
    await this.#orBreak(() => requireAlive(this.#setting.device, this.#setting.host));
    await call.ready;
    this.current = call;
    for (;;) {
      const [outcome] = await Promise.allSettled([(async () => attempt(call.args))()]);
      const waits = await this.#orBreak(async () => {
        const orders = this.#takeOrders();
        if (orders.isUnfinished && !orders.waits) throw (outcome as PromiseRejectedResult).reason;
        await this.#carryOut(orders, call);
        return orders.waits;
      });
      if (waits) continue;
      if (outcome.status === 'rejected') throw outcome.reason;
      return outcome.value;
    }
  }

  /** After a failure here, nobody knows what the GPU holds. */
  async #orBreak<Result>(work: () => Result): Promise<Awaited<Result>> {
    try {
      if (this.#failure === undefined) return await work();
    } catch (cause) {
      const { GradletError, ErrorCode } = this.#setting.host;
      this.#failure = new GradletError(
        cause instanceof GradletError ? cause.code : ErrorCode.engineError,
        `${(cause as Error).message} The session has stopped. Release it, and make a new one from a checkpoint.`,
        { cause },
      );
      this.#executor.destroy();
    }
    throw this.#failure;
  }
}
