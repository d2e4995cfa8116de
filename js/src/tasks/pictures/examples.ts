// Finds labelled pictures in a folder, a zip or a table.
import { warnOnce } from '../../base/env.js';
import { invalidArgument } from '../../base/errors.js';
import { importNodeModule } from '../../base/host.js';
import { locationBeside } from '../../storage/source.js';
import type { Example, Examples } from '../classes/encoder.js';
import { checkForWrapper, inClassFolders, type Part } from '../data/class-folders.js';
import { isSource, MEGABYTE, nameOf, shown } from '../data/files.js';
import { type Entry, listFolder, localPath } from '../data/folders.js';
import { labelAt, labelsOf } from '../data/labels.js';
import { readDataFile, readTable, signatureOf } from '../data/read-table.js';
import { isBlank, isRecord, mapRows, requirePair, rowError, type Table } from '../data/table.js';
import { listZip } from '../data/zip.js';
import type { Data, Folder, ListedFile, ReadOptions } from '../types.js';

export const PICTURE_LIMIT = 128 * MEGABYTE;
const ZIP_LIMIT = 4095 * MEGABYTE;

/** Some of these cannot be decoded everywhere. An error is better than leaving them out in silence. */
const PICTURE = /\.(jpe?g|jfif|png|webp|gif|avif|tiff?|bmp|hei[cf])$/i;

const picturesAmong = (entries: readonly Entry[]): ListedFile[] =>
  inClassFolders(entries.filter(({ path }) => PICTURE.test(path)));

function examplesInFolder(entries: readonly Entry[]): Examples<Entry> {
  const pictures = picturesAmong(entries);
  const examplesIn = (wanted: Part): Example<Entry>[] =>
    pictures.flatMap(({ label, part = 'training', ...input }) =>
      label && part === wanted ? [{ input, label, place: `'${input.path}'` }] : [],
    );
  const [training, validation, test] = [examplesIn('training'), examplesIn('validation'), examplesIn('test')];
  if (training.length === 0) {
    const found = pictures.length > 0 ? 'The pictures are in no folders' : 'There are no pictures';
    throw invalidArgument(`${found}. Each class needs a folder of JPEG, PNG or WebP files, as in 'cats/1.jpg'.`);
  }
  checkForWrapper(pictures, new Set(training.flatMap(labelsOf)));
  const stray = pictures.find(({ label }) => !label);
  if (stray) warnOnce(`Pictures in no class's folder, such as '${stray.path}', are left out.`);
  return {
    training,
    validation: validation.length > 0 ? validation : undefined,
    test: test.length > 0 ? test : undefined,
  };
}

/** The pictures of a folder, or of a zip in a `Blob`, with the classes and the parts that a fit would give them. */
export async function listPictures(data: Folder | Blob): Promise<ListedFile[]> {
  const entries =
    data instanceof Blob ? await listZip(data, shown(nameOf(data) || 'data'), PICTURE_LIMIT) : await listFolder(data);
  if (!entries) throw new TypeError('The pictures must be a folder, or a zip in a Blob.');
  return picturesAmong(entries);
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
