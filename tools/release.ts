// Makes the files of a release, none of which needs the toolchain to use.
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildPackage, buildTargets } from './build.ts';
import { environment } from './install.ts';
import { DevError, root, run } from './process.ts';
import { buildStudio } from './studio.ts';

const folder = join(root, 'build/release');
const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as { version: string };

function archive(name: string, fill: (contents: string) => void): void {
  fill(join(folder, name));
  run('tar', ['-czf', `${name}.tar.gz`, name], { cwd: folder });
  rmSync(join(folder, name), { recursive: true });
}

function installNative(prefix: string): void {
  const built = buildTargets('native', ['gradlet_static', 'gradlet_shared', 'gradlet_command']);
  run('cmake', ['--install', built, '--prefix', prefix, '--strip']);
  const environments = [environment('toolchain'), environment('command')].join(';');
  run('cmake', [`-DPREFIX=${prefix}`, `-DENVIRONMENTS=${environments}`, '-P', 'cmake/bundle-libraries.cmake']);
}

const PARTS: Record<string, () => void | Promise<void>> = {
  async web() {
    await buildPackage();
    run('npm', ['pack', '--ignore-scripts', '--pack-destination', folder]);
    const site = await buildStudio();
    archive(`gradlet-studio-${version}`, (contents) => cpSync(site, contents, { recursive: true }));
  },
  native: () => archive(`gradlet-${version}-${process.platform}-${process.arch}`, installNative),
};

export async function makeRelease(asked: readonly string[]): Promise<void> {
  const unknown = asked.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown) throw new DevError(`A release has no part '${unknown}'. Its parts are web and native.`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const name of asked.length > 0 ? asked : Object.keys(PARTS)) await PARTS[name]?.();
  console.log(`build/release has ${readdirSync(folder).join(', ')}.`);
}
