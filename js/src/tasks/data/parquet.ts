// Parquet.
import { gunzipSync } from 'fflate';
import { decompress } from 'fzstd';
import { invalidArgument, messageOf } from '../../base/errors.js';
import { MEGABYTE } from './files.js';
import { type Table, tableOfRecords } from './table.js';

const MOST_CELLS = 50_000_000;

/** `limit` applies to the bytes once they are unpacked. */
export async function parseParquet(file: ArrayBuffer, name: string, limit: number): Promise<Table> {
  // The library is only an ES module, which CommonJS cannot require before Node 22.
  const { parquetMetadata, parquetReadObjects } = await import('hyparquet');
  try {
    const metadata = parquetMetadata(file);
    const chunks = metadata.row_groups.flatMap(({ columns }) => columns.map(({ meta_data }) => meta_data));
    if (chunks.reduce((sum, chunk) => sum + Number(chunk?.total_uncompressed_size ?? 0), 0) > limit)
      throw new Error(`unpacked, it is larger than the limit of ${limit / MEGABYTE} MB`);
    if (chunks.reduce((sum, chunk) => sum + Number(chunk?.num_values ?? 0), 0) > MOST_CELLS)
      throw new Error(`it has more than the limit of ${MOST_CELLS} cells`);
    const records = await parquetReadObjects({
      file,
      metadata,
      // Only columns that are declared as text are text. Others may hold pictures.
      utf8: false,
      compressors: {
        GZIP: (bytes, size) => gunzipSync(bytes, { out: new Uint8Array(size) }),
        ZSTD: (bytes, size) => decompress(bytes, new Uint8Array(size)),
      },
    });
    return tableOfRecords(records, name, (row) => `row ${row + 1} of ${name}`);
  } catch (error) {
    throw invalidArgument(`Cannot read ${name} as Parquet: ${messageOf(error)}.`);
  }
}
