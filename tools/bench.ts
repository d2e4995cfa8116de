// Installs the benchmark's peers, makes its models, and runs it.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { DATA_FOLDER } from '../bench/workloads.ts';
import { buildRuntime, buildTargets } from './build.ts';
import { pictureArguments, smolModels } from './examples.ts';
import { environment, installBrowser, installPeers, python, unlessCurrent } from './install.ts';
import { root, run } from './process.ts';

async function runTaskBench(parts: readonly string[]): Promise<void> {
  installPeers();
  await buildRuntime(['relaxed']);
  const inputs = parts.length === 0 || parts.includes('pictures') ? pictureArguments() : [];
  run('node', ['bench/tasks/run.ts', `--python=${join(environment('baselines'), 'bin/python')}`, ...inputs, ...parts]);
}

async function runLanguageBench(parts: readonly string[]): Promise<void> {
  const isChosen = (part: string): boolean => parts.length === 0 || parts.includes(part);
  const folder = smolModels([]);
  if (isChosen('chromium')) {
    smolModels(['1.7b-genai-int4']);
    installBrowser('chromium');
  }
  installPeers();
  await buildRuntime(['relaxed', 'relaxed-threads']);
  run('node', ['bench/language/training.ts', folder, ...parts]);
  if (isChosen('generation')) run('node', ['bench/language/generation.ts', folder]);
}

export async function runBench(args: readonly string[]): Promise<void> {
  if (args[0] === 'tasks') return runTaskBench(args.slice(1));
  if (args[0] === 'language') return runLanguageBench(args.slice(1));
  installBrowser(args.includes('--firefox') ? 'firefox' : 'chromium');
  installPeers();
  const folder = join(root, DATA_FOLDER);
  const script = (name: string): string => join(root, `bench/${name}.py`);
  mkdirSync(folder, { recursive: true });
  unlessCurrent(join(folder, 'made-from'), ['networks', 'prepare', 'artifacts'].map(script), () => {
    run(python(), [script('prepare'), folder]);
    run(join(environment('generator'), 'bin/python'), [script('artifacts'), folder], { cwd: folder });
  });
  const isOnGpu = args.includes('--webgpu');
  await buildRuntime(isOnGpu ? ['webgpu'] : ['relaxed', 'relaxed-threads']);
  if (!isOnGpu) buildTargets('native', ['native_bench']);
  run('node', ['bench/run.ts', ...args]);
}
