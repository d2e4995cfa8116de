// The formatters, linters and type checkers.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildPackage, buildTargets } from './build.ts';
import { environment, installPackages, installPeers } from './install.ts';
import { findImportViolations, findLayerViolations } from './layers.ts';
import { DevError, outputOf, root, run, succeeds } from './process.ts';
import { passesClangTidy } from './tidy.ts';

const operatorPage = join(root, 'docs/operators.md');

const npmTool = (name: string): string => join(root, 'node_modules/.bin', name);
const pythonTool = (name: string): string => join(environment('python'), 'bin', name);
const scriptLinter = (name: string): string => join(environment('script-linters'), 'bin', name);

function cppFiles(): string[] {
  const patterns = ['*.h', '*.hpp', '*.c', '*.cpp'];
  const listed = outputOf('git', ['ls-files', '--cached', '--others', '--exclude-standard', ...patterns]);
  return listed.split('\n').filter((file) => existsSync(join(root, file)));
}

function describeOperators(): string {
  return `${outputOf(join(buildTargets('native', ['list_operators']), 'list_operators'), [])}\n`;
}

function reportsNothing(problems: readonly string[]): boolean {
  for (const problem of problems) console.error(problem);
  return problems.length === 0;
}

export function format(): void {
  installPackages();
  run('clang-format', ['-i', ...cppFiles()]);
  run(npmTool('biome'), ['check', '--write']);
  run(pythonTool('ruff'), ['format']);
  writeFileSync(operatorPage, describeOperators());
}

export async function lint(): Promise<void> {
  // This checks the types of js/src too, and the examples need the declarations that it writes.
  await buildPackage();
  // The benchmark is checked against their types.
  installPeers();
  const native = buildTargets('native', ['generated_headers']);
  const checks: Record<string, () => boolean> = {
    layers: () =>
      reportsNothing([...findLayerViolations(join(root, 'src')), ...findImportViolations(join(root, 'js/src'))]),
    'clang-format': () => succeeds('clang-format', ['--dry-run', '--Werror', ...cppFiles()]),
    biome: () => succeeds(npmTool('biome'), ['ci', '--error-on-warnings']),
    tsc: () => succeeds(npmTool('tsc'), ['-p', '.']),
    'ruff format': () => succeeds(pythonTool('ruff'), ['format', '--check']),
    ruff: () => succeeds(pythonTool('ruff'), ['check']),
    mypy: () => succeeds(pythonTool('mypy'), []),
    actionlint: () => succeeds(scriptLinter('actionlint'), ['-shellcheck', scriptLinter('shellcheck')]),
    shellcheck: () =>
      succeeds(scriptLinter('shellcheck'), outputOf('git', ['ls-files', 'dev', '.ci/run', '*.sh']).split('\n')),
    'operator list': () =>
      reportsNothing(
        readFileSync(operatorPage, 'utf8') === describeOperators()
          ? []
          : ['Run ./dev format to update docs/operators.md.'],
      ),
    'clang-tidy': () => passesClangTidy(native),
  };
  const failed = Object.entries(checks).filter(([name, passes]) => {
    console.log(`=== ${name} ===`);
    return !passes();
  });
  if (failed.length > 0) throw new DevError(`These checks failed: ${failed.map(([name]) => name).join(', ')}.`);
  console.log('All checks passed.');
}
