// Checkpoints under Node: a name is a file's path.
import { importFiles, importNodeModule } from '../base/host.js';
import { type Backend, isCheckpoint } from './backend.js';

const importPath = () => importNodeModule<typeof import('node:path')>('path');

/** What a draft's name has after the checkpoint's. The number is the writer's process. */
const DRAFT = /\.(\d+)-[0-9a-z]+\.draft$/;

function ignoreAbsence(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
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

async function prepare(path: string): Promise<void> {
  const [fs, { dirname }] = await Promise.all([importFiles(), importPath()]);
  await requireReplaceable(path);
  await fs.mkdir(dirname(path), { recursive: true });
  await fs.access(dirname(path), fs.constants.W_OK);
}

export const files: Backend = {
  prepare,

  async write(name, file) {
    const fs = await importFiles();
    // A link stays a link.
    const path = (await fs.realpath(name).catch(ignoreAbsence)) ?? name;
    await prepare(path);
    await removeAbandonedDrafts(path);
    const mode = (await fs.stat(path).catch(ignoreAbsence))?.mode;
    const draft = `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.draft`;
    try {
      await fs.writeFile(draft, file, { flag: 'wx', flush: true, mode });
      await fs.rename(draft, path);
    } catch (error) {
      await fs.rm(draft, { force: true });
      throw error;
    }
  },

  async read(path) {
    const file = await (await importFiles()).readFile(path).catch(ignoreAbsence);
    return file && new Uint8Array(file.buffer, file.byteOffset, file.length);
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
