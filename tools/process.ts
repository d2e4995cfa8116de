// Runs the programs that ./dev is made of.
import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** A failure that its message explains in full, so no stack trace is shown. */
export class DevError extends Error {}

/** Something that a test suite needs and that cannot be installed here. The message says how to get it. */
export class Unavailable extends DevError {}

interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
}

/** Shows the program's output as it comes, and tells whether it succeeded. */
export function succeeds(command: string, args: readonly string[], options: RunOptions = {}): boolean {
  const env = { ...process.env, ...options.env };
  return spawnSync(command, args, { cwd: options.cwd ?? root, env, stdio: 'inherit' }).status === 0;
}

export function run(command: string, args: readonly string[], options: RunOptions = {}): void {
  if (!succeeds(command, args, options)) throw new DevError(`${command} ${args.slice(0, 4).join(' ')} failed.`);
}

export function outputOf(command: string, args: readonly string[]): string {
  return execFileSync(command, args, { cwd: root, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();
}
