// A project as one file: a zip of project.json, its blobs and its checkpoints.
import { checkpoints } from 'gradlet';
import { parse as parseWith } from 'valibot';
import type { Entry } from '../../../js/src/tasks/data/folders.ts';
import { hashOf } from '../../../js/src/tasks/training/sampling.ts';
import type { NamedFile } from '../common/files.ts';
import { messageOf, Problem } from '../common/problems.ts';
import { bytesOf, entriesOf, limitFor } from '../common/unzip.ts';
import { quoted } from '../common/words.ts';
import { zipOf } from '../common/zip.ts';
import { applyChange, repack } from './changes.ts';
import { type Blobs, type Contents, checkpointName, keysInUse, keysOfData, newKey } from './project.ts';
import { Exported, type Project } from './schema.ts';
import { eraseProject, saveContents } from './store.ts';

const INDEX = 'project.json';
const CHECKSUMS = 'checksums.json';

/** What the user has removed or deleted is left out. */
export async function exportProject(contents: Contents): Promise<Blob> {
  const { change, packs } = repack(contents.examples, contents.blobs);
  const project = { ...contents.project, runs: contents.project.runs.filter(({ isDeleted }) => !isDeleted) };
  const examples = applyChange(contents.examples, change);
  const files: NamedFile[] = [{ path: INDEX, blob: new Blob([JSON.stringify({ version: 1, project, examples })]) }];
  for (const key of keysInUse({ project, examples })) {
    const blob = packs.get(key) ?? contents.blobs.get(key);
    if (blob) files.push({ path: `blobs/${key}`, blob });
  }
  for (const { number, checkpoint } of project.runs) {
    const bytes = await checkpoints.load(checkpoint);
    if (bytes) files.push({ path: `checkpoints/${number}`, blob: new Blob([bytes]) });
  }
  const checksums: Record<string, string> = {};
  for (const { path, blob } of files) checksums[path] = hashOf(new Uint8Array(await blob.arrayBuffer()));
  return zipOf([...files, { path: CHECKSUMS, blob: new Blob([JSON.stringify(checksums)]) }]);
}

async function readArchive(file: File): Promise<Contents & { saved: Map<number, Uint8Array> }> {
  const entries = new Map(
    (await entriesOf({ path: file.name, blob: file }, limitFor(file))).map((entry) => [entry.path, entry]),
  );
  const parse = (bytes: Uint8Array | undefined) => JSON.parse(new TextDecoder().decode(bytes));
  const checksums: Record<string, string> = parse(await bytesOf(entries.get(CHECKSUMS) as Entry));
  const read = async (path: string): Promise<Uint8Array<ArrayBuffer> | undefined> => {
    const entry = entries.get(path);
    const bytes = entry && (await bytesOf(entry));
    if ((bytes && hashOf(bytes)) !== checksums[path]) throw new Error(`Its ${path} is damaged or missing.`);
    return bytes;
  };
  const index = parse(await read(INDEX));
  if (index.version > 1) throw new Problem(`${quoted(file.name)} is from a newer studio. Open it there.`);
  const { project, examples } = parseWith(Exported, index);
  const blobs: Blobs = new Map();
  for (const key of keysInUse({ project, examples })) {
    const bytes = await read(`blobs/${key}`);
    if (bytes) blobs.set(key, new Blob([bytes]));
  }
  if ([...keysOfData({ project, examples })].some((key) => !blobs.has(key)))
    throw new Error('It lacks some of its data.');
  const saved = new Map<number, Uint8Array>();
  for (const { number } of project.runs) {
    const bytes = await read(`checkpoints/${number}`);
    if (bytes) saved.set(number, bytes);
  }
  return { project, examples, blobs, saved };
}

/** It always becomes a new project, so it replaces nothing. */
export async function importProject(file: File): Promise<Project> {
  const { saved, ...contents } = await readArchive(file).catch((error) => {
    if (error instanceof Problem) throw error;
    throw new Problem(
      `${quoted(file.name)} is not a whole project. Choose a file that “Export” made.`,
      messageOf(error),
    );
  });
  const id = newKey();
  const runs = contents.project.runs.map((run) => ({ ...run, checkpoint: checkpointName(id) }));
  const project = { ...contents.project, id, runs, saves: 0, isDeleted: false, changedAt: Date.now() };
  try {
    for (const { number, checkpoint } of runs) {
      const bytes = saved.get(number);
      if (bytes) await checkpoints.save(checkpoint, bytes);
    }
    await saveContents({ ...contents, project });
  } catch (error) {
    await eraseProject(project);
    throw error;
  }
  return project;
}
