// Builds the engine with CMake, and the npm package around it.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { engineMark, VARIANTS, type Variant } from '../js/src/engine/variants.ts';
import { environment, installPackages } from './install.ts';
import { DevError, root, run } from './process.ts';

const dist = join(root, 'dist');

function configure(target: 'native' | 'wasm'): string {
  const toolchain = environment('toolchain');
  // One compiler cache serves every checkout, and the temporary clone in which npm builds a git dependency.
  process.env.CCACHE_DIR ??= join(dirname(toolchain), 'ccache');
  Object.assign(process.env, { CCACHE_BASEDIR: resolve(root), CCACHE_NOHASHDIR: '1' });
  if (target === 'wasm') process.env.EM_BINARYEN_ROOT = environment('binaryen');

  const folder = join(root, 'build', target);
  const stamp = join(folder, 'configured-for');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === root + toolchain) return folder;
  rmSync(folder, { recursive: true, force: true });
  const options = ['-S', root, '-B', folder, '-G', 'Ninja', '--log-level=WARNING', '-DGRADLET_TESTS=ON'];
  options.push(`-DCMAKE_PREFIX_PATH=${toolchain}`, '-DCMAKE_CXX_COMPILER_LAUNCHER=ccache');
  options.push('-DCMAKE_COMPILE_WARNING_AS_ERROR=ON');
  if (target === 'wasm') run('emcmake', ['cmake', ...options]);
  else run('cmake', [...options, '-DCMAKE_CXX_COMPILER=clang++']);
  writeFileSync(stamp, root + toolchain);
  return folder;
}

/** Returns the build folder. */
export function buildTargets(platform: 'native' | 'wasm', targets: readonly string[]): string {
  const folder = configure(platform);
  run('ninja', ['-C', folder, ...targets]);
  return folder;
}

/** A custom section, which lets the loader tell its own engine from any other .wasm file. */
function markSection(mark: string): Buffer {
  return Buffer.concat([Buffer.of(0, mark.length + 1, mark.length), Buffer.from(mark)]);
}

/** Removes from a threaded engine's JavaScript the two things that Vite and webpack refuse. */
function forBundlers(script: string, variant: Variant): string {
  const edits: [RegExp, string][] = [
    // Vite builds workers as plain scripts, which cannot have a top-level await.
    [
      /^if \(isNode\) isPthread = \(await import\('worker_threads'\)\).*$/m,
      "if (isNode) import('worker_threads').then(({ workerData }) => workerData === 'em-pthread' && Module());",
    ],
    // webpack names a worker's chunk after the worker, and two chunks cannot share a name.
    [/name:"em-pthread"/g, `name:"em-pthread-${variant}"`],
  ];
  return edits.reduce((edited, [pattern, replacement]) => {
    if (edited.search(pattern) < 0) throw new DevError(`Emscripten's output no longer has ${pattern}.`);
    return edited.replace(pattern, replacement);
  }, script);
}

async function bundle(version: string): Promise<void> {
  const { build } = await import('esbuild');
  const common = {
    entryPoints: [join(root, 'js/src/index.ts')],
    bundle: true,
    target: 'es2022',
    define: { GRADLET_VERSION: JSON.stringify(version) },
    external: ['./gradlet-*.mjs'],
    logLevel: 'warning' as const,
  };
  await build({ ...common, format: 'esm', packages: 'external', outfile: join(dist, 'gradlet.mjs') });
  await build({ ...common, format: 'cjs', packages: 'external', outfile: join(dist, 'gradlet.cjs') });
  await build({ ...common, format: 'esm', minify: true, outfile: join(dist, 'gradlet.min.mjs') });
  await build({
    ...common,
    format: 'iife',
    globalName: 'gradlet',
    minify: true,
    // Pages written for onnxruntime-web's script tag look for `ort`.
    footer: { js: 'globalThis.ort??=gradlet;' },
    outfile: join(dist, 'gradlet.min.js'),
  });
}

/** Enough of dist/ to run on the given engines. */
export async function buildRuntime(variants: readonly Variant[]): Promise<void> {
  installPackages();
  const engines = join(buildTargets('wasm', variants), 'engines');
  const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as { version: string };
  mkdirSync(dist, { recursive: true });
  for (const variant of variants) {
    const name = `gradlet-${variant}`;
    const script = readFileSync(join(engines, `${name}.mjs`), 'utf8');
    writeFileSync(join(dist, `${name}.mjs`), variant.endsWith('-threads') ? forBundlers(script, variant) : script);
    const binary = readFileSync(join(engines, `${name}.wasm`));
    writeFileSync(join(dist, `${name}.wasm`), Buffer.concat([binary, markSection(engineMark(version, variant))]));
  }
  await bundle(version);
}

export async function buildPackage(): Promise<void> {
  rmSync(dist, { recursive: true, force: true });
  await buildRuntime(VARIANTS);
  run(join(root, 'node_modules/.bin/tsc'), ['-p', 'js']);
  // TypeScript tells a CommonJS declaration from an ES one by the nearest package.json.
  cpSync(join(dist, 'types'), join(dist, 'types-cjs'), { recursive: true });
  writeFileSync(join(dist, 'types-cjs/package.json'), '{ "type": "commonjs" }\n');
}
