// Builds the gradlet command, and what the tests of native programs need.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildTargets, configure } from './build.ts';
import { environment, python } from './install.ts';
import { DevError, root, run, succeeds } from './process.ts';

/** This comes before each run of the command, so it prints nothing when there is nothing to do. */
export function buildCommand(): void {
  const script = `ninja -C "$0" gradlet_command | awk '!/^ninja: (Entering|no work)|Re-checking globbed/ { print; fflush() }'`;
  if (!succeeds('bash', ['-o', 'pipefail', '-c', script, configure('native')]))
    throw new DevError('The gradlet command could not be built.');
}

export function prepareNativeTests(): void {
  buildTargets('native', ['gradlet_command', 'library_tests']);
  const tools = join(environment('gcc12'), 'bin');
  const prefix = join(root, 'build/installed');
  rmSync(prefix, { recursive: true, force: true });
  run(join(tools, 'cmake'), ['--install', buildTargets('gcc12', ['all']), '--prefix', prefix]);
  run(python(), ['tests/native/user_files.py', 'build/native-files']);
  Object.assign(process.env, { GRADLET_GCC12: tools, GRADLET_PYTHON: python() });
}
