// Builds the engine with CMake, and the npm package around it.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { BUILDS, type Build, engineMark } from '../js/src/base/variants.ts';
import { crossCompilingOptions } from './arm64.ts';
import { bundle } from './bundle.ts';
import { environment, installPackages } from './install.ts';
import { root, run } from './process.ts';

const dist = join(root, 'dist');

/** `gcc12` is the native build as a user of Debian 12 would make it: with no tests and no build type. */
type Platform = 'native' | 'wasm' | 'gcc12' | 'arm64';

/** The program that configures the platform, with the arguments that are its own. */
function cmakeFor(platform: Platform, toolchain: string): [string, ...string[]] {
  const forDevelopers = ['-DGRADLET_TESTS=ON', '-DCMAKE_COMPILE_WARNING_AS_ERROR=ON'];
  if (platform === 'wasm') return ['emcmake', 'cmake', `-DCMAKE_PREFIX_PATH=${toolchain}`, ...forDevelopers];
  const libraries = `-DCMAKE_PREFIX_PATH=${toolchain};${environment('command')}`;
  if (platform === 'native') return ['cmake', libraries, '-DCMAKE_CXX_COMPILER=clang++', ...forDevelopers];
  if (platform === 'arm64')
    return ['cmake', libraries, '-DCMAKE_CXX_COMPILER=clang++', ...forDevelopers, ...crossCompilingOptions()];
  const oldest = join(environment('gcc12'), 'bin');
  return [join(oldest, 'cmake'), libraries, `-DCMAKE_CXX_COMPILER=${join(oldest, 'g++')}`];
}

/** Returns the build folder. */
export function configure(platform: Platform): string {
  const toolchain = environment('toolchain');
  // One compiler cache serves every checkout, and the temporary clone in which npm builds a git dependency.
  process.env.CCACHE_DIR ??= join(dirname(toolchain), 'ccache');
  Object.assign(process.env, { CCACHE_BASEDIR: resolve(root), CCACHE_NOHASHDIR: '1' });
  process.env.NINJA_STATUS ??= process.stdout.isTTY ? '[%f/%t, about %W left] ' : '[%f/%t] ';
  if (platform === 'wasm') process.env.EM_BINARYEN_ROOT = environment('binaryen');

  const folder = join(root, 'build', platform);
  const [cmake, ...options] = cmakeFor(platform, toolchain);
  // The precompiled headers are Clang's.
  const launcher = platform === 'gcc12' ? 'ccache' : join(root, 'tools/compile.sh');
  options.push(
    '-S',
    root,
    '-B',
    folder,
    '-G',
    'Ninja',
    '--log-level=WARNING',
    `-DCMAKE_CXX_COMPILER_LAUNCHER=${launcher}`,
  );
  const stamp = join(folder, 'configured-with');
  const commandLine = [cmake, ...options].join(' ');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === commandLine) return folder;
  rmSync(folder, { recursive: true, force: true });
  run(cmake, options);
  writeFileSync(stamp, commandLine);
  return folder;
}

/** Returns the build folder. */
export function buildTargets(platform: Platform, targets: readonly string[]): string {
  const folder = configure(platform);
  run('ninja', ['-C', folder, ...targets]);
  return folder;
}

/** A custom section, which lets the loader tell its own engine from any other .wasm file. */
function markSection(mark: string): Buffer {
  return Buffer.concat([Buffer.of(0, mark.length + 1, mark.length), Buffer.from(mark)]);
}

/** Enough of dist/ to run on the given engines. */
export async function buildRuntime(variants: readonly Build[]): Promise<void> {
  installPackages();
  const engines = join(buildTargets('wasm', variants), 'engines');
  const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as { version: string };
  mkdirSync(dist, { recursive: true });
  for (const variant of variants) {
    const name = `gradlet-${variant}`;
    const binary = readFileSync(join(engines, `${name}.wasm`));
    writeFileSync(join(dist, `${name}.wasm`), Buffer.concat([binary, markSection(engineMark(version, variant))]));
  }
  await bundle(dist, engines, version);
}

export async function buildPackage(): Promise<void> {
  rmSync(dist, { recursive: true, force: true });
  await buildRuntime(BUILDS);
  run(join(root, 'node_modules/.bin/tsc'), ['-p', 'js']);
  // TypeScript tells a CommonJS declaration from an ES one by the nearest package.json.
  cpSync(join(dist, 'types'), join(dist, 'types-cjs'), { recursive: true });
  writeFileSync(join(dist, 'types-cjs/package.json'), '{ "type": "commonjs" }\n');
}
