// Lists a zip by its central directory, so that a file is unpacked only when it is needed. fflate does the unpacking,
// but its own readers hold the whole archive. The offsets are those of PKWARE's APPNOTE.TXT, section 4.3.
import { inflateSync } from 'fflate';
import { invalidArgument, messageOf } from '../../base/errors.js';
import { bytesIn, tooLarge } from './files.js';
import type { Entry } from './folders.js';

const [END_RECORD, END_RECORD_SIZE, LONGEST_COMMENT] = [0x06054b50, 22, 0xffff];
const [ZIP64_LOCATOR, ZIP64_LOCATOR_SIZE, FILE_HEADER] = [0x07064b50, 20, 0x02014b50];
const [STORED, DEFLATED] = [0, 8];
/** Stands for a number that is among the Zip64 fields. */
const OVERFLOW = 0xffffffff;

const viewOf = async (zip: Blob, start: number, size: number): Promise<DataView> =>
  new DataView(await zip.slice(start, start + size).arrayBuffer());

async function readDirectory(zip: Blob): Promise<DataView> {
  const tailSize = Math.min(zip.size, ZIP64_LOCATOR_SIZE + END_RECORD_SIZE + LONGEST_COMMENT);
  const tail = await viewOf(zip, zip.size - tailSize, tailSize);
  let end = tailSize - END_RECORD_SIZE;
  while (end >= 0 && tail.getUint32(end, true) !== END_RECORD) end--;
  if (end < 0) throw new Error('its end is missing');
  const locator = end - ZIP64_LOCATOR_SIZE;
  if (locator < 0 || tail.getUint32(locator, true) !== ZIP64_LOCATOR)
    return viewOf(zip, tail.getUint32(end + 16, true), tail.getUint32(end + 12, true));
  const record = await viewOf(zip, Number(tail.getBigUint64(locator + 8, true)), 56);
  return viewOf(zip, Number(record.getBigUint64(48, true)), Number(record.getBigUint64(40, true)));
}

/** The size, the packed size and the offset of the file whose header is at `at`. */
function extentOf(directory: DataView, at: number): [number, number, number] {
  let extra = at + 46 + directory.getUint16(at + 28, true);
  const end = extra + directory.getUint16(at + 30, true);
  while (extra + 4 <= end && directory.getUint16(extra, true) !== 1) extra += 4 + directory.getUint16(extra + 2, true);
  let wide = 0;
  const read = (field: number): number => {
    const value = directory.getUint32(at + field, true);
    return value === OVERFLOW ? Number(directory.getBigUint64(extra + 4 + 8 * wide++, true)) : value;
  };
  return [read(24), read(20), read(42)];
}

async function unpack(zip: Blob, directory: DataView, at: number, limit: number): Promise<Uint8Array> {
  const [size, packedSize, offset] = extentOf(directory, at);
  const method = directory.getUint16(at + 10, true);
  if (directory.getUint16(at + 8, true) & 1) throw new Error('it needs a password');
  if (method !== STORED && method !== DEFLATED) throw new Error('it is packed by another method than Deflate');
  if (Math.max(size, packedSize) > limit) throw tooLarge('It', limit);
  const header = await viewOf(zip, offset, 30);
  const start = offset + 30 + header.getUint16(26, true) + header.getUint16(28, true);
  const packed = await bytesIn(zip.slice(start, start + packedSize));
  return method === STORED ? packed : inflateSync(packed, { out: new Uint8Array(size) });
}

/** A zip does not say which older encoding a name has. Such a name is marked, and keeps what tells it from others. */
function pathOf(bytes: Uint8Array): string {
  const path = new TextDecoder().decode(bytes);
  if (!path.includes('\ufffd')) return path;
  return Array.from(bytes, (byte) => (byte < 128 ? String.fromCharCode(byte) : `\ufffd${byte.toString(16)}`)).join('');
}

/** `limit` is for each file. */
export async function listZip(zip: Blob, name: string, limit: number): Promise<Entry[]> {
  try {
    const directory = await readDirectory(zip);
    const entries: Entry[] = [];
    for (let next = 0; next < directory.byteLength; ) {
      const at = next;
      if (directory.getUint32(at, true) !== FILE_HEADER) throw new Error('its list of files is damaged');
      const nameSize = directory.getUint16(at + 28, true);
      const path = pathOf(new Uint8Array(directory.buffer, at + 46, nameSize));
      entries.push({
        path: path.replaceAll('\\', '/').replace(/^\.?\//, ''),
        size: extentOf(directory, at)[0],
        open: () => unpack(zip, directory, at, limit),
      });
      next += 46 + nameSize + directory.getUint16(at + 30, true) + directory.getUint16(at + 32, true);
    }
    return entries;
  } catch (error) {
    throw invalidArgument(`Cannot read the zip ${name}: ${messageOf(error)}.`);
  }
}
