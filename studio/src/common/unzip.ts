// Lists zips, and refuses those that unpack to too much before any of that work is done.
import type { Entry } from '../../../js/src/tasks/data/folders.ts';
import { listZip } from '../../../js/src/tasks/data/zip.ts';
import { baseName, type NamedFile } from './files.ts';
import { messageOf, Problem } from './problems.ts';
import { byteSize, quoted } from './words.ts';

export const MOST_UNPACKED = 256e6;
/** Pictures and weights hardly shrink in a zip, and even bitmaps shrink less than this. */
const MOST_SHRINKING = 50;

/** The limit for a zip of files that are packed already. */
export const limitFor = ({ size }: Blob): number => Math.max(MOST_UNPACKED, MOST_SHRINKING * size);

export function requireWithin(limit: number, entries: readonly { size?: number }[], path: string): void {
  const total = entries.reduce((sum, { size = 0 }) => sum + size, 0);
  if (total <= limit) return;
  const sizes = `unpacks to ${byteSize(total)}, and the limit is ${byteSize(limit)}`;
  throw new Problem(`${quoted(baseName(path))} ${sizes}. Use a part of it.`);
}

export function badZip(path: string, error: unknown): Problem {
  const cause = /password/.test(messageOf(error))
    ? 'needs a password'
    : /UTF-8/.test(messageOf(error))
      ? 'has folder names in an old encoding'
      : 'is damaged, or packed in a way that the studio does not know';
  return new Problem(`${quoted(baseName(path))} ${cause}. Unpack it, and add the folder.`);
}

export async function entriesOf({ path, blob }: NamedFile, limit: number): Promise<Entry[]> {
  const entries = await listZip(blob, path, limit);
  requireWithin(limit, entries, path);
  return entries.filter((entry) => !entry.path.endsWith('/'));
}

export const bytesOf = async (entry: Entry): Promise<Uint8Array<ArrayBuffer>> =>
  new Uint8Array(await new Blob([(await entry.open()) as BlobPart]).arrayBuffer());
