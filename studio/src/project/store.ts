// Keeps projects in IndexedDB. Examples are in chunks, so that an edit of a large project writes little.
import { checkpoints } from 'gradlet';
import { createStore, delMany, get, promisifyRequest, set } from 'idb-keyval';
import { groupBy } from '../../../js/src/tasks/training/sampling.ts';
import { Problem } from '../common/problems.ts';
import type { Contents } from './project.ts';
import type { Example, Project } from './schema.ts';

const CHUNK_SIZE = 1000;
const store = createStore('gradlet-studio-projects', 'records');

const projectKey = (id: string): string => `project/${id}`;
const partPrefix = (id: string, part = ''): string => `part/${id}/${part}`;
const beneath = (prefix: string): IDBKeyRange => IDBKeyRange.bound(prefix, `${prefix}\uffff`);

const chunkOf = (id: number): number => Math.floor(id / CHUNK_SIZE);

/** By the rest of their keys. */
function recordsUnder<Value>(prefix: string): Promise<[string, Value][]> {
  return store('readonly', async (records) => {
    const [keys, values] = await Promise.all([
      promisifyRequest(records.getAllKeys(beneath(prefix))),
      promisifyRequest(records.getAll(beneath(prefix))),
    ]);
    return keys.map((key, at): [string, Value] => [String(key).slice(prefix.length), values[at]]);
  });
}

export const listProjects = async (): Promise<Project[]> =>
  (await recordsUnder<Project>(projectKey(''))).map(([, project]) => project).sort((a, b) => b.changedAt - a.changedAt);

export const loadProject = (id: string): Promise<Project | undefined> => get(projectKey(id), store);

export async function loadContents(id: string): Promise<Contents | undefined> {
  const project = await loadProject(id);
  if (!project) return undefined;
  const chunks: Example[][] = [];
  // One chunk at a time leaves the page time to draw.
  for (const key of await store('readonly', (records) =>
    promisifyRequest(records.getAllKeys(beneath(partPrefix(id, 'examples/')))),
  ))
    chunks.push((await get(key, store)) ?? []);
  const examples = chunks.flat().sort((a, b) => a.id - b.id);
  return { project, examples, blobs: new Map(await recordsUnder<Blob>(partPrefix(id, 'blob/'))) };
}

/** Writes the project and the examples of `changedIds`, all or nothing, unless another tab has saved since. */
export function saveProject(
  project: Project,
  examples: readonly Example[] = [],
  changedIds: Iterable<number> = [],
): Promise<void> {
  const changed = new Set(Array.from(changedIds, chunkOf));
  const chunks = groupBy(changed.size > 0 ? examples : [], ({ id }) => chunkOf(id));
  return store('readwrite', async (records) => {
    const ended = promisifyRequest(records.transaction);
    const write = async (): Promise<void> => {
      const earlier: Project | undefined = await promisifyRequest(records.get(projectKey(project.id)));
      if ((earlier?.saves ?? 0) !== project.saves)
        throw new Problem('This project was changed in another tab. Export it here, or reload the page.');
      // Each chunk is copied in a task of its own, so the page stays responsive.
      for (const chunk of changed)
        await promisifyRequest(records.put(chunks.get(chunk) ?? [], partPrefix(project.id, `examples/${chunk}`)));
      records.put({ ...project, saves: project.saves + 1 }, projectKey(project.id));
    };
    await Promise.all([write(), ended]);
  });
}

export const saveBlob = (id: string, key: string, blob: Blob): Promise<void> =>
  set(partPrefix(id, `blob/${key}`), blob, store);

export const deleteBlobs = (id: string, keys: Iterable<string>): Promise<void> =>
  delMany(
    Array.from(keys, (key) => partPrefix(id, `blob/${key}`)),
    store,
  );

export async function eraseProject({ id, runs }: Project): Promise<void> {
  await store('readwrite', (records) => {
    records.delete(projectKey(id));
    records.delete(beneath(partPrefix(id)));
    return promisifyRequest(records.transaction);
  });
  for (const { checkpoint } of runs) await checkpoints.delete(checkpoint);
}

/** The project is written last, so that it is listed only once it is whole. */
export async function saveContents({ project, examples, blobs }: Contents): Promise<void> {
  for (const [key, blob] of blobs) await saveBlob(project.id, key, blob);
  await saveProject(
    project,
    examples,
    examples.map(({ id }) => id),
  );
}
