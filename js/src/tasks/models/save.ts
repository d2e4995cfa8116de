// Writes a result to a path or a directory handle.
import { ErrorCode, GradletError, invalidArgument, messageOf } from '../../base/errors.js';
import { importFiles } from '../../base/host.js';
import { replaceFile } from '../../storage/files.js';
import { readStream } from '../../storage/pieces.js';
import { isDirectoryHandle, localPath } from '../data/folders.js';
import type { Files } from '../types.js';

interface Destination {
  has(path: string): Promise<boolean>;
  text(path: string): Promise<string>;
  /** It replaces all of a file or none of it. */
  write(path: string, file: Blob): Promise<void>;
}

const succeeds = (attempt: Promise<unknown>): Promise<boolean> =>
  attempt.then(
    () => true,
    () => false,
  );

async function onDisk(folder: string): Promise<Destination> {
  const fs = await importFiles();
  return {
    has: (path) => succeeds(fs.access(`${folder}/${path}`)),
    text: (path) => fs.readFile(`${folder}/${path}`, 'utf8'),
    async write(path, file) {
      await fs.mkdir(`${folder}/${path.replace(/[^/]*$/, '')}`, { recursive: true });
      await replaceFile(`${folder}/${path}`, readStream(file.stream()));
    },
  };
}

function behindHandle(root: FileSystemDirectoryHandle): Destination {
  async function find(path: string, create = false): Promise<FileSystemFileHandle> {
    const names = path.split('/');
    let folder = root;
    for (const name of names.slice(0, -1)) folder = await folder.getDirectoryHandle(name, { create });
    return folder.getFileHandle(names.at(-1) as string, { create });
  }
  return {
    has: (path) => succeeds(find(path)),
    text: async (path) => (await (await find(path)).getFile()).text(),
    write: async (path, file) => file.stream().pipeTo(await (await find(path, true)).createWritable()),
  };
}

export async function destinationOf(folder: unknown): Promise<Destination> {
  if (isDirectoryHandle(folder)) return behindHandle(folder);
  const path = await localPath(folder);
  if (path) return onDisk(path);
  throw new TypeError(
    "The folder must be a path under Node, or a directory handle. Otherwise, use the trainer's files().",
  );
}

/** A slip in a folder's name must not cost the user a README, a config or the pretrained model. */
async function requireReplaceable(destination: Destination, paths: readonly string[]): Promise<void> {
  const config = await destination
    .text('config.json')
    .then(JSON.parse)
    .catch(() => undefined);
  for (const path of config?.gradlet ? [] : paths) {
    if (await destination.has(path))
      throw invalidArgument(`The folder already has a file '${path}' that no trainer saved. Choose another folder.`);
  }
}

/** config.json comes first in `files`, so a save that broke off can be made again. */
export async function saveFiles(destination: Destination, files: Files): Promise<void> {
  await requireReplaceable(destination, Object.keys(files));
  for (const [path, file] of Object.entries(files)) {
    await destination.write(path, file).catch((cause) => {
      throw new GradletError(ErrorCode.fail, `Cannot save '${path}': ${messageOf(cause)}.`, { cause });
    });
  }
}
