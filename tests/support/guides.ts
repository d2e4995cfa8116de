import { readFileSync } from 'node:fs';
import { inRepository } from './index.ts';

/** The `js` blocks of a page in docs/. */
export function guideBlocks(name) {
  const blocks = [...readFileSync(inRepository(`docs/${name}.md`), 'utf8').matchAll(/```js\n(.*?)```/gs)];
  if (blocks.length === 0) throw new Error(`docs/${name}.md has no code.`);
  return blocks.map(([, code]) => code);
}

/** Those of a page on which they are one module together. */
export const guideCode = (name) => guideBlocks(name).join('\n');
