// Makes a GPU session's calls one after another: it submits what each has recorded, and has the engine collect it.
import type { GpuQueue, Recorder } from '../types/gpu-queue.js';
import { Call, type Setting } from './call.js';
import type { Orders } from './commands.js';
import { prompted, requireAlive } from './device.js';
import { Executor } from './executor.js';

/** Commands that the GPU has, and whose answer the engine has yet to collect. */
interface Flight {
  number: number;
  startedAt: number;
  answer: Promise<void>;
  /** How long the answer took, once it has come. */
  milliseconds?: number;
  /** The engine reads the feeds of these calls if a check has failed. */
  calls: Call[];
}

/** The GPU's driver holds a copy of what it has yet to upload, so a model's loading waits for it now and then. */
const SENDS_BETWEEN_WAITS = 4;
/** Short steps need many in flight to hide an answer's delay. Many long ones would only make stopping slow. */
const FLIGHTS = { ifShort: 8, ifLong: 2, longMilliseconds: 200 };

export class Queue implements GpuQueue {
  current: Call | undefined;
  readonly #setting: Setting;
  readonly #recorder: Recorder;
  readonly #executor: Executor;
  readonly #flights: Flight[] = [];
  #mostFlights = FLIGHTS.ifLong;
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
    const { device } = this.#setting;
    await this.#carryOut(this.#takeOrders());
    if (++this.#sends % SENDS_BETWEEN_WAITS === 0) await prompted(device, device.queue.onSubmittedWorkDone());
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

  add(args: readonly unknown[], attempt: (args: unknown[]) => unknown, overlaps = false): Promise<unknown> {
    const call = new Call(this.#setting, args);
    return this.#inTurn(() =>
      this.#make(call, attempt, overlaps).finally(() => this.#flights.at(-1)?.calls.push(call) ?? call.free()),
    );
  }

  close(release: () => unknown): Promise<unknown> {
    return this.#inTurn(async () => {
      await this.#collect().catch(() => undefined);
      this.#executor.destroy();
      if (!this.#isClosed) this.#recorder.release();
      this.#isClosed = true;
      return release();
    });
  }

  #takeOrders(): Orders {
    return JSON.parse(this.#recorder.takeOrders());
  }

  /** Before there is a session, no plan runs, so there is nothing to collect. */
  async #carryOut({ commands }: Orders): Promise<void> {
    if (commands.length === 0) return;
    await this.#executor.compile(commands);
    await prompted(this.#setting.device, this.#executor.submit(commands));
  }

  #inTurn(work: () => unknown): Promise<unknown> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => undefined);
    return result;
  }

  async #make(call: Call, attempt: (args: unknown[]) => unknown, overlaps: boolean): Promise<unknown> {
    await this.#orBreak(() => requireAlive(this.#setting.device, this.#setting.host));
    await call.ready;
    await this.#collect(overlaps);
    this.current = call;
    this.#recorder.beginCall(call.areFeedsOnHost);
    const result = await this.#record(call, () => attempt(call.args));
    if (!overlaps) await this.#collect();
    return call.sequel ? this.#record(call, call.sequel) : result;
  }

  /** Submits what `work` records. If it cannot end without an answer from the GPU, it is done again after that. */
  async #record(call: Call, work: () => unknown): Promise<unknown> {
    for (;;) {
      const [outcome] = await Promise.allSettled([(async () => work())()]);
      const waits = await this.#orBreak(async () => {
        const orders = this.#takeOrders();
        if (orders.isBroken) throw outcome.status === 'rejected' ? outcome.reason : new Error('Memory ran out.');
        await this.#submit(orders, call);
        return orders.waits;
      });
      if (waits || outcome.status === 'rejected') await this.#collect();
      if (waits) continue;
      if (outcome.status === 'rejected') throw outcome.reason;
      return outcome.value;
    }
  }

  async #submit({ commands, number }: Orders, call: Call): Promise<void> {
    if (commands.length === 0) return;
    await this.#executor.compile(commands);
    const answer = this.#executor.submit(commands, call);
    const flight: Flight = { number, startedAt: performance.now(), answer, calls: [] };
    this.#flights.push(flight);
    const noteArrival = (): void => {
      flight.milliseconds = performance.now() - flight.startedAt;
    };
    answer.then(noteArrival, noteArrival);
  }

  /** Collects every flight, or with `isPartial` those that have arrived and enough others to make room for one more. */
  async #collect(isPartial = false): Promise<void> {
    const failures: unknown[] = [];
    for (let flight = this.#flights[0]; flight; flight = this.#flights[0]) {
      const hasRoom = this.#flights.length < this.#mostFlights;
      if (isPartial && hasRoom && flight.milliseconds === undefined && failures.length === 0) break;
      try {
        await this.#land(flight);
      } catch (error) {
        failures.push(error);
      }
      this.#flights.shift();
      for (const call of flight.calls) call.free();
    }
    if (failures.length > 0) throw failures[0];
  }

  async #land(flight: Flight): Promise<void> {
    await this.#orBreak(() => prompted(this.#setting.device, flight.answer));
    this.#mostFlights = (flight.milliseconds ?? 0) < FLIGHTS.longMilliseconds ? FLIGHTS.ifShort : FLIGHTS.ifLong;
    this.#recorder.collect(flight.number);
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
