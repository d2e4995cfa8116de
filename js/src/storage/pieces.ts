// A file as a series of pieces, so that it is never in memory whole.

/** Each piece is good only until the next is asked for. */
export type Pieces = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Large enough to be fast, and small enough not to count beside a model. Stored checkpoints depend on it. */
export const PIECE_SIZE = 1 << 22;

export function ignore(): undefined {}

export function* split(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += PIECE_SIZE) yield bytes.subarray(start, start + PIECE_SIZE);
}

export async function* readStream(stream: ReadableStream<Uint8Array> | null): AsyncGenerator<Uint8Array> {
  const reader = stream?.getReader();
  try {
    for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) yield next.value;
  } finally {
    reader?.cancel().catch(ignore);
  }
}

export interface OpenedFile {
  /** `undefined` if it is not known in advance. */
  size: number | undefined;
  pieces: Pieces;
  /** Where a download came from, after any redirects. */
  address?: string;
  /** The server says that it is HTML. */
  isWebPage?: boolean;
}
