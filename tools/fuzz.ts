// Builds the fuzzers and their seeds, and runs them.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { buildRuntime, buildTargets } from './build.ts';
import { python } from './install.ts';
import { DevError, root, run, succeeds } from './process.ts';

/** These need the engine under sanitizers, and the package for their seeds. */
const ENGINE_TARGETS = ['onnx', 'ort', 'checkpoint'];
export const FUZZ_TARGETS = [...ENGINE_TARGETS, 'npz'];
const folder = join(root, 'build/fuzz');

const needsEngine = (targets: readonly string[]): boolean => targets.some((name) => ENGINE_TARGETS.includes(name));

/** The package must have been built, if the targets need it. */
export function prepareFuzzers(targets: readonly string[] = FUZZ_TARGETS): void {
  buildTargets(
    'native',
    targets.map((target) => `fuzz_${target}`),
  );
  rmSync(join(folder, 'seeds'), { recursive: true, force: true });
  run(python(), ['tests/fuzz/npz_seeds.py', join(folder, 'seeds/npz')]);
  if (!needsEngine(targets)) return;
  run(python(), ['tests/oracle/onnx_cases.py', 'build/oracle']);
  run('node', ['tests/fuzz/seeds.ts', join(folder, 'seeds')]);
}

/** With 0 seconds it only tries the seeds. Tells whether it found nothing. */
export function fuzz(target: string, seconds: number): boolean {
  const corpus = join(folder, 'corpus', target);
  mkdirSync(corpus, { recursive: true });
  return succeeds(
    join(root, `build/native/fuzz_${target}`),
    [
      ...(seconds > 0 ? [corpus, `-max_total_time=${seconds}`] : ['-runs=0']),
      join(folder, 'seeds', target),
      ...[
        '-max_len=40000',
        '-print_funcs=0',
        '-timeout=25',
        '-print_final_stats=1',
        `-artifact_prefix=${folder}/${target}-`,
      ],
    ],
    { env: { UBSAN_OPTIONS: 'print_stacktrace=1' } },
  );
}

export async function runFuzz(args: string[]): Promise<void> {
  const options = { minutes: { type: 'string', default: '20' } } as const;
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const seconds = Math.ceil(60 * Number(values.minutes));
  if (positionals.some((name) => !FUZZ_TARGETS.includes(name)) || !(seconds >= 0)) {
    throw new DevError(`usage: ./dev fuzz [${FUZZ_TARGETS.join('] [')}] [--minutes N]`);
  }
  const targets = positionals.length > 0 ? positionals : FUZZ_TARGETS;
  if (needsEngine(targets)) await buildRuntime(['relaxed', 'relaxed-threads']);
  prepareFuzzers(targets);
  const failed = targets.filter((target) => !fuzz(target, seconds));
  if (failed.length > 0)
    throw new DevError(`There are findings for ${failed.join(', ')}; the files are in build/fuzz.`);
}
