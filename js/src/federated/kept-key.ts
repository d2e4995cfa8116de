// Keeps a node's key between visits.
import { createStore, get, update } from 'idb-keyval';
import { ErrorCode, GradletError, messageOf } from '../base/errors.js';
import { importFiles, importNodeModule, isNode } from '../base/host.js';
import { generateKey, generateKeyText, importKey } from './key.js';
import type { NodeKey } from './options.js';

async function keepInFile(path: string): Promise<NodeKey> {
  const [fs, { dirname }] = await Promise.all([importFiles(), importNodeModule<typeof import('node:path')>('path')]);
  const isThere = await fs.stat(path).then(Boolean, () => false);
  if (!isThere) {
    await fs.mkdir(dirname(path), { recursive: true });
    // A link appears whole or not at all, so nodes that start together agree.
    const draft = `${path}.${crypto.randomUUID()}.draft`;
    try {
      await fs.writeFile(draft, await generateKeyText(), { mode: 0o600, flush: true });
      await fs.link(draft, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    } finally {
      await fs.rm(draft, { force: true });
    }
  }
  return fs.readFile(path, 'utf8');
}

/** The private key is not extractable: the site's scripts can sign with it, but cannot read it. */
async function keepInBrowser(name: string): Promise<NodeKey> {
  const [store, fresh] = [createStore('gradlet-keys', 'keys'), await generateKey()];
  // One transaction, so that tabs which start together agree.
  await update<CryptoKeyPair>(name, (kept) => kept ?? fresh, store);
  return (await get(name, store)) as CryptoKeyPair;
}

/** The key of that name in the browser's storage, or under Node in the file `name`. It is made on first use. */
export async function keepKey(name: string): Promise<CryptoKeyPair> {
  if (typeof name !== 'string' || name === '') throw new TypeError("A key's name must be a string, and not empty.");
  const key = await (isNode ? keepInFile(name) : keepInBrowser(name)).catch((cause) => {
    throw new GradletError(ErrorCode.fail, `Cannot keep the key '${name}': ${messageOf(cause)}`, { cause });
  });
  return importKey(key, `The key '${name}'`);
}
