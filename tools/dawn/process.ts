// The process that stands in for a page. page.ts starts it.
import { readFile } from 'node:fs/promises';
import { registerHooks } from 'node:module';
import { startDawn } from './gpu.ts';
import type { Answer, Request } from './page.ts';

const [root = ''] = process.argv.slice(2);
/** A page's paths start at the repository's root. */
const inRoot = (path: string): string => (path.startsWith('/') && !path.startsWith(root) ? root + path.slice(1) : path);
const answer = (message: Answer): unknown => process.send?.(message);

startDawn();
registerHooks({ resolve: (specifier, context, next) => next(inRoot(specifier), context) });
globalThis.fetch = async (path) => new Response(await readFile(inRoot(String(path))));
console.warn = (...parts) => answer({ warning: parts.join(' ') });
process.on('disconnect', () => process.exit());
process.on('message', async ({ id, code, argument }: Request) => {
  try {
    const found = new Function(`return (${code})`)();
    answer({ id, value: await (typeof found === 'function' ? found(argument) : found) });
  } catch (error) {
    answer({ id, error: (error as Error).stack ?? String(error) });
  }
});
