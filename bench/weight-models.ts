// Has bench/weights.py write a set of models, unless they are there already.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { python, unlessCurrent } from '../tools/install.ts';
import { root, run } from '../tools/process.ts';

export const FOLDERS = { forms: join(root, 'build/bench/weights'), large: join(root, 'build/bench/large') };

export function prepareModels(set: keyof typeof FOLDERS): void {
  const script = join(root, 'bench/weights.py');
  mkdirSync(FOLDERS[set], { recursive: true });
  unlessCurrent(join(FOLDERS[set], 'made-from'), [script], () => run(python(), [script, set, FOLDERS[set]]));
}
