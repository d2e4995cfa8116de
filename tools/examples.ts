// Fetches what an example of gradlet/tasks needs, and runs it.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { buildRuntime } from './build.ts';
import { environment, python } from './install.ts';
import { DevError, run, succeeds } from './process.ts';

const [FORTUNES, FASHION] = ['fortunes', 'dataset-fashion-mnist'];
const RESNET = 'microsoft/resnet-18';

/** `model` is one that the hub has only as safetensors. Without it, an example takes the task's default. */
const EXAMPLES: Record<string, { script?: string; model?: string; debianPackage?: string }> = {
  text: { debianPackage: FORTUNES },
  embeddings: { debianPackage: FORTUNES },
  image: { model: RESNET, debianPackage: FASHION },
  scratch: { script: 'image', debianPackage: FASHION },
  lora: { model: 'distilbert/distilgpt2', debianPackage: FORTUNES },
  tables: {},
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

const dataOf = (name: string): string => cached(name, (folder, final) => unpackDebianPackage(name, folder, final));

const exported = (model: string): string =>
  cached(`exported/${model}`, (folder) => run(python(), ['examples/pretrained/fetch_model.py', model, folder]));

/** The benchmark of pictures uses the example's data and model. */
export const pictureArguments = (): string[] => [`--fashion=${dataOf(FASHION)}`, `--resnet=${exported(RESNET)}`];

export async function runExample([name = '', ...args]: readonly string[]): Promise<void> {
  const example = Object.hasOwn(EXAMPLES, name) ? EXAMPLES[name] : undefined;
  if (example === undefined) throw new DevError(`Name an example: ${Object.keys(EXAMPLES).join(', ')}.`);
  const { script = name, model, debianPackage } = example;
  const inputs = [`--model=${model ? exported(model) : ''}`, `--data=${debianPackage ? dataOf(debianPackage) : ''}`];
  await buildRuntime(['relaxed', 'relaxed-threads']);
  const threads = Math.min(availableParallelism(), 4);
  run('node', [
    `examples/pretrained/${script}.ts`,
    ...inputs,
    `--output=build/examples/${name}`,
    `--threads=${threads}`,
    ...args,
  ]);
}
