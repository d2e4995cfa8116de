// Keeps the latest run in the browser's storage, so that it can resume after a reload.
import { checkpoints } from 'gradlet';
import { createStore, delMany, get, set } from 'idb-keyval';
import type { Curves } from './chart.ts';
import type { Project } from './setup.ts';

export interface SavedRun {
  /** Another tab may start a run of its own, whose checkpoint and curves must not be taken for this one's. */
  id: string;
  project: Project;
}

const PREFIX = 'gradlet-studio/';
const store = createStore('gradlet-studio', 'latest');

export const checkpointName = (id: string): string => PREFIX + id;

export async function forgetRun(): Promise<void> {
  await delMany(['run', 'curves'], store);
  for (const name of await checkpoints.list(PREFIX)) await checkpoints.delete(name);
}

export async function saveRun(run: SavedRun): Promise<void> {
  await forgetRun();
  await set('run', run, store);
}

export const loadRun = (): Promise<SavedRun | undefined> => get('run', store);

export const saveCurves = (id: string, curves: Curves): Promise<void> => set('curves', { id, curves }, store);

export async function loadCurves(id: string): Promise<Curves | undefined> {
  const saved = await get<{ id: string; curves: Curves }>('curves', store);
  return saved?.id === id ? saved.curves : undefined;
}
