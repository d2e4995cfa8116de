// Fetches what an example of gradlet/tasks needs, and runs it.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { buildRuntime } from './build.ts';
import { environment, installDawn, installPeers, python } from './install.ts';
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
  chat: {},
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

/** The folder in which each of SmolLM2's files that `names` asks for has a folder. */
export function smolModels(names: readonly string[]): string {
  const folder = join(dirname(environment('toolchain')), 'examples/smollm2');
  run(python(), ['bench/language/prepare_models.py', folder, ...names]);
  return folder;
}

/** The chat example ends by asking its questions where its results are meant to run. */
function askElsewhere(base: string, output: string): void {
  installPeers();
  run('node', ['examples/pretrained/chat-in-transformers.ts', output]);
  run(python(), ['examples/pretrained/chat_in_peft.py', base, output]);
}

export async function runExample([name = '', ...args]: readonly string[]): Promise<void> {
  const example = Object.hasOwn(EXAMPLES, name) ? EXAMPLES[name] : undefined;
  if (example === undefined) throw new DevError(`Name an example: ${Object.keys(EXAMPLES).join(', ')}.`);
  const { script = name, model, debianPackage } = example;
  const smol = name === 'chat' ? smolModels(['hf', 'hub']) : undefined;
  const folder = smol ? join(smol, 'hub') : model && exported(model);
  const inputs = [`--model=${folder ?? ''}`, `--data=${debianPackage ? dataOf(debianPackage) : ''}`];
  const output = `build/examples/${name}`;
  const isOnGpu = args.includes('--webgpu');
  if (isOnGpu) installDawn();
  await buildRuntime(['relaxed', 'relaxed-threads', ...(isOnGpu ? (['webgpu'] as const) : [])]);
  const threads = Math.min(availableParallelism(), 4);
  run('node', [`examples/pretrained/${script}.ts`, ...inputs, `--output=${output}`, `--threads=${threads}`, ...args]);
  if (smol) askElsewhere(join(smol, 'hf'), output);
}
