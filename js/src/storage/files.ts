// Files under Node. A checkpoint's name is a file's path.
import type { FileHandle } from 'node:fs/promises';
import { importFiles, importNodeModule } from '../base/host.js';
import { type Backend, isCheckpoint } from './backend.js';
import { ignore, type OpenedFile, PIECE_SIZE, type Pieces } from './pieces.js';

const importPath = () => importNodeModule<typeof import('node:path')>('path');

/** What a draft's name has after the checkpoint's. The number is the writer's process. */
const DRAFT = /\.(\d+)-[0-9a-z]+\.draft$/;

export function ignoreAbsence(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
}

/** With no `start` it reads on from where the file is, as a pipe requires. */
async function* readPieces(file: FileHandle, size: number, start?: number): AsyncGenerator<Uint8Array> {
  const buffer = new Uint8Array(Math.min(size || PIECE_SIZE, PIECE_SIZE));
  for (let position = start; ; ) {
    const { bytesRead } = await file.read(buffer, 0, buffer.length, position);
    if (bytesRead === 0) return;
    if (position !== undefined) position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

export async function openFile(location: string): Promise<OpenedFile> {
  const file = await (await importFiles()).open(location.startsWith('file:') ? new URL(location) : location);
  const { size } = await file.stat();
  async function* read(): AsyncGenerator<Uint8Array> {
    try {
      yield* readPieces(file, size);
    } finally {
      await file.close();
    }
  }
  return { size: size || undefined, pieces: read() };
}

async function readStart(path: string): Promise<Uint8Array> {
  const file = await (await importFiles()).open(path);
  try {
    const { buffer, bytesRead } = await file.read(new Uint8Array(8), 0, 8);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

/** A slip in a name must not cost the user a model or their data. */
async function requireReplaceable(path: string): Promise<void> {
  const stats = await (await importFiles()).stat(path).catch(ignoreAbsence);
  if (stats && !(stats.isFile() && (stats.size === 0 || isCheckpoint(await readStart(path))))) {
    throw new Error('something that is not a checkpoint is there');
  }
}

function isRunning(processId: number): boolean {
  try {
    return process.kill(processId, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** A process that is killed as it saves leaves its draft behind. */
async function removeAbandonedDrafts(path: string): Promise<void> {
  const [fs, { basename, dirname, join }] = await Promise.all([importFiles(), importPath()]);
  for (const entry of await fs.readdir(dirname(path))) {
    const draft = DRAFT.exec(entry);
    if (draft && entry.slice(0, draft.index) === basename(path) && !isRunning(Number(draft[1]))) {
      await fs.rm(join(dirname(path), entry), { force: true });
    }
  }
}

const draftOf = (path: string): string => `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.draft`;

/** Replaces all of the file or none of it, even if the process is killed. */
export async function replaceFile(path: string, contents: Uint8Array | Pieces, mode?: number): Promise<void> {
  const fs = await importFiles();
  await removeAbandonedDrafts(path);
  const draft = draftOf(path);
  try {
    await fs.writeFile(draft, contents, { flag: 'wx', flush: true, mode });
    await fs.rename(draft, path);
  } catch (error) {
    await fs.rm(draft, { force: true });
    throw error;
  }
}

/** Returns the path to write to, which for a link is its target, so that it stays a link. */
async function prepare(name: string): Promise<string> {
  const [fs, { dirname }] = await Promise.all([importFiles(), importPath()]);
  const path = (await fs.realpath(name).catch(ignoreAbsence)) ?? name;
  await requireReplaceable(path);
  await fs.mkdir(dirname(path), { recursive: true });
  return path;
}

export const files: Backend = {
  async prepare(name) {
    const [fs, { dirname }, path] = await Promise.all([importFiles(), importPath(), prepare(name)]);
    await removeAbandonedDrafts(path);
    // `fs.access` would tell as much, but under Deno it ends a process that lacks --allow-sys.
    const trial = draftOf(path);
    await fs.writeFile(trial, '', { flag: 'wx' });
    await fs.rm(trial);
    // Some file systems, and Deno without --allow-sys, do not tell.
    const disk = await fs.statfs(dirname(path)).catch(ignore);
    return disk?.blocks ? disk.bfree * disk.bsize : NaN;
  },

  async write(name, file) {
    const [fs, path] = await Promise.all([importFiles(), prepare(name)]);
    await replaceFile(path, file, (await fs.stat(path).catch(ignoreAbsence))?.mode);
  },

  async read(path, use) {
    const file = await (await importFiles()).open(path).catch(ignoreAbsence);
    if (!file) return undefined;
    try {
      const { size } = await file.stat();
      return await use({ size, read: () => readPieces(file, size, 0) });
    } finally {
      await file.close();
    }
  },

  async remove(path) {
    await requireReplaceable(path);
    await (await importFiles()).rm(path, { force: true });
  },

  async list(prefix) {
    const folder = prefix.replace(/[^/\\]*$/, '');
    const entries = await (await importFiles()).readdir(folder || '.', { withFileTypes: true }).catch(ignoreAbsence);
    const found: string[] = [];
    for (const entry of entries ?? []) {
      const path = folder + entry.name;
      if (!path.startsWith(prefix) || DRAFT.test(path) || !(entry.isFile() || entry.isSymbolicLink())) continue;
      if (await readStart(path).then(isCheckpoint, () => false)) found.push(path);
    }
    return found.sort();
  },
};
