// The differences between Node and browsers.

// An Electron renderer is a page, although it may have Node's modules too.
export const isNode: boolean =
  typeof process === 'object' &&
  typeof process.versions?.node === 'string' &&
  (process as { type?: string }).type !== 'renderer';

/** The name is computed, so that bundlers for browsers leave it alone. */
export async function importNodeModule<Module>(name: string): Promise<Module> {
  const specifier = `node:${name}`;
  // Jest cannot run import() in CommonJS, and Node before 20.16 has nothing else.
  return (
    (process.getBuiltinModule?.(specifier) as Module) ?? import(/* webpackIgnore: true */ /* @vite-ignore */ specifier)
  );
}

export const importFiles = () => importNodeModule<typeof import('node:fs/promises')>('fs/promises');

/** Lets the page draw and handle events. Browsers slow timers down in a hidden tab, but not messages. */
export function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    if (isNode) return void setImmediate(resolve);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(0);
  });
}
