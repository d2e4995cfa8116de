// Checkpoints in the browser: the store "checkpoints" of the IndexedDB database "gradlet" maps names to ArrayBuffers.
import type { Backend } from './backend.js';

const STORE = 'checkpoints';

function openDatabase(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open('gradlet', 1);
    request.onupgradeneeded = () => request.result.createObjectStore(STORE);
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** No connection stays open, so none blocks another tab or keeps this page out of the back-forward cache. */
async function transact<Result>(
  mode: IDBTransactionMode,
  ask: (store: IDBObjectStore) => IDBRequest<Result>,
): Promise<Result> {
  const database = await openDatabase();
  try {
    return await new Promise((resolve, reject) => {
      const transaction = database.transaction(STORE, mode, { durability: 'strict' });
      const request = ask(transaction.objectStore(STORE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error ?? new Error('the browser gave the transaction up'));
    });
  } finally {
    database.close();
  }
}

export const indexedDb: Backend = {
  prepare: async () => (await openDatabase()).close(),

  async write(name, file) {
    await transact('readwrite', (store) => store.put(file.buffer, name));
  },

  async read(name) {
    const buffer = await transact<ArrayBuffer | undefined>('readonly', (store) => store.get(name));
    return buffer && new Uint8Array(buffer);
  },

  remove: (name) => transact('readwrite', (store) => store.delete(name)),

  async list(prefix) {
    const names = await transact('readonly', (store) => store.getAllKeys());
    return names.map(String).filter((name) => name.startsWith(prefix));
  },
};
