import { Zip, ZipPassThrough } from 'fflate';
import type { NamedFile } from './files.ts';
import { Problem } from './problems.ts';

/** The library writes no Zip64 records. */
const MOST_BYTES = 2 ** 32 - 2 ** 24;

/** Weights and pictures hardly shrink, so the files are stored as they are, a piece at a time. */
export async function zipOf(files: readonly NamedFile[]): Promise<Blob> {
  if (files.reduce((total, { blob }) => total + blob.size, 0) > MOST_BYTES)
    throw new Problem('That is more than the 4 GB that fit in one file. Delete some runs for good, and try again.');
  const parts: Blob[] = [];
  const zip = new Zip((error, piece) => {
    if (error) throw error;
    parts.push(new Blob([piece as BlobPart]));
  });
  for (const { path, blob } of files) {
    const entry = new ZipPassThrough(path);
    zip.add(entry);
    const reader = blob.stream().getReader();
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) entry.push(piece.value);
    entry.push(new Uint8Array(), true);
  }
  zip.end();
  return new Blob(parts, { type: 'application/zip' });
}
