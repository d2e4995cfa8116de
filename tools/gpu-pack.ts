// Packs the WebGPU benchmark and tests for a Linux machine that has a GPU, and no network or browser.
import { cpSync, mkdirSync, readdirSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { GPU_FOLDER } from '../bench/workloads.ts';
import { environment } from './install.ts';
import { DevError, outputOf, root, run } from './process.ts';

const NAME = 'gradlet-gpu';
const MOST_BYTES = 60e6;
/** A machine that only computes often has the GPU's driver without the loaders in front of it. */
const LOADERS = ['libvulkan1', 'libegl1', 'libglvnd0'];

const LAUNCHER = `#!/bin/sh
# Usage: run bench [WORKLOAD...] [--profile] [--python=PATH], or run test [-t PATTERN]
cd "$(dirname "$0")" || exit
export LD_LIBRARY_PATH="\${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/loaders" GRADLET_DAWN=true
command=\${1:-}
[ $# -gt 0 ] && shift
case $command in
  bench) exec bin/node bench/gpu/run.ts --dawn "$@" ;;
  test) exec bin/node node_modules/vitest/vitest.mjs run tests/webgpu/ "$@" ;;
  *) sed -n '2s/# //p' run >&2 && exit 2 ;;
esac
`;

/** The toolchain's Node looks for its libraries in ../lib. */
function copyNode(folder: string): void {
  const toolchain = environment('toolchain');
  const node = join(toolchain, 'bin/node');
  const libraries = [...outputOf('ldd', [node]).matchAll(/=> (\S+)/g)].map(([, path = '']) => path);
  cpSync(node, join(folder, 'bin/node'));
  for (const path of libraries.filter((library) => library.startsWith(toolchain)))
    cpSync(realpathSync(path), join(folder, 'lib', basename(path)));
  run('strip', readdirSync(join(folder, 'lib')), { cwd: join(folder, 'lib') });
}

function copyLoaders(folder: string): void {
  const unpacked = join(folder, 'debs');
  mkdirSync(unpacked);
  run('apt-get', ['download', ...LOADERS], { cwd: unpacked });
  for (const file of readdirSync(unpacked)) run('dpkg-deb', ['--extract', file, '.'], { cwd: unpacked });
  const [triplet = ''] = readdirSync(join(unpacked, 'usr/lib'));
  cpSync(join(unpacked, 'usr/lib', triplet), join(folder, 'loaders'), { recursive: true, verbatimSymlinks: true });
  rmSync(unpacked, { recursive: true });
}

function packagesInUse(): string[] {
  const found: { location: string }[] = JSON.parse(
    outputOf('npm', ['query', '#vitest, #vitest *, #playwright-core, .prod']),
  );
  return found.map(({ location }) => location).filter((location) => /node_modules/.test(location));
}

function isWanted(path: string): boolean {
  const name = relative(root, path);
  const isForOthers = /webgpu\/dist\/./.test(name) && !name.includes(`${process.platform}-${process.arch}`);
  const isRemade = name.startsWith('build/') && /\.(bin|inputs|labels)$/.test(name);
  return !isForOthers && !isRemade && !/\.(map|d\.[cm]?ts)$|__pycache__|^tools\/peers|-musl\b/.test(name);
}

export function packForGpu(): void {
  if (process.platform !== 'linux') throw new DevError("The pack holds this machine's Node, so make it on Linux.");
  const folder = join(root, 'build', NAME);
  rmSync(folder, { recursive: true, force: true });
  const sources = ['package.json', 'vitest.config.ts', 'dist', 'bench', 'tools', 'tests/webgpu', 'tests/support'];
  const made = ['tests/fixtures', 'build/bench/page.js', 'build/bench/engines', GPU_FOLDER];
  for (const path of [...sources, ...made, ...packagesInUse()])
    cpSync(join(root, path), join(folder, path), { recursive: true, filter: isWanted });
  copyNode(folder);
  copyLoaders(folder);
  writeFileSync(join(folder, 'run'), LAUNCHER, { mode: 0o755 });
  const archive = `${folder}.tar.xz`;
  run('tar', ['-cJf', archive, '-C', dirname(folder), NAME], { env: { XZ_OPT: '-6 -T0' } });
  rmSync(folder, { recursive: true });
  const { size } = statSync(archive);
  if (size > MOST_BYTES) throw new DevError(`The pack takes ${size} bytes, which is over ${MOST_BYTES}.`);
  console.log(`Wrote ${relative(root, archive)}, of ${(size / 1e6).toFixed(1)} MB. Unpack it, and call ${NAME}/run.`);
}
