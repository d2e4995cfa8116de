// Finds the package's other files in the two cases where `new URL(name, import.meta.url)` is not enough.
import { isNode } from './host.js';

// In a variable, so that bundlers do not take the URLs made from it for assets.
const thisScript = import.meta.url;

export function besideThisScript(name: string): URL {
  return new URL(name, thisScript);
}

async function isPackageFolder(folder: URL): Promise<boolean> {
  const response = await fetch(new URL('gradlet-plain.wasm', folder), { method: 'HEAD' }).catch(() => undefined);
  return response?.headers.get('Content-Type') === 'application/wasm';
}

/** Before version 8, Vite's dev server copies this script to its cache and leaves the other files behind. */
export async function findMovedFiles(): Promise<URL | undefined> {
  if (isNode || !/^https?:.*\/node_modules\/\.vite\/deps\//.test(thisScript)) return undefined;
  for (const name of ['gradlet', 'onnxruntime-web']) {
    const folder = besideThisScript(`../../${name}/dist/`);
    if (await isPackageFolder(folder)) return folder;
  }
  return undefined;
}

/** The address to start one of the package's workers from, or `undefined` if the usual one will do. */
export function workerScriptFor(name: string, folder: URL | undefined): string | undefined {
  if (folder) return new URL(name, folder).href;
  if (isNode || !/^https?:/.test(thisScript) || new URL(thisScript).origin === location.origin) return undefined;
  // A worker's script must come from the page's origin, but may import one from a CDN.
  const importer = `import ${JSON.stringify(besideThisScript(name))};`;
  return URL.createObjectURL(new Blob([importer], { type: 'text/javascript' }));
}
