/** A place that keeps checkpoints. A write replaces the whole of one, or nothing. */
export interface Backend {
  /** Fails if `write` is sure to. */
  prepare(name: string): Promise<void>;
  write(name: string, file: Uint8Array): Promise<void>;
  read(name: string): Promise<Uint8Array | undefined>;
  remove(name: string): Promise<void>;
  list(prefix: string): Promise<string[]>;
}

/** By the file identifier of ONNX Runtime's format, which is in the first 8 bytes. */
export function isCheckpoint(start: Uint8Array): boolean {
  return String.fromCharCode(...start.subarray(4, 8)) === 'ODTC';
}
