// Checks that each folder of the engine includes only the folders below it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A folder may also include whatever these may. `gradlet` is the public header. */
const LAYERS: Record<string, readonly string[]> = {
  base: [],
  format: ['base'],
  surgery: ['format'],
  ir: ['base'],
  grad: ['ir'],
  train: ['ir'],
  lower: ['format', 'grad', 'train'],
  plan: ['base'],
  compile: ['ir', 'plan'],
  cpu: ['plan'],
  wgsl: ['plan'],
  gpu: ['wgsl'],
  session: ['surgery', 'lower', 'compile', 'cpu', 'gpu'],
  capi: ['session', 'gradlet'],
};

function reaches(from: string, to: string): boolean {
  return from === to || (LAYERS[from] ?? []).some((below) => reaches(below, to));
}

/** One line for each include under `sourceFolder` that breaks the rule. */
export function findLayerViolations(sourceFolder: string): string[] {
  const files = readdirSync(sourceFolder, { recursive: true, encoding: 'utf8' }).filter((file) =>
    /\.(h|cpp)$/.test(file),
  );
  return files.flatMap((file) => {
    const [layer = ''] = file.split('/');
    if (!Object.hasOwn(LAYERS, layer)) return [`${file} is in no layer`];
    const includes = readFileSync(join(sourceFolder, file), 'utf8').matchAll(
      /^#\s*include\s*(["<])([^/">]+)\/.*[">]/gm,
    );
    return [...includes]
      .filter(([, quote, folder = '']) => (quote === '"' || Object.hasOwn(LAYERS, folder)) && !reaches(layer, folder))
      .map(([line]) => `${file} may not ${line.slice(1)}`);
  });
}
