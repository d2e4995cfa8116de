// Bundles the package's JavaScript, in each of its formats.
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { BuildOptions, Plugin } from 'esbuild';
import { VARIANTS } from '../js/src/base/variants.ts';
import { bundleEntries } from './bundle-entries.ts';
import { root } from './process.ts';

const source = (path: string): string => join(root, 'js/src', path);

/** The demo builds only the engine that it runs on. */
const UNBUILT = "throw new Error('this build is missing; run ./dev build');";

/** Makes each of Emscripten's scripts a function of its `Module`. Its own wrapper would add code for other hosts. */
function inlineEngines(engines: string): Plugin {
  return {
    name: 'inline-engines',
    setup(build) {
      build.onResolve({ filter: /\/gradlet-.*\.mjs$/ }, ({ path }) => ({
        path: `${basename(path, '.mjs')}.js`,
        namespace: 'engine',
      }));
      build.onLoad({ filter: /./, namespace: 'engine' }, ({ path }) => {
        const script = existsSync(join(engines, path)) ? readFileSync(join(engines, path), 'utf8') : UNBUILT;
        return { contents: `export default function (Module) {${script}\n}` };
      });
    },
  };
}

/** Minifying white space would drop the comments that tell bundlers to leave an import alone. */
const FOR_BUNDLERS: BuildOptions = { minifyIdentifiers: true, minifySyntax: true };

function threadScript(name: string): BuildOptions {
  const contents = `import glue from './${name}'; import { runThread } from './thread.ts'; runThread(glue);`;
  return { entryPoints: [], stdin: { contents, resolveDir: source('engine') }, ...FOR_BUNDLERS };
}

/** `engines` is the folder of Emscripten's output. */
export async function bundle(dist: string, engines: string, version: string): Promise<void> {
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
    'gradlet-plain.mjs': { entryPoints: [source('engine/foreign.ts')], ...FOR_BUNDLERS },
  };
  for (const variant of VARIANTS.filter((name) => name.endsWith('-threads')))
    files[`gradlet-${variant}.mjs`] = threadScript(`gradlet-${variant}.mjs`);
  for (const [name, options] of Object.entries(files)) {
    await build({
      entryPoints: [source('index.ts')],
      outfile: join(dist, name),
      bundle: true,
      format: 'esm',
      target: 'es2022',
      define: { GRADLET_VERSION: JSON.stringify(version) },
      plugins: [inlineEngines(engines)],
      logLevel: 'warning',
      ...options,
    });
  }
  await bundleEntries(dist);
}
