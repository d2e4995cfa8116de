// Installs what a command needs, the first time that it is needed.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { outputOf, root, run, succeeds, Unavailable } from './process.ts';

/** The folder of one of tools/environments. */
export function environment(name: string): string {
  try {
    return outputOf(join(root, 'tools/environment.sh'), [name]);
  } catch {
    throw new Unavailable(`The ${name} environment could not be installed; try 'tools/environment.sh ${name}'.`);
  }
}

export function python(): string {
  return join(environment('python'), 'bin/python');
}

/** Runs `make` unless it has already succeeded on these same input files. */
export function unlessCurrent(stamp: string, inputs: readonly string[], make: () => void): void {
  const hash = createHash('sha256');
  for (const input of inputs) hash.update(readFileSync(input));
  const digest = hash.digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;
  make();
  writeFileSync(stamp, digest);
}

export function installPackages(folder: string = root): void {
  // Inside `npm install`, which builds the package through its prepare script, npm has just done this.
  if (process.env.npm_lifecycle_event === 'prepare' && existsSync(join(folder, 'node_modules/esbuild'))) return;
  unlessCurrent(join(folder, 'node_modules/.installed'), [join(folder, 'package-lock.json')], () =>
    // The last three undo settings that an outer npm command hands down.
    run('npm', ['ci', '--ignore-scripts', '--include=dev', '--dry-run=false', '--global=false'], { cwd: folder }),
  );
}

export function installPeers(): void {
  installPackages(join(root, 'tools/peers'));
}

function findChromium(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const names = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
  return [
    process.env.GRADLET_CHROMIUM ?? '',
    ...names.flatMap((name) => folders.map((folder) => join(folder, name))),
    '/Applications/Chromium.app/Contents/MacOS/Chromium',
    '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  ].find((path) => existsSync(path));
}

/** Leaves the browser's path in GRADLET_CHROMIUM. */
export function installChromium(): void {
  if (findChromium() === undefined) {
    console.log('Installing Chromium...');
    const script =
      'if command -v apt-get; then apt-get update && apt-get install -y --no-install-recommends chromium; ' +
      'elif command -v dnf; then dnf install -y chromium; fi';
    if (process.getuid?.() === 0) succeeds('sh', ['-c', script], { env: { DEBIAN_FRONTEND: 'noninteractive' } });
    else succeeds('sudo', ['-n', 'sh', '-c', script]);
  }
  const path = findChromium();
  if (path === undefined) {
    throw new Unavailable(
      "Install Chromium (such as 'sudo apt install chromium'), or set GRADLET_CHROMIUM to its path.",
    );
  }
  process.env.GRADLET_CHROMIUM = path;
}
