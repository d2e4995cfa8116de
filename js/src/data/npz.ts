// What numpy.savez and numpy.savez_compressed write, by the rules of the gradlet command.
import { gzipSync, unzipSync } from 'fflate';

const EXTENSION = '.npy';
const BEST_DEFLATE_RATIO = 1032;

/** fflate has no other way to its CRC-32, and does not check an archive's. */
function checksumOf(file: Uint8Array): Uint8Array {
  return gzipSync(file, { level: 0 }).subarray(-8, -4);
}

/** The checksums in the archive's directory, which lies at its end. */
function listedChecksums(archive: Uint8Array, count: number): Set<string> {
  const view = new DataView(archive.buffer, archive.byteOffset, archive.length);
  const found = new Set<string>();
  for (let at = archive.length - 46, left = count; at >= 0 && left > 0; at--) {
    if (view.getUint32(at, true) !== 0x02014b50) continue;
    found.add(archive.subarray(at + 16, at + 20).join());
    left--;
  }
  return found;
}

/** The .npy file of each array, by name. An error's message is a clause about "it", the archive. */
export function unpackNpz(archive: Uint8Array): Map<string, Uint8Array> {
  let count = 0;
  const entries = unzipSync(archive, {
    filter({ name, originalSize }) {
      count++;
      // The size decides what is allocated, so it must be one that the file can hold.
      if (originalSize > BEST_DEFLATE_RATIO * archive.length)
        throw new Error(`it claims ${originalSize} bytes for ${name}`);
      return name.endsWith(EXTENSION);
    },
  });
  const checksums = listedChecksums(archive, count);
  return new Map(
    Object.entries(entries).map(([name, file]) => {
      if (!checksums.has(checksumOf(file).join())) throw new Error(`its ${name} is damaged`);
      return [name.slice(0, -EXTENSION.length), file];
    }),
  );
}
