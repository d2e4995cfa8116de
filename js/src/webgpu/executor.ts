// Carries out the engine's commands for one session, and owns that session's buffers.
import { type Command, STATUS_BUFFER } from './commands.js';
import { GENERAL_USAGE, guarded, padded, Usage } from './device.js';
import { Downloads } from './downloads.js';
import type { Host } from './host.js';
import { Program } from './program.js';

/** The tensors of a call that are not to pass through the engine's memory. */
export interface Routes {
  /** The buffer that this address stands for, if it is only a stand-in. */
  feedAt(address: number): GPUBuffer | undefined;
  /** `null` for an output that nobody wants, and `undefined` for one that goes to the engine. */
  bufferForOutput(index: number, size: number, type: number): GPUBuffer | null | undefined;
}

const MOST_TIMED_AT_ONCE = 2048;

export class Executor {
  readonly #device: GPUDevice;
  readonly #host: Host;
  readonly #memory: WebAssembly.Memory;
  readonly #buffers = new Map<number, GPUBuffer>();
  readonly #programs = new Map<number, Program>();
  readonly #downloads: Downloads;
  /** These must outlive the commands that are being recorded. */
  readonly #retired: { destroy(): void }[] = [];
  #encoder: GPUCommandEncoder | undefined;

  constructor(device: GPUDevice, host: Host, memory: WebAssembly.Memory) {
    this.#device = device;
    this.#host = host;
    this.#memory = memory;
    this.#downloads = new Downloads(device);
    this.#buffers.set(STATUS_BUFFER, device.createBuffer({ size: 16, usage: GENERAL_USAGE | Usage.uniform }));
  }

  /** Compiles the shaders of all the new programs side by side. */
  async compile(commands: readonly Command[]): Promise<void> {
    const programs = commands.filter((command) => command[0] === 'program');
    if (programs.length === 0) return;
    await guarded(this.#device, this.#host, () =>
      Promise.all(
        programs.map(([, number, sources, dispatches]) => {
          const program = new Program(this.#device, sources, dispatches);
          this.#programs.set(number, program);
          return program.compiled;
        }),
      ),
    );
  }

  /** The GPU has the commands on return. The promise is for its answer: whatever they read, or its refusal. */
  submit(commands: readonly Command[], routes?: Routes): Promise<void> {
    return guarded(this.#device, this.#host, () => {
      for (const command of commands) this.#record(command, routes);
      this.#submit();
      for (const retired of this.#retired.splice(0)) retired.destroy();
      return this.#downloads.finish();
    });
  }

  destroy(): void {
    for (const owned of [...this.#buffers.values(), ...this.#programs.values(), ...this.#retired, this.#downloads])
      owned.destroy();
  }

  readonly #bufferOf = (number: number): GPUBuffer => this.#buffers.get(number) as GPUBuffer;

  get #recording(): GPUCommandEncoder {
    this.#encoder ??= this.#device.createCommandEncoder();
    return this.#encoder;
  }

  #submit(): void {
    if (this.#encoder) this.#device.queue.submit([this.#encoder.finish()]);
    this.#encoder = undefined;
  }

  #retire(number: number): void {
    const owned = this.#buffers.get(number) ?? this.#programs.get(number);
    if (owned) this.#retired.push(owned);
    this.#buffers.delete(number);
    this.#programs.delete(number);
  }

  #record(command: Command, routes: Routes | undefined): void {
    switch (command[0]) {
      case 'buffer': {
        const [, number, size] = command;
        if (this.#buffers.has(number)) for (const program of this.#programs.values()) program.forgetBindings();
        this.#retire(number);
        this.#buffers.set(number, this.#device.createBuffer({ size, usage: GENERAL_USAGE }));
        break;
      }
      case 'release':
        this.#retire(command[1]);
        break;
      case 'write': {
        const [, number, offset, size, address] = command;
        const feed = routes?.feedAt(address);
        if (feed) this.#recording.copyBufferToBuffer(feed, 0, this.#bufferOf(number), offset, padded(size));
        else {
          // Firefox refuses a source above 2 GiB, however little of it is written.
          const bytes = new Uint8Array(this.#memory.buffer, address, padded(size));
          this.#device.queue.writeBuffer(this.#bufferOf(number), offset, bytes);
        }
        break;
      }
      case 'read': {
        const [, number, offset, size, address, output, type] = command;
        const from = this.#bufferOf(number);
        const to = routes?.bufferForOutput(output, size, type);
        if (to) this.#recording.copyBufferToBuffer(from, offset, to, 0, padded(size));
        if (to !== undefined) break;
        this.#downloads.add(this.#recording, from, offset, size, (bytes) =>
          new Uint8Array(this.#memory.buffer, address, size).set(bytes),
        );
        break;
      }
      case 'copy': {
        const [, to, toOffset, size, from, fromOffset] = command;
        this.#recording.copyBufferToBuffer(
          this.#bufferOf(from),
          fromOffset,
          this.#bufferOf(to),
          toOffset,
          padded(size),
        );
        break;
      }
      case 'clear':
        this.#recording.clearBuffer(this.#bufferOf(command[1]), command[2], padded(command[3]));
        break;
      case 'run':
        this.#run(this.#programs.get(command[1]) as Program, command[2]);
        break;
      case 'submit':
        this.#submit();
        break;
      case 'program':
        break;
    }
  }

  #run(program: Program, secondsAddress: number): void {
    if (secondsAddress !== 0 && this.#device.features.has('timestamp-query')) {
      for (let first = 0; first < program.length; first += MOST_TIMED_AT_ONCE)
        this.#runTimed(program, first, secondsAddress + 8 * first);
      return;
    }
    if (secondsAddress !== 0) this.#host.warnOnce("The GPU has no 'timestamp-query', so the profile's times are 0.");
    const pass = this.#recording.beginComputePass();
    for (let index = 0; index < program.length; index++) program.encode(pass, index, this.#bufferOf);
    pass.end();
  }

  /** Only a whole pass can be timed. */
  #runTimed(program: Program, first: number, address: number): void {
    const count = Math.min(program.length - first, MOST_TIMED_AT_ONCE);
    const querySet = this.#device.createQuerySet({ type: 'timestamp', count: 2 * count });
    const results = this.#device.createBuffer({ size: 16 * count, usage: Usage.queries | Usage.copyFrom });
    this.#retired.push(querySet, results);
    for (let i = 0; i < count; i++) {
      const timestampWrites = { querySet, beginningOfPassWriteIndex: 2 * i, endOfPassWriteIndex: 2 * i + 1 };
      const pass = this.#recording.beginComputePass({ timestampWrites });
      program.encode(pass, first + i, this.#bufferOf);
      pass.end();
    }
    this.#recording.resolveQuerySet(querySet, 0, 2 * count, results, 0);
    this.#downloads.add(this.#recording, results, 0, results.size, (bytes) => {
      const times = new BigInt64Array(bytes.slice().buffer);
      const seconds = new Float64Array(this.#memory.buffer, address, count);
      for (let i = 0; i < count; i++)
        seconds[i] = Math.max(Number((times[2 * i + 1] ?? 0n) - (times[2 * i] ?? 0n)), 0) / 1e9;
    });
  }
}
