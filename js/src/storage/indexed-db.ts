// Checkpoints in the browser: the store "checkpoints" of the IndexedDB database "gradlet" maps names to ArrayBuffers.
//
// Browsers limit the size of a record, so a checkpoint of more than PIECE_SIZE bytes has only its first piece under its
// name. The others are under [name, 1], [name, 2] and so on, and its size is under [name, 0].
import type { Backend } from './backend.js';
import { ignore, PIECE_SIZE, split } from './pieces.js';

type Ask = <Result>(request: (store: IDBObjectStore) => IDBRequest<Result>) => Promise<Result>;

const STORE = 'checkpoints';

function openDatabase(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open('gradlet', 1);
    request.onupgradeneeded = () => request.result.createObjectStore(STORE);
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * All that `work` asks for is one transaction, which is undone if it fails. No connection stays open, so none blocks
 * another tab or keeps this page out of the back-forward cache.
 */
async function transact<Result>(mode: IDBTransactionMode, work: (ask: Ask) => Promise<Result>): Promise<Result> {
  const database = await openDatabase();
  try {
    return await new Promise((resolve, reject) => {
      const transaction = database.transaction(STORE, mode, { durability: 'strict' });
      const store = transaction.objectStore(STORE);
      const waiting: (() => void)[] = [];
      let isWorking = true;
      const ask: Ask = (request) =>
        new Promise((answer, refuse) => {
          const failure = () => refuse(transaction.error ?? new Error('the browser gave the transaction up'));
          if (!isWorking) return failure();
          waiting.push(() => {
            try {
              if (!isWorking) return failure();
              const asked = request(store);
              Object.assign(asked, { onsuccess: () => answer(asked.result), onerror: () => refuse(asked.error) });
            } catch (error) {
              refuse(error);
            }
          });
        });
      // A transaction ends as soon as it has no request under way, and `work` may be waiting for a GPU.
      const keepOpen = (): void => {
        for (const send of waiting.splice(0)) send();
        if (isWorking) store.getKey(0).onsuccess = keepOpen;
      };
      const outcome = work(ask);
      outcome
        .catch(() => transaction.abort())
        .catch(ignore)
        .finally(() => {
          isWorking = false;
        });
      transaction.oncomplete = () => resolve(outcome);
      transaction.onabort = () => {
        isWorking = false;
        keepOpen();
        outcome.then(() => reject(transaction.error ?? new Error('the browser gave the transaction up')), reject);
      };
      keepOpen();
    });
  } finally {
    database.close();
  }
}

const keyOf = (name: string, index: number): IDBValidKey => (index === 0 ? name : [name, index]);

async function remove(ask: Ask, name: string): Promise<void> {
  await Promise.all([name, IDBKeyRange.bound([name], [name, []])].map((key) => ask((store) => store.delete(key))));
}

export const indexedDb: Backend = {
  async prepare() {
    (await openDatabase()).close();
    // Only a secure page has an estimate.
    return (await navigator.storage?.estimate().catch(ignore))?.quota ?? NaN;
  },

  write: (name, file) =>
    transact('readwrite', async (ask) => {
      await remove(ask, name);
      let [count, size] = [0, 0];
      for await (const piece of file instanceof Uint8Array ? split(file) : file) {
        const { buffer } = piece.length === piece.buffer.byteLength ? piece : piece.slice();
        await ask((store) => store.put(buffer, keyOf(name, count++)));
        size += piece.length;
      }
      if (count > 1) await ask((store) => store.put(size, [name, 0]));
    }),

  read: (name, use) =>
    transact('readonly', async (ask) => {
      const first = await ask<ArrayBuffer | undefined>((store) => store.get(name));
      if (first === undefined) return undefined;
      const mayGoOn = first.byteLength === PIECE_SIZE;
      const size = (mayGoOn && (await ask<number | undefined>((store) => store.get([name, 0])))) || first.byteLength;
      async function* read(): AsyncGenerator<Uint8Array> {
        yield* split(new Uint8Array(first as ArrayBuffer));
        for (let index = 1; mayGoOn && index * PIECE_SIZE < size; index++) {
          const piece = await ask<ArrayBuffer | undefined>((store) => store.get([name, index]));
          if (piece === undefined) throw new Error('a piece of it is missing');
          yield new Uint8Array(piece);
        }
      }
      return use({ size, read });
    }),

  remove: (name) => transact('readwrite', (ask) => remove(ask, name)),

  async list(prefix) {
    const keys = await transact('readonly', (ask) => ask((store) => store.getAllKeys()));
    return keys.filter((key): key is string => typeof key === 'string' && key.startsWith(prefix));
  },
};
