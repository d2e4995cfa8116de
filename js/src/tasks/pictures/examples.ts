// Finds labelled pictures in a folder, a zip or a table.
import { warnOnce } from '../../base/env.js';
import { invalidArgument } from '../../base/errors.js';
import { importNodeModule } from '../../base/host.js';
import { locationBeside } from '../../storage/source.js';
import type { Example, Examples } from '../classes/encoder.js';
import { isSource, MEGABYTE, nameOf, shown } from '../data/files.js';
import { type Entry, isHidden, listFolder, localPath } from '../data/folders.js';
import { labelAt, tidyName } from '../data/labels.js';
import { readDataFile, readTable, signatureOf } from '../data/read-table.js';
import { isBlank, isRecord, mapRows, requirePair, rowError, type Table } from '../data/table.js';
import { listZip } from '../data/zip.js';
import type { Data, ReadOptions } from '../types.js';

export const PICTURE_LIMIT = 128 * MEGABYTE;
const ZIP_LIMIT = 4095 * MEGABYTE;

/** Some of these cannot be decoded everywhere. An error is better than leaving them out in silence. */
const PICTURE = /\.(jpe?g|jfif|png|webp|gif|avif|tiff?|bmp|hei[cf])$/i;
const SPLITS = { training: /^train(ing)?$/i, validation: /^(val|valid|validation|dev)$/i, test: /^test(ing)?$/i };

interface Placed {
  entry: Entry;
  /** The folders between it and the level that is being looked at. */
  folders: string[];
}

const isSplit = (name = ''): boolean => Object.values(SPLITS).some((pattern) => pattern.test(name));
const descend = (files: readonly Placed[]): Placed[] =>
  files.map(({ entry, folders }) => ({ entry, folders: folders.slice(1) }));
const areMostlyNested = (files: readonly Placed[]): boolean =>
  2 * files.filter(({ folders }) => folders.length > 1).length > files.length;

/** Goes into folders that only wrap the data set, as an archive's top folder does. */
function unwrap(files: Placed[]): Placed[] {
  const tops = new Set(files.flatMap(({ folders }) => folders.slice(0, 1)));
  return tops.size === 1 && areMostlyNested(files) ? unwrap(descend(files)) : files;
}

/** The first folder is the class, however deep the picture lies, as in torchvision. */
function labelled(files: readonly Placed[]): Example<Entry>[] {
  const stray = files.find(({ folders }) => folders.length === 0);
  const examples = files.flatMap(({ entry, folders: [folder] }) =>
    folder === undefined ? [] : [{ input: entry, label: tidyName(folder), place: `'${entry.path}'` }],
  );
  if (stray && examples.length > 0)
    warnOnce(`Pictures in no class's folder, such as '${stray.entry.path}', are left out.`);
  return examples;
}

function examplesInFolder(entries: readonly Entry[]): Examples<Entry> {
  let files = unwrap(
    entries
      .filter(({ path }) => PICTURE.test(path) && !path.split('/').some(isHidden))
      .sort((a, b) => (a.path < b.path ? -1 : 1))
      .map((entry) => ({ entry, folders: entry.path.split('/').slice(0, -1) })),
  );
  // Some sets have the splits inside each class.
  if (files.every(({ folders }) => folders.length === 0 || isSplit(folders[1])))
    files = files.map(({ entry, folders }) => ({ entry, folders: folders.slice(0, 2).reverse() }));
  const inSplit = (pattern: RegExp): Placed[] => files.filter(({ folders }) => pattern.test(folders[0] ?? ''));
  // A folder named train that holds the pictures themselves is a class of vehicles.
  const isParted = areMostlyNested(inSplit(SPLITS.training));
  const part = (pattern: RegExp): Example<Entry>[] => (isParted ? labelled(unwrap(descend(inSplit(pattern)))) : []);
  const [training, validation, test] = [
    isParted ? part(SPLITS.training) : labelled(files),
    part(SPLITS.validation),
    part(SPLITS.test),
  ];
  if (training.length === 0) {
    const found = files.length > 0 ? 'The pictures are in no folders' : 'There are no pictures';
    throw invalidArgument(`${found}. Each class needs a folder of JPEG, PNG or WebP files, as in 'cats/1.jpg'.`);
  }
  return {
    training,
    validation: validation.length > 0 ? validation : undefined,
    test: test.length > 0 ? test : undefined,
  };
}

export function pictureOf(given: unknown, place: string, table?: Table): Entry {
  // Hugging Face's data sets keep a picture as its bytes and its path.
  const source = isRecord(given) && !isSource(given) ? (given.bytes ?? given.path) : given;
  if (isBlank(source) || !isSource(source))
    throw rowError(place, `the picture must be a path, a URL, a Blob or a file's bytes, but it is ${shown(given)}`);
  const isRelative = typeof source === 'string' && !/^([a-z]+:|[/\\])/i.test(source.trim());
  const beside = isRelative && table?.source ? locationBeside(table.source, source.trim()) : undefined;
  return { path: nameOf(source) || place, open: () => beside ?? source };
}

export async function readPictures(data: Data, options: ReadOptions): Promise<Examples<Entry>> {
  const entries = await listFolder(data);
  if (entries) return examplesInFolder(entries);
  let file: Blob | undefined;
  if (isSource(data)) {
    const path = await localPath(data);
    const fs = path === undefined ? undefined : await importNodeModule<typeof import('node:fs')>('fs');
    const size = fs?.statSync(path as string, { throwIfNoEntry: false })?.size;
    // A zip on the disk stays there.
    file = size && size <= ZIP_LIMIT ? await fs?.openAsBlob(path as string) : undefined;
    file ??= await readDataFile(data, ZIP_LIMIT, options);
    if ((await signatureOf(file)).startsWith('PK'))
      return examplesInFolder(await listZip(file, shown(nameOf(data) || 'data'), PICTURE_LIMIT));
  }
  const table = await readTable(data, ['image', 'label'], options, file);
  const [image, label] = requirePair(table, 'image', 'label');
  const read = (row: number): Example<Entry> => ({
    input: pictureOf(table.cell(row, image), table.placeOf(row), table),
    ...labelAt(table, row, label),
  });
  return { training: mapRows(table, read) };
}
