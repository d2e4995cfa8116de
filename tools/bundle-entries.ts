// Bundles the entries beside the main one, which add nothing to it.
import { join } from 'node:path';
import type { BuildOptions, Plugin } from 'esbuild';
import { root } from './process.ts';

/** The two entries must share `env`, and their classes, so that `instanceof GradletError` holds for the errors of both. */
export function importMainEntry(path: string): Plugin {
  return {
    name: 'import-main-entry',
    setup: ({ onResolve }) =>
      onResolve({ filter: /^((\.\.\/)+index|\.\/gradlet-error|\.\/env-object)\.js$/ }, ({ importer }) =>
        importer.startsWith(join(root, 'js/src')) ? { path, external: true } : undefined,
      ),
  };
}

const PROTOBUF = '@bufbuild/protobuf (Buf Technologies and Google; Apache-2.0 and BSD-3-Clause)';

interface Entry {
  /** The libraries that its minified builds include. */
  credits: string;
  /** An entry that has one stands alone, and also gets a build for a script tag. The others import the main entry. */
  globalName?: string;
}

const ENTRIES: Record<string, Entry> = {
  federated: { credits: `${PROTOBUF} and idb-keyval (Jake Archibald; Apache-2.0)` },
  nn: { credits: PROTOBUF, globalName: 'gradletNn' },
  tasks: {
    credits:
      `${PROTOBUF}, @huggingface/tokenizers (Hugging Face; Apache-2.0), and under the MIT licence @huggingface/jinja ` +
      '(Hugging Face), Papa Parse (Matthew Holt), hyparquet (Hyperparam), and fflate and fzstd (Arjun Barrett)',
  },
};

export async function bundleEntries(dist: string): Promise<void> {
  const { build } = await import('esbuild');
  for (const [name, { credits, globalName }] of Object.entries(ENTRIES)) {
    const minified = { minify: true, banner: { js: `/*! Includes parts of ${credits}. */` } };
    const formats: Record<string, BuildOptions> = {
      mjs: { packages: 'external' },
      cjs: { packages: 'external', format: 'cjs' },
      'min.mjs': minified,
      ...(globalName && { 'min.js': { ...minified, format: 'iife', globalName } }),
    };
    for (const [ending, options] of Object.entries(formats)) {
      await build({
        entryPoints: [join(root, 'js/src', name, 'index.ts')],
        outfile: join(dist, `gradlet-${name}.${ending}`),
        bundle: true,
        format: 'esm',
        target: 'es2022',
        plugins: globalName ? [] : [importMainEntry(`./gradlet.${ending}`)],
        logLevel: 'warning',
        ...options,
      });
    }
  }
}
