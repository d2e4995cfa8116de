// Making projects, and reading their parts.
import type { Message } from 'gradlet/tasks';
import { isGraphFile, type NamedFile } from '../common/files.ts';
import { Problem } from '../common/problems.ts';
import type { Curves, Example, Kind, Project, Recipe, Run, StoredFile } from './schema.ts';

export type Blobs = Map<string, Blob>;

export interface Contents {
  project: Project;
  /** In the order of their ids. */
  examples: Example[];
  blobs: Blobs;
}

/** The cells of an example that is not a table's row. */
export const [INPUT, OUTPUT, HISTORY] = [0, 1, 2];

export const inputOf = ({ cells }: Pick<Example, 'cells'>): string => cells[INPUT] ?? '';
export const labelOf = ({ cells }: Pick<Example, 'cells'>): string => cells[OUTPUT] ?? '';
/** The messages before a chat's last question. */
export const historyOf = ({ cells }: Example): Message[] => JSON.parse(cells[HISTORY] || '[]');

export const newKey = (): string =>
  [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join('');

export const noCurves = (): Curves => ({ loss: [], heldOutLoss: [], accuracy: [] });

export const checkpointName = (projectId: string): string => `gradlet-projects/${projectId}/${newKey()}`;

export function newProject(kind: Kind, name: string): Project {
  const own = kind === 'own' ? { model: [], choices: {} } : undefined;
  const empty = { settings: {}, saves: 0, exampleCount: 0, nextId: 0, classes: [], runs: [] };
  return { id: newKey(), kind, name, changedAt: Date.now(), revision: newKey(), own, ...empty };
}

export const recipeOf = ({ kind, revision, settings, table, own }: Recipe): Recipe => ({
  kind,
  revision,
  settings,
  table,
  own,
});

/** These apply to a user's own model. Those of the other kinds depend on the data, and are left to gradlet/tasks. */
export const OWN_DEFAULTS = { epochs: 5, learningRate: 0.001, batchSize: 32 };

export const heldOutPercent = ({ kind, settings }: Recipe): number => settings.heldOut ?? (kind === 'own' ? 15 : 20);

/** Puts the files' contents in `blobs`. */
export function stored(files: readonly NamedFile[], blobs: Blobs): StoredFile[] {
  return files.map(({ path, blob }) => {
    const key = newKey();
    blobs.set(key, blob);
    return { path, key, size: blob.size };
  });
}

export function blobOf(blobs: Blobs, key: string): Blob {
  const blob = blobs.get(key);
  if (blob) return blob;
  throw new Problem('The browser had no room to keep one of this project’s files. Add the file or train again.');
}

export const opened = (files: readonly StoredFile[], blobs: Blobs): NamedFile[] =>
  files.map(({ path, key }) => ({ path, blob: blobOf(blobs, key) }));

export function pictureOf({ picture }: Pick<Example, 'picture'>, blobs: Blobs): Blob {
  const { key = '', start = 0, size = 0 } = picture ?? {};
  return blobOf(blobs, key).slice(start, start + size);
}

export const filesOfRun = ({ files = [], extras = [] }: Run): StoredFile[] => [...files, ...extras];

/** The keys of the blobs that training needs. */
export function keysOfData({ project, examples }: Omit<Contents, 'blobs'>): Set<string> {
  const setups = [project, ...project.runs.map(({ recipe }) => recipe)].flatMap(({ own }) => own ?? []);
  const files = setups.flatMap(({ model, data }) => [...model, ...(data ? [data] : [])]);
  return new Set([...files, ...examples.flatMap(({ picture }) => picture ?? [])].map(({ key }) => key));
}

/** The same with the results of runs. */
export const keysInUse = (contents: Omit<Contents, 'blobs'>): Set<string> =>
  new Set([...keysOfData(contents), ...contents.project.runs.flatMap(filesOfRun).map(({ key }) => key)]);

/** The files of a user's own model and data by name, which tell one run from another. */
export function subjectOf({ own }: Recipe): string | undefined {
  const graphs = own?.model.filter(isGraphFile) ?? [];
  const model = graphs.find(({ path }) => /train/i.test(path)) ?? graphs[0];
  return model && `${model.path} on ${own?.data?.path ?? 'pictures'}`;
}
