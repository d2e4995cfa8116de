// Makes a project of the one run that version 0.1.0 kept.
import { createStore, delMany, getMany } from 'idb-keyval';
import { baseName, folderOf, isGraphFile, type NamedFile, stemOf } from '../common/files.ts';
import { pack } from './changes.ts';
import { type Blobs, labelOf, newProject, noCurves, recipeOf, stored } from './project.ts';
import type { Curves, Example, OwnChoices, Project, Run, Settings } from './schema.ts';
import { loadProject, saveContents } from './store.ts';

interface ReleasedRun {
  id: string;
  project: { modelFiles: NamedFile[]; dataFiles: NamedFile[]; settings: OwnChoices & Settings };
}

/** That version took a picture's class from its last folder, and the checkpoint was trained so. */
async function examplesOf(files: readonly NamedFile[], blobs: Blobs): Promise<Example[]> {
  const visible = files.filter(({ path }) => !/(^|\/)(\.|__MACOSX\/)/.test(path));
  const folders = [...new Set(visible.map(({ path }) => folderOf(path)))];
  const top = folders.find((folder) => folders.length > 1 && folders.every((other) => other.startsWith(folder)));
  const pictures: NamedFile[] = [];
  for (const file of visible.sort((a, b) => (a.path < b.path ? -1 : 1))) {
    const bitmap = [top, ''].includes(folderOf(file.path))
      ? undefined
      : await createImageBitmap(file.blob).catch(() => undefined);
    if (bitmap) pictures.push(file);
    bitmap?.close();
  }
  const { key, blob, starts } = pack(pictures.map(({ blob }) => blob));
  blobs.set(key, blob);
  return pictures.map(({ path, blob: { size } }, id) => ({
    id,
    cells: [baseName(path), baseName(folderOf(path).slice(0, -1))],
    picture: { key, start: starts[id] as number, size, hash: path },
  }));
}

/** Its old record goes only once the project is saved. */
export async function adoptReleasedRun(): Promise<void> {
  const store = createStore('gradlet-studio', 'latest');
  const [saved, drawn] = (await getMany(['run', 'curves'], store)) as [ReleasedRun?, { id: string; curves: Curves }?];
  if (!saved) return;
  const { modelFiles, dataFiles } = saved.project;
  const { device, heldOut, epochs, learningRate, batchSize, ...choices } = saved.project.settings;
  const archive = dataFiles.length === 1 ? dataFiles[0] : dataFiles.find(({ path }) => /^[^/]*\.npz$/i.test(path));
  const blobs: Blobs = new Map();
  const examples = archive ? [] : await examplesOf(dataFiles, blobs);
  const project: Project = {
    ...newProject('own', stemOf(modelFiles.find(isGraphFile)?.path ?? 'My model')),
    id: `released-${saved.id}`,
    settings: { device, heldOut, epochs, learningRate, batchSize },
    own: { model: stored(modelFiles, blobs), data: archive && stored([archive], blobs)[0], choices },
    classes: [...new Set(examples.map(labelOf))],
    exampleCount: examples.length,
    nextId: examples.length,
  };
  const curves = drawn?.id === saved.id ? drawn.curves : noCurves();
  const run: Run = {
    number: 1,
    recipe: { ...recipeOf(project), isReleased: true },
    startedAt: Number(saved.id),
    seconds: 0,
    status: 'stopped',
    checkpoint: `gradlet-studio/${saved.id}`,
    progress: curves.loss.at(-1)?.[0] ?? 0,
    epochs,
    curves,
  };
  if (!(await loadProject(project.id))) await saveContents({ project: { ...project, runs: [run] }, examples, blobs });
  await delMany(['run', 'curves'], store);
}
