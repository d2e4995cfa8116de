// Brings bytes back from the GPU, through as few mapped buffers as will do.
import { padded, Usage } from './device.js';

const MAP_READ = 1;
/** It holds a step's status and loss many times over. */
const LEAST_SIZE = 1 << 16;
/** Buffers are kept for later calls while they take no more than this together. */
const MOST_KEPT_BYTES = 1 << 22;

type Receiver = (bytes: Uint8Array) => void;

interface Part {
  buffer: GPUBuffer;
  used: number;
  receivers: [offset: number, size: number, receive: Receiver][];
}

export class Downloads {
  readonly #device: GPUDevice;
  readonly #all = new Set<GPUBuffer>();
  readonly #spare = new Set<GPUBuffer>();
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

  /** The commands must have been submitted. More may be added before this has resolved. */
  async finish(): Promise<void> {
    await Promise.all(this.#parts.splice(0).map((part) => this.#receive(part)));
  }

  /** No receiver runs after this. */
  destroy(): void {
    for (const buffer of this.#all) buffer.destroy();
    this.#all.clear();
    this.#spare.clear();
  }

  async #receive({ buffer, used, receivers }: Part): Promise<void> {
    await buffer.mapAsync(MAP_READ, 0, used);
    const mapped = buffer.getMappedRange(0, used);
    for (const [offset, size, receive] of receivers) receive(new Uint8Array(mapped, offset, size));
    buffer.unmap();
    const keptBytes = [...this.#spare].reduce((sum, { size }) => sum + size, buffer.size);
    if (keptBytes <= MOST_KEPT_BYTES) return void this.#spare.add(buffer);
    this.#all.delete(buffer);
    buffer.destroy();
  }

  #addPart(room: number): Part {
    const size = Math.max(room, Math.min(LEAST_SIZE, this.#device.limits.maxBufferSize));
    const buffer =
      [...this.#spare].find((spare) => spare.size >= size) ??
      this.#device.createBuffer({ size, usage: Usage.mapRead | Usage.copyTo });
    this.#spare.delete(buffer);
    this.#all.add(buffer);
    const part: Part = { buffer, used: 0, receivers: [] };
    this.#parts.push(part);
    return part;
  }
}
