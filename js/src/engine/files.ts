// Reads the files that the engine writes, piece by piece, so that its memory never holds one whole.
import type { Frame } from './frame.js';
import { takeStrings } from './tensors.js';

interface Sink<Result> {
  /** The piece is good only during the call. */
  write(piece: Uint8Array): void;
  finish(): Result;
}

function bytesSink(size: number): Sink<Uint8Array> {
  const bytes = new Uint8Array(size);
  let end = 0;
  return {
    write(piece) {
      bytes.set(piece, end);
      end += piece.length;
    },
    finish: () => bytes,
  };
}

function blobSink(): Sink<Blob> {
  const blobs: Blob[] = [];
  // A Blob takes no shared memory. One buffer for all the copies leaves no garbage to wait for.
  let copy = new Uint8Array();
  return {
    write(piece) {
      if (copy.length < piece.length) copy = new Uint8Array(piece.length);
      copy.set(piece);
      blobs.push(new Blob([copy.subarray(0, piece.length)]));
    },
    finish: () => new Blob(blobs, { type: 'application/octet-stream' }),
  };
}

/** On a GPU a read fails until its piece has come, and the call's next attempt goes on from there. */
function readFiles<Result>(frame: Frame, open: () => number, sinkFor: (size: number) => Sink<Result>) {
  const start = () => ({ handle: open(), sinks: [] as Sink<Result>[] });
  const { handle, sinks } = frame.gpu?.keep('GradletReleaseFiles', start) ?? start();
  if (!frame.gpu) frame.own('GradletReleaseFiles', handle);
  const words = frame.allocate(8);
  return takeStrings(frame, 'GradletGetFileNames', handle).map((name, index): [string, Result] => {
    frame.call('GradletGetFileSize', handle, index, words);
    const [low = 0, high = 0] = frame.readWords(words, 2);
    sinks[index] ??= sinkFor(high * 2 ** 32 + low);
    for (;;) {
      frame.call('GradletReadFile', handle, index, words, words + 4);
      const [data = 0, length = 0] = frame.readWords(words, 2);
      if (length === 0) return [name, sinks[index].finish()];
      sinks[index].write(frame.bytesAt(data, length));
    }
  });
}

/** `open` returns a GradletFiles of one file. */
export function readBytes(frame: Frame, open: () => number): Uint8Array {
  return readFiles(frame, open, bytesSink)[0]?.[1] ?? new Uint8Array();
}

export function readByteFiles(frame: Frame, open: () => number): Record<string, Uint8Array> {
  return Object.fromEntries(readFiles(frame, open, bytesSink));
}

export function readBlobs(frame: Frame, open: () => number): Record<string, Blob> {
  return Object.fromEntries(readFiles(frame, open, blobSink));
}
