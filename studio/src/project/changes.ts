// Edits of a project's examples. The page, its worker and the store each take only what has changed.
import { groupBy } from '../../../js/src/tasks/training/sampling.ts';
import { type Blobs, newKey, pictureOf } from './project.ts';
import type { Example } from './schema.ts';

export interface Change {
  /** Each is added, or takes the place of the one with its id. */
  put?: readonly Example[];
  remove?: readonly number[];
}

export const idsIn = ({ put = [], remove = [] }: Change): number[] => [...put.map(({ id }) => id), ...remove];

export function applyChange(examples: readonly Example[], change: Change): Example[] {
  const touched = new Set(idsIn(change));
  return [...examples.filter(({ id }) => !touched.has(id)), ...(change.put ?? [])].sort((a, b) => a.id - b.id);
}

/** The change that undoes `change`, once that has been applied to `examples`. */
export function inverseOf(examples: readonly Example[], change: Change): Change {
  const touched = new Set(idsIn(change));
  const put = examples.filter(({ id }) => touched.delete(id));
  return { put, remove: [...touched] };
}

/** Joins pictures into one blob, and says where each is. */
export function pack(pictures: readonly (Blob | Uint8Array<ArrayBuffer>)[]): {
  key: string;
  blob: Blob;
  starts: number[];
} {
  let end = 0;
  const starts = pictures.map((picture) => {
    const size = picture instanceof Blob ? picture.size : picture.length;
    end += size;
    return end - size;
  });
  return { key: newKey(), blob: new Blob([...pictures]), starts };
}

/** Moves pictures out of blobs that also hold removed ones, so that what the user removed is really gone. */
export function repack(examples: readonly Example[], blobs: Blobs): { change: Change; packs: Blobs } {
  const packs: Blobs = new Map();
  const put = [...groupBy(examples, ({ picture }) => picture?.key)].flatMap(([oldKey = '', members]) => {
    const used = members.reduce((total, { picture }) => total + (picture?.size ?? 0), 0);
    if (used >= (blobs.get(oldKey)?.size ?? 0)) return [];
    const { key, blob, starts } = pack(members.map((member) => pictureOf(member, blobs)));
    packs.set(key, blob);
    return members.map((member, at) => ({
      ...member,
      picture: member.picture && { ...member.picture, key, start: starts[at] as number },
    }));
  });
  return { change: { put }, packs };
}
