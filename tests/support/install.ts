// Installs the package in a new project outside the checkout, as a user would.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { inRepository, temporaryFolder } from './index.ts';

export const run = (cwd, env, command, ...args) =>
  execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe', timeout: 15 * 60_000, maxBuffer: 2 ** 28 });

/** Returns the tarball as a dependency. */
export function pack(folder = temporaryFolder()) {
  // The suite has just built dist/.
  run(inRepository(''), process.env, 'npm', 'pack', '--ignore-scripts', '--pack-destination', folder);
  return `file:${folder}/${readdirSync(folder)[0]}`;
}

/** The project has the demo's CNN as model.onnx. */
export function install(app, env, dependencies) {
  writeFileSync(`${app}/package.json`, JSON.stringify({ private: true, dependencies }));
  cpSync(inRepository('examples/mnist/cnn.onnx'), `${app}/model.onnx`);
  run(app, env, 'npm', 'install');
  return app;
}

export const installApp = (env, dependencies) => install(temporaryFolder(), env, dependencies);
