// Turns an array of examples, or a file of them, into a table.
import { invalidArgument } from '../../base/errors.js';
import type { Source } from '../../types/source.js';
import type { Data, ReadOptions } from '../types.js';
import { parseDelimited } from './delimited.js';
import { bytesIn, isSource, MEGABYTE, nameOf, readBlob } from './files.js';
import { parseJson } from './json.js';
import { parseParquet } from './parquet.js';
import { findNamed, namesOf, type Role, type Table, tableOfRecords } from './table.js';
import { textOf } from './text.js';

const SIZE_LIMIT = 256 * MEGABYTE;

/** A user's data may change under its address, so it is never cached. */
export const readDataFile = (source: Source, limit: number, { signal, onProgress }: ReadOptions): Promise<Blob> =>
  readBlob(source, 'data', limit, {
    signal,
    avoidsCache: true,
    onProgress: (progress) => onProgress?.({ stage: 'loading', ...progress }),
  });

export const signatureOf = (file: Blob): Promise<string> => file.slice(0, 4).text();

async function parse(file: Blob, path: string, wanted: readonly string[][]): Promise<Table> {
  const name = path ? `'${path}'` : 'the data';
  if (file.size > SIZE_LIMIT)
    throw invalidArgument(`A table may have ${SIZE_LIMIT / MEGABYTE} MB, and ${name} has more.`);
  const [signature, bytes] = [await signatureOf(file), await bytesIn(file)];
  if (signature === 'PAR1') return parseParquet(bytes.buffer, name, 4 * SIZE_LIMIT);
  if (signature === 'PK\x03\x04' || /\.xls$/i.test(path))
    throw invalidArgument(`Cannot read ${name}, which is a workbook or an archive. Save the table as CSV.`);
  const text = textOf(bytes, name);
  if (/^\s*<(!doctype html|html)/i.test(text)) throw invalidArgument(`Cannot read ${name}, which is a web page.`);
  const isJson = /\.(nd)?jsonl?$/i.test(path) || (!/\.[ct]sv$/i.test(path) && /^\s*[[{]/.test(text));
  return isJson ? parseJson(text, name, /\.(ndjson|jsonl)$/i.test(path)) : parseDelimited(text, name, wanted);
}

/** `roles` are the columns that will be looked for. `file` is the contents of `data`, if they have been read. */
export async function readTable(data: Data, roles: readonly Role[], options: ReadOptions, file?: Blob): Promise<Table> {
  let table: Table;
  if (Array.isArray(data)) {
    table = tableOfRecords(data, 'the examples', (row) => `example ${row + 1}`);
  } else if (isSource(data)) {
    const wanted = roles.map((role) => [
      ...namesOf(role, options.columns),
      ...namesOf(role, options.columns ?? options.usualColumns),
    ]);
    table = await parse(file ?? (await readDataFile(data, SIZE_LIMIT, options)), nameOf(data), wanted);
    table.source = data;
  } else {
    throw new TypeError('The data must be an array of examples, or a file: a path, a URL, a Blob or bytes.');
  }
  if (table.length === 0) throw invalidArgument(`There are no examples in ${table.source ? table.name : 'the array'}.`);
  const usual = roles.map((role) => [role, options.usualColumns?.[role]] as const);
  table.named =
    options.columns ?? Object.fromEntries(usual.filter(([, name]) => name && findNamed(table, name) !== undefined));
  return table;
}
