// The differences between Node and browsers.

// An Electron renderer is a page, although it may have Node's modules too.
export const isNode: boolean =
  typeof process === 'object' &&
  typeof process.versions?.node === 'string' &&
  (process as { type?: string }).type !== 'renderer';

/** The name is computed, so that bundlers for browsers leave it alone. */
export function importNodeModule<Module>(name: string): Promise<Module> {
  const specifier = `node:${name}`;
  return import(/* webpackIgnore: true */ /* @vite-ignore */ specifier);
}
