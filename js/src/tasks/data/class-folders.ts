// Which class, and which part of a data set, the folders above a file stand for.
import type { ListedFile } from '../types.js';
import { type Entry, isHidden } from './folders.js';
import { tidyName } from './labels.js';

const SPLITS = { training: /^train(ing)?$/i, validation: /^(val|valid|validation|dev)$/i, test: /^test(ing)?$/i };

export type Part = keyof typeof SPLITS;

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

/** The first folder is the class, however deep the file lies, as in torchvision. */
const labelled = (files: readonly Placed[], part?: Part): ListedFile[] =>
  files.map(({ entry, folders: [folder] }) => ({ ...entry, label: folder && tidyName(folder), part }));

/** Those of `entries` that are not hidden, sorted by path. */
export function inClassFolders(entries: readonly Entry[]): ListedFile[] {
  let files = unwrap(
    entries
      .filter(({ path }) => !path.split('/').some(isHidden))
      .sort((a, b) => (a.path < b.path ? -1 : 1))
      .map((entry) => ({ entry, folders: entry.path.split('/').slice(0, -1) })),
  );
  // Some sets have the splits inside each class.
  if (files.every(({ folders }) => folders.length === 0 || isSplit(folders[1])))
    files = files.map(({ entry, folders }) => ({ entry, folders: folders.slice(0, 2).reverse() }));
  const inSplit = (part: Part): Placed[] => files.filter(({ folders }) => SPLITS[part].test(folders[0] ?? ''));
  // A folder named train that holds the pictures themselves is a class of vehicles.
  if (!areMostlyNested(inSplit('training'))) return labelled(files);
  return (Object.keys(SPLITS) as Part[]).flatMap((part) => labelled(unwrap(descend(inSplit(part))), part));
}
