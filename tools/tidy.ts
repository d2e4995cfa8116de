// Runs clang-tidy, which takes minutes, on the files that have not yet passed as they are.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative } from 'node:path';
import { environment } from './install.ts';
import { outputOf, root, succeeds } from './process.ts';

interface Compilation {
  command: string;
  directory: string;
  file: string;
}

/** Of the command, the settings, and the file with every header of ours that it includes. The toolchain has the rest. */
function digestOf({ command, directory, file }: Compilation): string {
  const listing = `cd "$0" && ${command.replace(/ -o \S+ -c /, ' -MM ')}`;
  const sources = outputOf('sh', ['-c', listing, directory]).split(/(?:\\\n|(?<!\\)\s)+/);
  const schemas = outputOf('git', ['ls-files', '*.fbs', '*.clang-tidy']).split('\n');
  const hash = createHash('sha256').update(relative(root, file) + command.replaceAll(root, ''));
  for (const path of sources.slice(1)) hash.update(readFileSync(path.replaceAll('\\ ', ' ')));
  for (const path of schemas) hash.update(readFileSync(join(root, path)));
  return hash.digest('hex');
}

export function passesClangTidy(buildFolder: string): boolean {
  const tools = environment('tidy');
  const passed = `${tools}.passed`;
  const compilations: Compilation[] = JSON.parse(readFileSync(join(buildFolder, 'compile_commands.json'), 'utf8'));
  const due = compilations
    .filter(({ file }) => !file.startsWith(buildFolder))
    .map((compilation) => ({ file: compilation.file, stamp: join(passed, digestOf(compilation)) }))
    .filter(({ stamp }) => !existsSync(stamp));
  if (due.length === 0) return true;
  mkdirSync(passed, { recursive: true });
  // Each file is stamped as it passes, so that one finding does not cost all the others again.
  const each = 'clang-tidy --quiet -p "$0" "$1" 2>&1 && touch "$2"';
  const all = `printf '%s\\0' "$@" | xargs -0 -n 2 -P ${availableParallelism()} sh -c '${each}' "$0"`;
  const env = { PATH: `${join(tools, 'bin')}:${process.env.PATH}` };
  return succeeds('sh', ['-c', all, buildFolder, ...due.flatMap(({ file, stamp }) => [file, stamp])], { env });
}
