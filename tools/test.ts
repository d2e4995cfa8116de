// Runs the test suites and adds up their results.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { installPeers, installProgram } from './install.ts';
import { DevError, root, Unavailable } from './process.ts';
import { buildPackageOnce, PACKAGE_IS_BUILT, suites, type Tally } from './suites.ts';

/** Most suites keep one core busy. */
const MOST_AT_ONCE = Math.min(availableParallelism(), 4);

async function runHere(name: string): Promise<Tally> {
  console.log(`\n=== ${name} ===`);
  try {
    return (await suites[name]?.run()) ?? { passed: 0, failed: 1 };
  } catch (error) {
    if (!(error instanceof DevError)) throw error;
    const isSkipped = error instanceof Unavailable && process.env.CI !== 'true';
    console.log(`${isSkipped ? 'Skipped' : 'Could not run'} the ${name} suite. ${error.message}`);
    return { passed: 0, failed: isSkipped ? 0 : 1 };
  }
}

/** Its output comes in one piece, at its end. */
async function runApart(name: string): Promise<Tally> {
  const start = performance.now();
  const env = { ...process.env, [PACKAGE_IS_BUILT]: 'true' };
  const child = spawn('sh', ['-c', 'exec node tools/dev.ts test "$0" 2>&1', name], { cwd: root, env });
  const [chunks, [status]] = await Promise.all([child.stdout.toArray(), once(child, 'close')]);
  const output = Buffer.concat(chunks).toString();
  const [total, passed = 0, failed = 0] = /^(\d+) passed, (\d+) failed\n$(?![\s\S])/m.exec(output) ?? [];
  console.log(`${output.replace(total ?? '', '')}It took ${Math.round((performance.now() - start) / 1000)} s.`);
  return { passed: Number(passed), failed: Math.max(Number(failed), status === 0 && total ? 0 : 1) };
}

/** Two suites could not install one thing at once. */
async function prepareShared(): Promise<void> {
  await buildPackageOnce();
  const onLinux = process.platform === 'linux' ? (['webkit', 'qemu'] as const) : [];
  const programs = ['chromium', 'firefox', ...onLinux] as const;
  for (const install of [installPeers, ...programs.map((name) => () => installProgram(name))]) {
    try {
      install();
    } catch (error) {
      // The suites that need it will say so.
      if (!(error instanceof DevError)) throw error;
    }
  }
}

async function runSideBySide(names: readonly string[]): Promise<Map<string, Tally>> {
  await prepareShared();
  const results = new Map<string, Tally>(names.map((name) => [name, { passed: 0, failed: 1 }]));
  const waiting = new Set(names);
  const running = new Map<string, Promise<unknown>>();
  const claimsOf = (name: string): string[] => suites[name]?.claims ?? [];
  while (waiting.size + running.size > 0) {
    const taken = [...running.keys()].flatMap(claimsOf);
    const next = [...waiting].find((name) => !claimsOf(name).some((folder) => taken.includes(folder)));
    if (next === undefined || running.size === MOST_AT_ONCE) {
      await Promise.race(running.values());
      continue;
    }
    waiting.delete(next);
    running.set(
      next,
      runApart(next)
        .then((tally) => results.set(next, tally))
        .finally(() => running.delete(next)),
    );
  }
  return results;
}

export async function runTests(asked: readonly string[]): Promise<void> {
  if (asked.some((name) => !Object.hasOwn(suites, name))) {
    const list = Object.entries(suites).map(([name, { about }]) => `  ${name.padEnd(13)}${about}`);
    if (!asked.includes('--list'))
      throw new DevError(`There is no such suite. These are the suites:\n${list.join('\n')}`);
    console.log(list.join('\n'));
    return;
  }
  const usual = Object.keys(suites).filter(
    (name) => !suites[name]?.isOptional && (process.platform === 'linux' || !suites[name]?.needsLinux),
  );
  const [only, ...others] = [...new Set(asked.length > 0 ? asked : usual)] as [string, ...string[]];
  const results = others.length > 0 ? await runSideBySide([only, ...others]) : new Map([[only, await runHere(only)]]);

  console.log();
  const total = { passed: 0, failed: 0 };
  for (const [name, { passed, failed }] of results) {
    if (results.size > 1)
      console.log(`${name.padEnd(13)}${passed + failed === 0 ? 'skipped' : `${passed} of ${passed + failed}`}`);
    total.passed += passed;
    total.failed += failed;
  }
  console.log(`${total.passed} passed, ${total.failed} failed`);
  if (total.failed > 0) process.exitCode = 1;
}
