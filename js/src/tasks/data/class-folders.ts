// Which class, and which part of a data set, the folders above a file stand for.
import { warnOnce } from '../../base/env.js';
import { invalidArgument } from '../../base/errors.js';
import { groupBy } from '../training/sampling.js';
import type { ListedFile } from '../types.js';
import { shown } from './files.js';
import { type Entry, isHidden } from './folders.js';
import { tidyName } from './labels.js';

const word = (pattern: string): RegExp => new RegExp(`(?<![a-z])(${pattern})(?=set|data|[^a-z]|$)`, 'i');
const SPLITS = {
  training: word('training|train'),
  validation: word('validation|valid|val|dev|evaluation|eval'),
  test: word('testing|test'),
};
/** A folder of fewer files is hardly a class. */
const LEAST_IN_A_CLASS = 3;

export type Part = keyof typeof SPLITS;

const PARTS = Object.keys(SPLITS) as Part[];

interface Placed {
  entry: Entry;
  /** The folders between it and the level that is being looked at. */
  folders: string[];
}

/** The part that a name such as `seg_train` mentions. It may still be a class, as `test_tube` is. */
const partOf = (name = ''): Part | undefined => PARTS.find((part) => SPLITS[part].test(name));
/** What such a name has beside the word for its part. */
const affixOf = (name: string): string => name.replace(SPLITS[partOf(name) as Part], '').toLowerCase();

const descend = (files: readonly Placed[]): Placed[] =>
  files.map(({ entry, folders }) => ({ entry, folders: folders.slice(1) }));
const areMostly = (files: readonly Placed[], fits: (file: Placed) => unknown): boolean =>
  2 * files.filter(fits).length > files.length;
const areMostlyNested = (files: readonly Placed[]): boolean => areMostly(files, ({ folders }) => folders.length > 1);
const byFolder = (files: readonly Placed[]): Map<string, Placed[]> =>
  groupBy(
    files.filter(({ folders }) => folders.length > 0),
    ({ folders }) => folders[0] as string,
  );

/** Goes into folders that only wrap the data set, as an archive's top folder does. */
const unwrap = (files: Placed[]): Placed[] =>
  byFolder(files).size === 1 && areMostlyNested(files) ? unwrap(descend(files)) : files;

const visibleAmong = (entries: readonly Entry[]): Placed[] =>
  unwrap(
    entries
      .filter(({ path }) => !path.split('/').some(isHidden))
      .sort((a, b) => (a.path < b.path ? -1 : 1))
      .map((entry) => ({ entry, folders: entry.path.split('/').slice(0, -1) })),
  );

/** The first folder is the class, however deep the file lies, as in torchvision. */
function labelled(files: readonly Placed[], part?: Part): ListedFile[] {
  return files.map(({ entry, folders: [folder] }) => {
    // This mark stands for bytes that are not UTF-8, so the class's name is lost.
    if (folder?.includes('\ufffd'))
      throw invalidArgument(
        `The name of the folder ${shown(folder)} is not UTF-8. If it is in a zip, unpack that and give the folder.`,
      );
    return { ...entry, label: folder && tidyName(folder), part };
  });
}

/** As in `cats/train` and `cats/test`. */
function haveSplitsInClasses(files: readonly Placed[]): boolean {
  const partsIn = (members: readonly Placed[]): number =>
    new Set(members.flatMap(({ folders }) => partOf(folders[1]) ?? [])).size;
  return (
    areMostly(files, ({ folders }) => partOf(folders[1])) &&
    [...byFolder(files).values()].some((members) => partsIn(members) > 1)
  );
}

/** The files of each part, from their classes' folders down, if the top folders have any parts. */
function splitsAtTop(files: Placed[]): Record<Part, Placed[]> | undefined {
  const folders = byFolder(files);
  const named = (part: Part): string[] => [...folders.keys()].filter((name) => partOf(name) === part);
  const inside = (name: string): Placed[] => unwrap(descend(folders.get(name) as Placed[]));
  const classesIn = (members: readonly Placed[]): string[] =>
    [...byFolder(members).keys()].map((name) => tidyName(name).toLowerCase());

  // A folder named train that holds the pictures themselves is a class of vehicles, and so is a lone `bullet_train`.
  const nested = named('training').filter((name) => areMostlyNested(folders.get(name) as Placed[]));
  const affixes = ['', ...[...named('validation'), ...named('test')].map(affixOf)];
  const affix = affixes.find((one) => nested.some((name) => affixOf(name) === one));
  const training = affix === undefined ? files : nested.filter((name) => affixOf(name) === affix).flatMap(inside);

  const classes = new Set(classesIn(training));
  const heldOut = (part: Part): string[] => {
    const matching = named(part).filter((name) => affix !== undefined && ['', affix].includes(affixOf(name)));
    const holdsClasses = (name: string): boolean =>
      classesIn(inside(name)).some((label) => classes.has(label) && !partOf(label));
    return matching.length > 0 ? matching : named(part).filter(holdsClasses);
  };
  const [validation, test] = [heldOut('validation'), heldOut('test')];
  const others = new Set([...validation, ...test]);
  if (affix === undefined && others.size === 0) return undefined;
  return {
    training: affix === undefined ? files.filter(({ folders: [top = ''] }) => !others.has(top)) : training,
    validation: validation.flatMap(inside),
    test: test.flatMap(inside),
  };
}

/** Those of `entries` that are not hidden, sorted by part and by path. */
export function inClassFolders(entries: readonly Entry[]): ListedFile[] {
  const files = visibleAmong(entries);
  if (haveSplitsInClasses(files))
    return PARTS.flatMap((part) =>
      labelled(
        files.filter(({ folders }) => (partOf(folders[1]) ?? 'training') === part),
        part,
      ),
    );
  const splits = splitsAtTop(files);
  return splits ? PARTS.flatMap((part) => labelled(splits[part], part)) : labelled(files);
}

/** `images/cats` and `images/dogs` beside a small `docs` may be a data set and a stray, or two classes. */
export function checkForWrapper(entries: readonly Entry[], labels: ReadonlySet<string>): void {
  const folders = [...byFolder(visibleAmong(entries))].sort((a, b) => b[1].length - a[1].length);
  const [[name, members] = ['', []], ...others] = folders;
  const besides = others.flatMap(([, files]) => files);
  const larger = [...byFolder(descend(members)).values()].filter(({ length }) => length > besides.length);
  if (!labels.has(tidyName(name)) || besides.length === 0 || larger.length < 2) return;
  const areStrays = others.every(([, { length }]) => length < LEAST_IN_A_CLASS);
  const doubt = `The folder ${shown(name)} would be one class, beside the much smaller ${shown(others[0]?.[0])}.`;
  const message = `${doubt} If the classes are the folders inside it, give that folder.`;
  if (areStrays) throw invalidArgument(`${message} Otherwise, add to the smaller class.`);
  if (!areMostlyNested(besides)) warnOnce(message);
}
