// Programs for 64-bit Arm, on a Debian or Ubuntu machine of another kind.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { environment, installProgram, unlessCurrent } from './install.ts';
import { root, run, Unavailable } from './process.ts';

/** The folder of an arm64 system with Node and the C++ libraries. */
export function arm64System(): string {
  if (!existsSync('/usr/share/keyrings/debian-archive-keyring.gpg'))
    throw new Unavailable('It needs Debian, or Ubuntu with the package debian-archive-keyring.');
  const [script, folder] = [join(root, 'tools/arm64-system.sh'), join(dirname(environment('toolchain')), 'arm64')];
  unlessCurrent(`${folder}.installed`, [script], () => run(script, [folder]));
  return folder;
}

export function crossCompilingOptions(): string[] {
  const system = arm64System();
  return [
    '-DCMAKE_SYSTEM_NAME=Linux',
    '-DCMAKE_SYSTEM_PROCESSOR=aarch64',
    `-DCMAKE_SYSROOT=${system}`,
    '-DCMAKE_CXX_COMPILER_TARGET=aarch64-linux-gnu',
    `-DCMAKE_CXX_FLAGS=--gcc-install-dir=${system}/usr/lib/gcc/aarch64-linux-gnu/14`,
    '-DCMAKE_LINKER_TYPE=LLD',
    '-DGRADLET_COMMAND=OFF',
    `-DCMAKE_PROJECT_INCLUDE=${join(root, 'cmake/arm64-tests.cmake')}`,
  ];
}

/** The command that runs an arm64 program. qemu's default processor is slow to emulate, as it signs its pointers. */
export function emulated(program: string): [string, ...string[]] {
  return [installProgram('qemu'), '-cpu', 'cortex-a72', '-L', arm64System(), program];
}
