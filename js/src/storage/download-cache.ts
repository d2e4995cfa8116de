// Keeps downloads while `env.cache` is set: in Cache Storage, or under Node in a folder.
import { env, warnOnce } from '../base/env.js';
import { messageOf } from '../base/errors.js';
import { importFiles, importNodeModule, isNode } from '../base/host.js';
import { ignoreAbsence, openFile, replaceFile } from './files.js';
import { ignore, type OpenedFile, readStream } from './pieces.js';

export interface CachedFile {
  url: string;
  /** In bytes. */
  size: number;
}

interface Shelf {
  read(url: string): Promise<OpenedFile | undefined>;
  /** It keeps nothing unless `contents` ends well. */
  write(url: string, address: string, contents: ReadableStream<Uint8Array>): Promise<void>;
  list(): Promise<CachedFile[]>;
  remove(url: string): Promise<unknown>;
}

async function openCacheStorage(name = 'gradlet-downloads'): Promise<Shelf> {
  const cache = await caches.open(name);
  const read = async (url: string) => {
    const response = await cache.match(url);
    if (!response) return undefined;
    const blob = await response.blob();
    return { size: blob.size, pieces: readStream(blob.stream()), address: response.headers.get('Location') ?? url };
  };
  return {
    read,
    write: (url, address, contents) => cache.put(url, new Response(contents, { headers: { Location: address } })),
    list: async () =>
      Promise.all((await cache.keys()).map(async ({ url }) => ({ url, size: (await read(url))?.size ?? 0 }))),
    remove: (url) => cache.delete(url),
  };
}

/** A download is the file named by the hash of its URL, and a note beside it holds its addresses. */
async function openFolder(given: string | undefined): Promise<Shelf> {
  const fs = await importFiles();
  const { createHash } = await importNodeModule<typeof import('node:crypto')>('crypto');
  const { homedir } = await importNodeModule<typeof import('node:os')>('os');
  const folder = given ?? `${process.env.XDG_CACHE_HOME || `${homedir()}/.cache`}/gradlet/downloads`;
  const pathOf = (url: string): string => `${folder}/${createHash('sha256').update(url).digest('hex')}`;
  const readNote = async (path: string): Promise<{ url: string; address: string }> =>
    JSON.parse(await fs.readFile(`${path}.json`, 'utf8'));
  return {
    read: (url) =>
      readNote(pathOf(url))
        .then(async ({ address }) => ({ ...(await openFile(pathOf(url))), address }))
        .catch(ignoreAbsence),
    async write(url, address, contents) {
      await fs.mkdir(folder, { recursive: true });
      await replaceFile(pathOf(url), readStream(contents));
      // A URL may hold a token, so only its owner may read the note.
      await replaceFile(`${pathOf(url)}.json`, [Buffer.from(JSON.stringify({ url, address }))], 0o600);
    },
    async list() {
      const files: CachedFile[] = [];
      for (const name of (await fs.readdir(folder).catch(ignoreAbsence)) ?? []) {
        const path = `${folder}/${name}`;
        const note = /^[0-9a-f]{64}$/.test(name) && (await readNote(path).catch(ignoreAbsence));
        if (note) files.push({ url: note.url, size: (await fs.stat(path)).size });
      }
      return files;
    },
    remove: (url) => Promise.all(['', '.json'].map((ending) => fs.rm(pathOf(url) + ending, { force: true }))),
  };
}

const openShelf = (cache = env.cache): Promise<Shelf> =>
  (isNode ? openFolder : openCacheStorage)((typeof cache === 'string' && cache) || undefined);

function warnOfFailure(error: unknown): undefined {
  warnOnce(`Cannot use the cache of downloads: ${messageOf(error)}`);
}

async function* keepAsItPasses(shelf: Shelf, url: string, file: OpenedFile): AsyncGenerator<Uint8Array> {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  let isKeeping = true;
  const kept = shelf.write(url, file.address ?? url, readable).catch((error) => {
    if (isKeeping) warnOfFailure(error);
    isKeeping = false;
  });
  try {
    for await (const piece of file.pieces) {
      if (isKeeping) await Promise.race([writer.write(piece).catch(ignore), kept]);
      yield piece;
    }
    writer.close().catch(ignore);
    await kept;
  } finally {
    isKeeping = false;
    writer.abort().catch(ignore);
  }
}

/** A cache that is full or refuses costs a warning, and never the download. */
export async function throughCache(
  url: string,
  download: () => Promise<OpenedFile>,
  cache = env.cache,
): Promise<OpenedFile> {
  const shelf = cache && /^https?:/i.test(url) ? await openShelf(cache).catch(warnOfFailure) : undefined;
  const file = await shelf?.read(url).catch(warnOfFailure);
  if (file) return file;
  const fresh = await download();
  // A page in place of a model is a passing fault, such as a network's request to sign in.
  return shelf && !fresh.isWebPage ? { ...fresh, pieces: keepAsItPasses(shelf, url, fresh) } : fresh;
}

export async function dropFromCache(urls: readonly string[], cache = env.cache): Promise<void> {
  if (!cache) return;
  const shelf = await openShelf(cache);
  for (const url of urls) await shelf.remove(url);
}

export const filesInCache = async (cache = env.cache): Promise<CachedFile[]> => (await openShelf(cache)).list();

/** The files in the cache that `env.cache` names, or else in the default one. */
export const downloads = {
  list: (): Promise<CachedFile[]> => filesInCache(),

  /** Removes those whose URL starts with `prefix`, which by default is all of them. */
  async clear(prefix = ''): Promise<void> {
    const shelf = await openShelf();
    for (const { url } of await shelf.list()) if (url.startsWith(prefix)) await shelf.remove(url);
  },
};
