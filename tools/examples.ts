// Fetches what an example with pretrained weights needs, and runs it.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { buildRuntime } from './build.ts';
import { environment, installPeers, python } from './install.ts';
import { DevError, run, succeeds } from './process.ts';

const EXAMPLES: Record<string, { model: string; debianPackage: string }> = {
  text: { model: 'Xenova/all-MiniLM-L6-v2', debianPackage: 'fortunes' },
  image: { model: 'timm/resnet18.a1_in1k', debianPackage: 'dataset-fashion-mnist' },
  lora: { model: 'distilbert/distilgpt2', debianPackage: 'fortunes' },
};

/** A folder in the user's cache. It appears only once `fill` has finished. */
function cached(name: string, fill: (folder: string, final: string) => void): string {
  const folder = join(dirname(environment('toolchain')), 'examples', name);
  if (existsSync(folder)) return folder;
  const unfinished = `${folder}.unfinished`;
  rmSync(unfinished, { recursive: true, force: true });
  mkdirSync(unfinished, { recursive: true });
  fill(unfinished, folder);
  renameSync(unfinished, folder);
  return folder;
}

function unpackDebianPackage(name: string, folder: string, final: string): void {
  if (!succeeds('apt-get', ['download', name], { cwd: folder })) {
    throw new DevError(
      `Run 'apt-get update' and try again. Without apt, unpack Debian's package ${name} into ${final}.`,
    );
  }
  for (const file of readdirSync(folder)) run('dpkg-deb', ['--extract', file, '.'], { cwd: folder });
}

export async function runExample([name = '', ...args]: readonly string[]): Promise<void> {
  const example = Object.hasOwn(EXAMPLES, name) ? EXAMPLES[name] : undefined;
  if (example === undefined) throw new DevError(`Name an example: ${Object.keys(EXAMPLES).join(', ')}.`);
  const { model, debianPackage } = example;
  const data = cached(debianPackage, (folder, final) => unpackDebianPackage(debianPackage, folder, final));
  const weights = cached(model, (folder) => run(python(), ['examples/pretrained/fetch_model.py', model, folder]));
  installPeers();
  await buildRuntime(['relaxed', 'relaxed-threads']);
  const threads = Math.min(availableParallelism(), 4);
  run('node', [
    `examples/pretrained/${name}.ts`,
    `--model=${weights}`,
    `--data=${data}`,
    `--threads=${threads}`,
    ...args,
  ]);
}
