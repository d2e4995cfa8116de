// How the record of a release is made and read: its interface, its checkpoints and its IndexedDB databases.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const releasedFile = (name, version = '0.1.0') =>
  fileURLToPath(new URL(`../fixtures/released/${version}/${name}`, import.meta.url));

export const readRecord = (name) => JSON.parse(readFileSync(releasedFile(`${name}.json`), 'utf8'));

function membersOf(value) {
  const isClass = typeof value === 'function' && value.prototype !== undefined;
  const names = [];
  for (
    let own = isClass ? value.prototype : undefined;
    own && own !== Object.prototype;
    own = Object.getPrototypeOf(own)
  )
    names.push(...Object.getOwnPropertyNames(own).map((name) => `#${name}`));
  return [...names, ...Object.getOwnPropertyNames(value).map((name) => `.${name}`)];
}

/** Such as "TrainingSession", "TrainingSession.create" and "TrainingSession#fit". */
export function namesInModule(module) {
  const names = Object.entries(module).flatMap(([name, value]) => [name, ...membersOf(value).map((end) => name + end)]);
  // The protected methods of sessions are marked as internal, and the rest is what every function has.
  return [...new Set(names)].filter((name) => !/#call$|[.#](length|name|prototype|constructor)$/.test(name)).sort();
}

/** Each call of a C header with the types of its parameters, and each enumeration with its values. */
export function declarationsIn(header) {
  const code = header.replace(/\/\*.*?\*\/|^#.*?$/gms, '').replace(/\s+/g, ' ');
  const calls = [...code.matchAll(/GRADLET_API ([^;]*);/g)].map(([, call]) => call.replace(/ \w+(?=[,)])/g, ''));
  const constants = [...code.matchAll(/enum \{(.*?)\}/g)].flatMap(([, list]) =>
    list.split(',').map((item, index) => (item.includes('=') ? item.trim() : `${item.trim()} = ${index}`)),
  );
  return [...calls, ...constants];
}

export const callsOfEngine = (engine) => Object.keys(engine).filter((name) => /^_(Ort|Gradlet|malloc|free)/.test(name));

export function digestOf(tensors) {
  const digest = ({ data }) => createHash('sha256').update(data).digest('hex').slice(0, 12);
  return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, digest(tensor)]));
}

/** Runs in a page. It gives every record of every database as JSON, and of a key only its settings. */
export async function dumpDatabases() {
  const done = (request) =>
    new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)));
  const base64 = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer)));
  async function encode(value) {
    if (value instanceof ArrayBuffer) return { $buffer: base64(value) };
    if (value instanceof Blob) return { $file: base64(await value.arrayBuffer()), name: value.name, type: value.type };
    if (value?.privateKey instanceof CryptoKey) {
      const { algorithm, extractable, usages } = value.privateKey;
      return { $keyPair: [algorithm, extractable, [...usages, ...value.publicKey.usages]] };
    }
    if (Array.isArray(value)) return Promise.all(value.map(encode));
    if (typeof value !== 'object' || value === null) return value;
    return Object.fromEntries(await encode(Object.entries(value)));
  }
  const databases = {};
  for (const { name, version } of await indexedDB.databases()) {
    const [database, stores] = [await done(indexedDB.open(name)), {}];
    for (const storeName of database.objectStoreNames) {
      const store = database.transaction(storeName).objectStore(storeName);
      const [keys, values] = await Promise.all([done(store.getAllKeys()), done(store.getAll())]);
      stores[storeName] = await encode(keys.map((key, index) => [key, values[index]]));
    }
    database.close();
    databases[name] = { version, stores };
  }
  return databases;
}

/** Runs in a page, and undoes `dumpDatabases`. It makes new keys, and returns their public points. */
export async function restoreDatabases(databases) {
  const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const points = [];
  async function decode(value) {
    if (Array.isArray(value)) return Promise.all(value.map(decode));
    if (typeof value !== 'object' || value === null) return value;
    if ('$buffer' in value) return bytes(value.$buffer).buffer;
    if ('$file' in value) return new File([bytes(value.$file)], value.name, { type: value.type });
    if (!('$keyPair' in value)) return Object.fromEntries(await decode(Object.entries(value)));
    const pair = await crypto.subtle.generateKey(...value.$keyPair);
    points.push([...new Uint8Array(await crypto.subtle.exportKey('raw', pair.publicKey))]);
    return pair;
  }
  for (const [name, { version, stores }] of Object.entries(await decode(databases))) {
    indexedDB.deleteDatabase(name);
    const request = indexedDB.open(name, version);
    request.onupgradeneeded = () => {
      for (const [storeName, records] of Object.entries(stores)) {
        const store = request.result.createObjectStore(storeName);
        for (const [key, value] of records) store.put(value, key);
      }
    };
    await new Promise((onsuccess, onerror) => Object.assign(request, { onsuccess, onerror }));
    request.result.close();
  }
  return points;
}

/** Runs in a page, on the package. With `stopsAfter`, it stops after that step of the second epoch. */
export async function fitNoisyModel({ Tensor, TrainingSession }, { model, rows, checkpoint, stopsAfter }) {
  const data = Object.fromEntries(Object.entries(rows).map(([name, parts]) => [name, new Tensor(...parts)]));
  const session = await TrainingSession.fromModel(model, { loss: 'crossEntropy', seed: 1 });
  const [stopper, steps] = [new AbortController(), []];
  const onStep = ({ epoch, step }) =>
    steps.push([epoch, step]) && epoch === 2 && step === stopsAfter && stopper.abort();
  const options = { epochs: 3, batchSize: 2, checkpoint, resume: true, onStep, signal: stopper.signal };
  const { epochs } = await session.fit(data, options).catch((error) => (stopsAfter ? {} : Promise.reject(error)));
  return { steps, losses: epochs?.map(({ loss }) => loss) };
}
