// Bundles the package's JavaScript, in each of its formats.
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { BuildOptions, Plugin } from 'esbuild';
import { bundleEntries } from './bundle-entries.ts';
import { factoryOnly } from './glue.ts';
import { root } from './process.ts';

const source = (path: string): string => join(root, 'js/src', path);

/** The demo builds only the engine that it runs on. */
const UNBUILT = "export default async () => { throw new Error('this build is missing; run ./dev build'); };";

function inlineEngines(dist: string): Plugin {
  return {
    name: 'inline-engines',
    setup(build) {
      build.onResolve({ filter: /\/gradlet-.*\.mjs$/ }, ({ path }) => ({ path: basename(path), namespace: 'engine' }));
      build.onLoad({ filter: /./, namespace: 'engine' }, ({ path }) => ({
        contents: existsSync(join(dist, path)) ? factoryOnly(readFileSync(join(dist, path), 'utf8')) : UNBUILT,
      }));
    },
  };
}

/** `dist` already holds the engines. */
export async function bundle(dist: string, version: string): Promise<void> {
  const { build } = await import('esbuild');
  const files: Record<string, BuildOptions> = {
    'gradlet.mjs': { packages: 'external' },
    'gradlet.cjs': { packages: 'external', format: 'cjs', inject: [source('base/script-url-commonjs.ts')] },
    'gradlet.min.mjs': { minify: true },
    'gradlet.min.js': {
      minify: true,
      format: 'iife',
      globalName: 'gradlet',
      inject: [source('base/script-url-classic.ts')],
      // Pages written for onnxruntime-web's script tag look for `ort`.
      footer: { js: 'globalThis.ort??=gradlet;' },
    },
    // A page's import map does not reach its workers, so this has no imports either.
    'gradlet-worker.mjs': { entryPoints: [source('worker/worker.ts')], minifyIdentifiers: true },
    'gradlet-executor.mjs': { entryPoints: [source('webgpu/index.ts')], minify: true },
  };
  for (const [name, options] of Object.entries(files)) {
    await build({
      entryPoints: [source('index.ts')],
      outfile: join(dist, name),
      bundle: true,
      format: 'esm',
      target: 'es2022',
      define: { GRADLET_VERSION: JSON.stringify(version) },
      plugins: [inlineEngines(dist)],
      logLevel: 'warning',
      ...options,
    });
  }
  await bundleEntries(dist);
}
