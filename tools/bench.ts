// Installs the benchmark's peers, makes its models, and runs it.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { DATA_FOLDER } from '../bench/workloads.ts';
import { buildRuntime, buildTargets } from './build.ts';
import { pictureArguments } from './examples.ts';
import { environment, installBrowser, installPeers, python, unlessCurrent } from './install.ts';
import { root, run } from './process.ts';

async function runTaskBench(parts: readonly string[]): Promise<void> {
  installPeers();
  await buildRuntime(['relaxed']);
  const inputs = parts.length === 0 || parts.includes('pictures') ? pictureArguments() : [];
  run('node', ['bench/tasks/run.ts', `--python=${join(environment('baselines'), 'bin/python')}`, ...inputs, ...parts]);
}

export async function runBench(args: readonly string[]): Promise<void> {
  if (args[0] === 'tasks') return runTaskBench(args.slice(1));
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
