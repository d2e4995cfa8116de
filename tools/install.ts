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

export function installDawn(): void {
  installPackages(join(root, 'tools/dawn'));
}

const PROGRAMS = {
  chromium: {
    variable: 'GRADLET_CHROMIUM',
    debianPackage: 'chromium',
    commands: ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'],
    macApps: ['Chromium.app/Contents/MacOS/Chromium', 'Google Chrome.app/Contents/MacOS/Google Chrome'],
  },
  firefox: {
    variable: 'GRADLET_FIREFOX',
    debianPackage: 'firefox-esr',
    commands: ['firefox-esr', 'firefox'],
    macApps: ['Firefox.app/Contents/MacOS/firefox'],
  },
  webkit: {
    variable: 'GRADLET_WEBKIT',
    debianPackage: 'webkit2gtk-driver xvfb xauth',
    commands: ['WebKitWebDriver'],
    macApps: [],
  },
  qemu: { variable: 'GRADLET_QEMU', debianPackage: 'qemu-user', commands: ['qemu-aarch64'], macApps: [] },
};

/** Gives the program's path, and leaves it in its variable. */
export function installProgram(name: keyof typeof PROGRAMS): string {
  const { variable, debianPackage, commands, macApps } = PROGRAMS[name];
  const folders = (process.env.PATH ?? '').split(delimiter);
  const find = (): string | undefined =>
    [
      process.env[variable] ?? '',
      ...commands.flatMap((command) => folders.map((folder) => join(folder, command))),
      ...macApps.map((app) => `/Applications/${app}`),
    ].find((path) => existsSync(path));
  if (find() === undefined) {
    console.log(`Installing ${name}...`);
    const script =
      `if command -v apt-get; then apt-get update && apt-get install -y --no-install-recommends ${debianPackage}; ` +
      `elif command -v dnf; then dnf install -y ${name}; fi`;
    if (process.getuid?.() === 0) succeeds('sh', ['-c', script], { env: { DEBIAN_FRONTEND: 'noninteractive' } });
    else succeeds('sudo', ['-n', 'sh', '-c', script]);
  }
  const path = find();
  if (path === undefined) {
    throw new Unavailable(
      `Install ${name} (such as 'sudo apt install ${debianPackage}'), or set ${variable} to its path.`,
    );
  }
  process.env[variable] = path;
  return path;
}

export const installBrowser: (name: 'chromium' | 'firefox' | 'webkit') => void = installProgram;
