// The tiny language models of the language suite. They take minutes to make, so checkouts share them in the cache.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { environment, python } from './install.ts';
import { root, run } from './process.ts';

const script = (name: string): string => join(root, `tests/language/${name}.py`);

/** It is named after all that decides its contents. */
export function languageModelFolder(): string {
  const hash = createHash('sha256');
  for (const name of ['make_models', 'convert_models', 'record']) hash.update(readFileSync(script(name)));
  for (const name of ['python', 'optimum']) hash.update(readFileSync(join(root, `tools/environments/${name}.yml`)));
  const cache = process.env.GRADLET_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'gradlet');
  return join(cache, `language-models-${hash.digest('hex').slice(0, 10)}`);
}

export function makeLanguageModels(): void {
  const folder = languageModelFolder();
  if (existsSync(folder)) return;
  console.log(`Making the tiny language models in ${folder}. This happens once.`);
  mkdirSync(join(folder, '..'), { recursive: true });
  const unfinished = mkdtempSync(`${folder}.`);
  const env = { TQDM_DISABLE: '1', HF_HUB_OFFLINE: '1' };
  try {
    run(join(environment('optimum'), 'bin/python'), [script('make_models'), unfinished], { env });
    for (const name of ['convert_models', 'record']) run(python(), [script(name), unfinished], { env });
    // Another checkout may have made them meanwhile.
    if (!existsSync(folder)) renameSync(unfinished, folder);
  } finally {
    rmSync(unfinished, { recursive: true, force: true });
  }
}
