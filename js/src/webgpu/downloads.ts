// Brings bytes back from the GPU, through as few mapped buffers as will do.
import { padded, Usage } from './device.js';

const MAP_READ = 1;
/** One buffer of this size is kept from call to call. It holds a step's status and loss many times over. */
const KEPT_SIZE = 1 << 16;

/** Firefox looks for finished work only every 100 ms, and at each submit. */
const needsPrompting = (): boolean => /Firefox/.test(globalThis.navigator?.userAgent);

type Receiver = (bytes: Uint8Array) => void;

interface Part {
  buffer: GPUBuffer;
  used: number;
  receivers: [offset: number, size: number, receive: Receiver][];
}

export class Downloads {
  readonly #device: GPUDevice;
  #kept: GPUBuffer | undefined;
  #parts: Part[] = [];

  constructor(device: GPUDevice) {
    this.#device = device;
  }

  /** The bytes are there only while `receive` runs. */
  add(encoder: GPUCommandEncoder, from: GPUBuffer, offset: number, size: number, receive: Receiver): void {
    const room = Math.ceil(size / 8) * 8;
    const part = this.#parts.find(({ buffer, used }) => used + room <= buffer.size) ?? this.#addPart(room);
    encoder.copyBufferToBuffer(from, offset, part.buffer, part.used, padded(size));
    part.receivers.push([part.used, size, receive]);
    part.used += room;
  }

  /** The commands must have been submitted. */
  async finish(): Promise<void> {
    const parts = this.#parts.splice(0);
    const prompter = needsPrompting() ? setInterval(() => this.#device.queue.submit([]), 1) : undefined;
    try {
      await Promise.all(
        parts.map(async ({ buffer, used, receivers }) => {
          await buffer.mapAsync(MAP_READ, 0, used);
          const mapped = buffer.getMappedRange(0, used);
          for (const [offset, size, receive] of receivers) receive(new Uint8Array(mapped, offset, size));
          buffer.unmap();
        }),
      );
    } finally {
      clearInterval(prompter);
      for (const { buffer } of parts) if (buffer !== this.#kept) buffer.destroy();
    }
  }

  destroy(): void {
    for (const { buffer } of this.#parts.splice(0)) buffer.destroy();
    this.#kept?.destroy();
  }

  #addPart(room: number): Part {
    const usual = Math.min(KEPT_SIZE, this.#device.limits.maxBufferSize);
    const create = (): GPUBuffer =>
      this.#device.createBuffer({ size: Math.max(room, usual), usage: Usage.mapRead | Usage.copyTo });
    const takesKept = room <= usual && this.#parts.every(({ buffer }) => buffer !== this.#kept);
    if (takesKept) this.#kept ??= create();
    const part: Part = { buffer: (takesKept && this.#kept) || create(), used: 0, receivers: [] };
    this.#parts.push(part);
    return part;
  }
}
