// Reads whole files, up to a limit.
import { isBuffer } from '../../base/arrays.js';
import { invalidArgument } from '../../base/errors.js';
import { isLocation, type Loading, streamSource } from '../../storage/source.js';
import type { Source } from '../../types/source.js';

export const MEGABYTE = 2 ** 20;

export const isSource = (value: unknown): value is Source =>
  typeof value === 'string' ||
  value instanceof URL ||
  value instanceof Blob ||
  ArrayBuffer.isView(value) ||
  isBuffer(value);

/** A file's path or name, without a URL's query, which may hold a token. It is empty for mere bytes. */
export function nameOf(source: Source): string {
  if (!isLocation(source)) return (source as File).name ?? '';
  const location = String(source);
  if (/^(data|blob):/i.test(location)) return '';
  return /^https?:/i.test(location) ? location.replace(/[?#].*/, '') : location;
}

/** A user's value, short enough for a message. */
export function shown(value: unknown): string {
  const text = typeof value === 'object' && value ? (Array.isArray(value) ? 'a list' : 'an object') : String(value);
  return typeof value === 'string' ? `'${text.length > 60 ? `${text.slice(0, 60)}...` : text}'` : text;
}

export const tooLarge = (what: string, limit: number): Error =>
  invalidArgument(`${what} is larger than the limit of ${limit / MEGABYTE} MB.`);

/** A file whose size is known is refused at its first piece. */
export async function readBlob(source: Source, role: string, limit: number, loading: Loading): Promise<Blob> {
  const parts: Blob[] = [];
  let size = source instanceof Blob ? source.size : 0;
  const onProgress: Loading['onProgress'] = (progress) => {
    size = progress.total ?? progress.loaded;
    loading.onProgress?.(progress);
  };
  for await (const piece of source instanceof Blob ? [] : streamSource(source, role, { ...loading, onProgress })) {
    if (size > limit) break;
    parts.push(new Blob([piece as BlobPart]));
  }
  if (size > limit) throw tooLarge(`The ${role} ${nameOf(source)}`.trim(), limit);
  return source instanceof Blob ? source : new Blob(parts);
}

export const bytesIn = async (blob: Blob): Promise<Uint8Array<ArrayBuffer>> => new Uint8Array(await blob.arrayBuffer());

export const jsonFile = (value: unknown): Blob =>
  new Blob([`${JSON.stringify(value, null, 2)}\n`], { type: 'application/json' });
