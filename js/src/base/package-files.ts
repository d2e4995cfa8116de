// Finds the package's other files in the cases where `new URL(name, import.meta.url)` is not enough.
import { importNodeModule, isNode } from './host.js';

// In a variable, so that bundlers do not take the URLs made from it for assets.
const thisScript = import.meta.url;

export function besideThisScript(name: string): URL {
  return new URL(name, thisScript);
}

async function isPackageFolder(folder: URL): Promise<boolean> {
  const response = await fetch(new URL('gradlet-plain.wasm', folder), { method: 'HEAD' }).catch(() => undefined);
  return response?.headers.get('Content-Type') === 'application/wasm';
}

// The second is the name under which code written for ONNX Runtime installs gradlet.
const PACKAGE_NAMES = ['gradlet', 'onnxruntime-web'];

/** Bundlers for servers leave the package's other files behind, or give them addresses meant for a page. */
async function findInstalledFiles(): Promise<URL | undefined> {
  const { existsSync } = await importNodeModule<typeof import('node:fs')>('fs');
  const { createRequire } = await importNodeModule<typeof import('node:module')>('module');
  const { pathToFileURL } = await importNodeModule<typeof import('node:url')>('url');
  const installed = PACKAGE_NAMES.map((name) => () => pathToFileURL(createRequire(thisScript).resolve(name)));
  for (const locate of [() => thisScript, ...installed]) {
    try {
      if (existsSync(new URL('gradlet-worker.mjs', locate()))) return new URL('.', locate());
    } catch {
      // It is not installed under that name.
    }
  }
  return undefined;
}

/** The folder of the package's files, if this script was moved away from them. */
export async function findMovedFiles(): Promise<URL | undefined> {
  if (isNode) return findInstalledFiles();
  // Before version 8, Vite's dev server copies this script to its cache.
  if (!/^https?:.*\/node_modules\/\.vite\/deps\//.test(thisScript)) return undefined;
  for (const name of PACKAGE_NAMES) {
    const folder = besideThisScript(`../../${name}/dist/`);
    if (await isPackageFolder(folder)) return folder;
  }
  return undefined;
}

/** The address from which a page starts one of the package's workers, or `undefined` if the usual one will do. */
export function workerScriptFor(name: string, folder: URL | undefined): string | undefined {
  if (folder) return new URL(name, folder).href;
  if (!/^https?:/.test(thisScript) || new URL(thisScript).origin === location.origin) return undefined;
  // A worker's script must come from the page's origin, but may import one from a CDN.
  const importer = `import ${JSON.stringify(besideThisScript(name))};`;
  return URL.createObjectURL(new Blob([importer], { type: 'text/javascript' }));
}
