// Bundles gradlet/federated, which imports the main entry of its own format and adds nothing to it.
import { join } from 'node:path';
import type { BuildOptions, Plugin } from 'esbuild';
import { root } from './process.ts';

/** The two entries must share their classes, so that `instanceof GradletError` holds for the errors of both. */
function importMainEntry(path: string): Plugin {
  return {
    name: 'import-main-entry',
    setup: ({ onResolve }) =>
      onResolve({ filter: /^(\.\.\/index|\.\/gradlet-error)\.js$/ }, ({ importer }) =>
        importer.startsWith(join(root, 'js/src')) ? { path, external: true } : undefined,
      ),
  };
}

const CREDITS =
  '/*! Includes parts of @bufbuild/protobuf (Buf Technologies and Google; Apache-2.0 and BSD-3-Clause) ' +
  'and idb-keyval (Jake Archibald; Apache-2.0). */';

export async function bundleFederated(dist: string): Promise<void> {
  const { build } = await import('esbuild');
  const formats: Record<string, BuildOptions> = {
    mjs: { packages: 'external' },
    cjs: { packages: 'external', format: 'cjs' },
    'min.mjs': { minify: true, banner: { js: CREDITS } },
  };
  for (const [ending, options] of Object.entries(formats)) {
    await build({
      entryPoints: [join(root, 'js/src/federated/index.ts')],
      outfile: join(dist, `gradlet-federated.${ending}`),
      bundle: true,
      format: 'esm',
      target: 'es2022',
      plugins: [importMainEntry(`./gradlet.${ending}`)],
      logLevel: 'warning',
      ...options,
    });
  }
}
