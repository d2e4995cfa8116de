import type { Pieces } from './pieces.js';

/** A checkpoint as it was when it was opened, whatever is saved under its name meanwhile. */
export interface StoredFile {
  size: number;
  /** Each call reads it from its start. */
  read(): Pieces;
}

/** A place that keeps checkpoints. A write replaces the whole of one, or nothing. */
export interface Backend {
  /** Fails if `write` is sure to. Returns the most bytes that it could take, or NaN if that is not known. */
  prepare(name: string): Promise<number>;
  /** Every piece but the last has PIECE_SIZE bytes. */
  write(name: string, file: Uint8Array | AsyncIterable<Uint8Array>): Promise<void>;
  /** Gives `undefined` if there is none. */
  read<Result>(name: string, use: (file: StoredFile) => Promise<Result>): Promise<Result | undefined>;
  remove(name: string): Promise<void>;
  list(prefix: string): Promise<string[]>;
}

/** By the file identifier of ONNX Runtime's format, which is in the first 8 bytes. */
export function isCheckpoint(start: Uint8Array): boolean {
  return String.fromCharCode(...start.subarray(4, 8)) === 'ODTC';
}
