// Builds the engine with CMake, and the npm package around it.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { engineMark, VARIANTS, type Variant } from '../js/src/engine/variants.ts';
import { bundle } from './bundle.ts';
import { adaptGlue } from './glue.ts';
import { environment, installPackages } from './install.ts';
import { root, run } from './process.ts';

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

/** Enough of dist/ to run on the given engines. */
export async function buildRuntime(variants: readonly Variant[]): Promise<void> {
  installPackages();
  const engines = join(buildTargets('wasm', variants), 'engines');
  const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as { version: string };
  mkdirSync(dist, { recursive: true });
  for (const variant of variants) {
    const name = `gradlet-${variant}`;
    const script = readFileSync(join(engines, `${name}.mjs`), 'utf8');
    writeFileSync(join(dist, `${name}.mjs`), adaptGlue(script, variant));
    const binary = readFileSync(join(engines, `${name}.wasm`));
    writeFileSync(join(dist, `${name}.wasm`), Buffer.concat([binary, markSection(engineMark(version, variant))]));
  }
  await bundle(dist, version);
}

export async function buildPackage(): Promise<void> {
  rmSync(dist, { recursive: true, force: true });
  await buildRuntime(VARIANTS);
  run(join(root, 'node_modules/.bin/tsc'), ['-p', 'js']);
  // TypeScript tells a CommonJS declaration from an ES one by the nearest package.json.
  cpSync(join(dist, 'types'), join(dist, 'types-cjs'), { recursive: true });
  writeFileSync(join(dist, 'types-cjs/package.json'), '{ "type": "commonjs" }\n');
}
