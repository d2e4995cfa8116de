// Installs the benchmark's peers, makes its models, and runs it.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DATA_FOLDER, GPU_FOLDER } from '../bench/workloads.ts';
import { buildRuntime, buildTargets } from './build.ts';
import { pictureArguments, smolModels } from './examples.ts';
import { packForGpu } from './gpu-pack.ts';
import { environment, installBrowser, installDawn, installPeers, python, unlessCurrent } from './install.ts';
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

const script = (name: string): string => join(root, `bench/${name}.py`);
const NETWORK_SCRIPTS = ['networks', 'large_networks', 'tuned_networks', 'prepare'].map(script);

async function bundlePages(): Promise<void> {
  installPeers();
  const loop = [join(root, 'bench/multiply-adds.wat'), '-o', join(root, 'build/bench/multiply-adds.wasm')];
  run(join(environment('binaryen'), 'bin/wasm-as'), ['--enable-simd', '--enable-relaxed-simd', ...loop]);
  const { build } = await import('esbuild');
  await build({
    entryPoints: ['page.ts', 'engines/jax.ts', 'engines/tfjs.ts'].map((file) => join(root, 'bench', file)),
    nodePaths: [join(root, 'tools/peers/node_modules')],
    external: ['gradlet', 'fs', 'path', 'os', 'perf_hooks', 'worker_threads'],
    tsconfigRaw: {},
    bundle: true,
    format: 'esm',
    outdir: join(root, 'build/bench'),
  });
}

async function runGpuBench(args: readonly string[]): Promise<void> {
  const folder = join(root, GPU_FOLDER);
  unlessCurrent(join(folder, 'made-from'), [...NETWORK_SCRIPTS, script('gpu_graphs')], () => {
    rmSync(folder, { recursive: true, force: true });
    run(python(), [script('gpu_graphs'), folder]);
  });
  await buildRuntime(['webgpu', 'relaxed']);
  await bundlePages();
  if (args.includes('--dawn') || args.includes('--pack')) installDawn();
  else installBrowser('chromium');
  if (args.includes('--pack')) return packForGpu();
  run('node', ['bench/gpu/run.ts', `--python=${python()}`, ...args]);
}

export async function runBench(args: readonly string[]): Promise<void> {
  if (args[0] === 'tasks') return runTaskBench(args.slice(1));
  if (args[0] === 'language') return runLanguageBench(args.slice(1));
  if (args.includes('--webgpu')) return runGpuBench(args);
  installBrowser(args.includes('--firefox') ? 'firefox' : 'chromium');
  const folder = join(root, DATA_FOLDER);
  mkdirSync(folder, { recursive: true });
  unlessCurrent(join(folder, 'made-from'), [...NETWORK_SCRIPTS, script('artifacts')], () => {
    run(python(), [script('prepare'), folder]);
    run(join(environment('generator'), 'bin/python'), [script('artifacts'), folder], { cwd: folder });
  });
  await buildRuntime(['relaxed', 'relaxed-threads']);
  await bundlePages();
  buildTargets('native', ['native_bench']);
  run('node', ['bench/run.ts', ...args]);
}
