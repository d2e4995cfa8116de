// Lists the files of a folder in any of its forms, without reading them.
import { importFiles, importNodeModule, isNode } from '../../base/host.js';
import { isLocation } from '../../storage/source.js';
import type { Source } from '../../types/source.js';
import { isRecord } from './table.js';

export interface Entry {
  /** From the folder, with forward slashes. */
  path: string;
  /** In bytes once it is unpacked, if it is in a zip. */
  size?: number;
  open(): Source | Promise<Source>;
}

/** What systems and tools leave in folders for themselves. */
export const isHidden = (name: string): boolean => /^(\.|__MACOSX$|@eaDir$)/.test(name);

export const isDirectoryHandle = (value: unknown): value is FileSystemDirectoryHandle =>
  typeof (value as FileSystemDirectoryHandle | undefined)?.getDirectoryHandle === 'function';

/** The path of a location on this machine's disk. */
export async function localPath(location: unknown): Promise<string | undefined> {
  if (!isNode || !isLocation(location as Source) || /^(https?|data|blob):/i.test(String(location))) return undefined;
  const { fileURLToPath } = await importNodeModule<typeof import('node:url')>('url');
  return String(location).startsWith('file:') ? fileURLToPath(String(location)) : String(location);
}

export async function isLocalFolder(path: string): Promise<boolean> {
  return (await (await importFiles()).stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

/** Links are followed, unless they lead back to a folder in `above`. */
async function* walkDisk(folder: string, prefix: string, above: readonly string[]): AsyncGenerator<Entry> {
  const fs = await importFiles();
  const real = await fs.realpath(folder);
  for (const entry of above.includes(real) ? [] : await fs.readdir(folder, { withFileTypes: true })) {
    const { name } = entry;
    if (isHidden(name)) continue;
    if (entry.isDirectory() || (entry.isSymbolicLink() && (await isLocalFolder(`${folder}/${name}`))))
      yield* walkDisk(`${folder}/${name}`, `${prefix}${name}/`, [...above, real]);
    else if (entry.isFile() || entry.isSymbolicLink()) yield { path: prefix + name, open: () => `${folder}/${name}` };
  }
}

async function* walkHandle(folder: FileSystemDirectoryHandle, prefix: string): AsyncGenerator<Entry> {
  for await (const [name, handle] of folder as unknown as AsyncIterable<[string, FileSystemHandle]>) {
    if (isHidden(name)) continue;
    if (isDirectoryHandle(handle)) yield* walkHandle(handle, `${prefix}${name}/`);
    else yield { path: prefix + name, open: () => (handle as FileSystemFileHandle).getFile() };
  }
}

async function collect(entries: AsyncIterable<Entry>): Promise<Entry[]> {
  const all: Entry[] = [];
  for await (const entry of entries) all.push(entry);
  return all;
}

/** `undefined` if `folder` is none. */
export async function listFolder(folder: unknown): Promise<Entry[] | undefined> {
  const path = await localPath(folder);
  if (path !== undefined) return (await isLocalFolder(path)) ? collect(walkDisk(path, '', [])) : undefined;
  if (isDirectoryHandle(folder)) return collect(walkHandle(folder, ''));
  if (typeof folder !== 'object' || folder === null || ArrayBuffer.isView(folder)) return undefined;
  const members = Object.entries(folder);
  if (members.length === 0 || !members.every(([, file]) => file instanceof Blob)) return undefined;
  const isByPath = isRecord(folder) && !('length' in folder);
  return members.map(([key, file]: [string, File]) => ({
    path: isByPath ? key : file.webkitRelativePath || file.name || key,
    open: () => file,
  }));
}
