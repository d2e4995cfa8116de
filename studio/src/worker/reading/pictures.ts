// Reads pictures from files, folders and zips. Each is decoded once, so a bad one is found before any training.
import { type ListedFile, listPictures } from 'gradlet/tasks';
import { isHidden } from '../../../../js/src/tasks/data/folders.ts';
import { chunks, groupBy, hashOf } from '../../../../js/src/tasks/training/sampling.ts';
import { baseName, byPath, isZip, type NamedFile, stemOf } from '../../common/files.ts';
import type { PicturesDraft } from '../../common/messages.ts';
import { Problem } from '../../common/problems.ts';
import { badZip, limitFor, requireWithin } from '../../common/unzip.ts';
import { counted, listed, quoted } from '../../common/words.ts';
import { pack } from '../../project/changes.ts';
import { readPicture } from './picture.ts';

const DECODED_AT_ONCE = 4;
const IN_A_PACK = 200;
const MOST_PICTURES = 200_000;
const FORMATS = 'JPEG, PNG, WebP or GIF';

async function listAll(files: readonly NamedFile[]): Promise<{ pictures: ListedFile[]; others: string[] }> {
  const loose = files.filter((file) => !isZip(file));
  let pictures = loose.length > 0 ? await listPictures(byPath(loose)) : [];
  const found = new Set(pictures.map(({ path }) => path));
  for (const { path, blob } of files.filter(isZip)) {
    const refuse = (error: unknown) => Promise.reject(badZip(path, error));
    const inside = await listPictures(blob).catch(refuse);
    requireWithin(limitFor(blob), inside, path);
    // Of several zips with no folders in them, each is a class.
    const label = files.length > 1 && inside.every(({ label }) => !label) ? stemOf(path) : undefined;
    pictures = pictures.concat(
      inside.map((one) => ({
        ...one,
        label: one.label ?? label,
        open: () => Promise.resolve(one.open()).catch(refuse),
      })),
    );
  }
  const others = loose.map(({ path }) => path).filter((path) => !found.has(path) && !path.split('/').some(isHidden));
  return { pictures, others };
}

function describeUnread(unread: readonly ListedFile[]): string[] {
  const kindOf = ({ path }: ListedFile): string =>
    /\.tiff?$/i.test(path) ? 'TIFF' : /\.hei[cf]$/i.test(path) ? 'HEIC' : 'damaged';
  return [...groupBy(unread, kindOf)].map(([kind, members]) => {
    const which = `${counted(members.length, `${kind} picture`)} (${listed(
      members.map(({ path }) => path),
      1,
    )})`;
    return kind === 'damaged'
      ? `Left out ${which}.`
      : `This browser cannot open ${which}. Save such files as JPEG or PNG first.`;
  });
}

/** The name of the one folder or zip that holds all the files, if there is one. */
function sourceOf(files: readonly NamedFile[]): string {
  const names = new Set(
    files.map((file) => (file.path.includes('/') ? file.path.split('/')[0] : isZip(file) && stemOf(file.path))),
  );
  return (names.size === 1 && [...names][0]) || '';
}

export async function readPictures(
  files: readonly NamedFile[],
  prepares: boolean,
  onProgress?: (text: string) => void,
): Promise<PicturesDraft> {
  const { pictures, others } = await listAll(files);
  if (pictures.length > MOST_PICTURES)
    throw new Problem(
      `These are ${counted(pictures.length, 'picture')}, and the limit is ${MOST_PICTURES.toLocaleString('en')}. Use a part of them.`,
    );
  const first = files[0]?.path ?? '';
  const source = sourceOf(files);
  const draft: PicturesDraft = { type: 'pictures', source, examples: [], packs: new Map(), notes: [] };
  const unread: ListedFile[] = [];
  for (const [index, group] of chunks(pictures, IN_A_PACK).entries()) {
    onProgress?.(
      `Reading picture ${(index * IN_A_PACK + 1).toLocaleString('en')} of ${pictures.length.toLocaleString('en')}…`,
    );
    const read: { listing: ListedFile; bytes: Uint8Array<ArrayBuffer> }[] = [];
    for (const some of chunks(group, DECODED_AT_ONCE)) {
      const contents = await Promise.all(
        some.map(async (one) =>
          (await readPicture(new Blob([(await one.open()) as BlobPart]), prepares))?.arrayBuffer(),
        ),
      );
      for (const [at, listing] of some.entries()) {
        const buffer = contents[at];
        if (buffer) read.push({ listing, bytes: new Uint8Array(buffer) });
        else unread.push(listing);
      }
    }
    const { key, blob, starts } = pack(read.map(({ bytes }) => bytes));
    draft.packs.set(key, blob);
    for (const [at, { listing, bytes }] of read.entries()) {
      draft.examples.push({
        cells: [baseName(listing.path), listing.label ?? ''],
        picture: { key, start: starts[at] as number, size: bytes.length, hash: hashOf(bytes) },
        isTest: listing.part === 'test' || listing.part === 'validation' || undefined,
      });
    }
  }
  draft.notes = describeUnread(unread);
  if (draft.examples.length === 0) {
    const where = files.length === 1 ? ` in ${quoted(baseName(first))}` : '';
    throw new Problem(
      draft.notes.join(' ') || `There are no pictures${where}. Use ${FORMATS} files, or a folder or zip of them.`,
    );
  }
  if (others.length > 0) draft.notes.push(`Left out what is no picture: ${listed(others.map(baseName), 2)}.`);
  return draft;
}
