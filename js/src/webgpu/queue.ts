// Makes a GPU session's calls one after another, each until the engine has all that it waited for.
import type { GpuQueue } from '../types/gpu-queue.js';
import { Call, type Setting } from './call.js';
import type { Orders } from './commands.js';
import { requireAlive } from './device.js';
import { Executor } from './executor.js';

export class Queue implements GpuQueue {
  current: Call | undefined;
  readonly #setting: Setting;
  readonly #takeOrders: () => string;
  readonly #executor: Executor;
  #last: Promise<unknown> = Promise.resolve();
  #failure: Error | undefined;

  constructor(setting: Setting, takeOrders: () => string) {
    this.#setting = setting;
    this.#takeOrders = takeOrders;
    this.#executor = new Executor(setting.device, setting.host, setting.module.wasmMemory);
  }

  add(args: readonly unknown[], attempt: (args: unknown[]) => unknown): Promise<unknown> {
    const call = new Call(this.#setting, args);
    return this.#inTurn(() => this.#finish(call, attempt).finally(() => call.free()));
  }

  close(release: () => unknown): Promise<unknown> {
    return this.#inTurn(() => {
      this.#executor.destroy();
      return release();
    });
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
        const orders: Orders = JSON.parse(this.#takeOrders());
        if (orders.isUnfinished && !orders.waits) throw (outcome as PromiseRejectedResult).reason;
        if (orders.commands.length > 0) await this.#executor.carryOut(orders.commands, call);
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
