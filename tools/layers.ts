// Checks that each folder of the engine and of the package uses only the folders below it.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** A folder may also use whatever the listed ones may. */
type Layers = Record<string, readonly string[]>;

/** `gradlet` is the public header. */
const ENGINE: Layers = {
  base: [],
  store: ['base'],
  format: ['store'],
  surgery: ['format'],
  ir: ['base'],
  grad: ['ir'],
  train: ['grad'],
  lower: ['format', 'train'],
  plan: ['base'],
  compile: ['ir', 'plan'],
  cpu: ['plan'],
  wgsl: ['plan'],
  gpu: ['wgsl', 'store'],
  runtime: ['lower', 'compile', 'cpu', 'gpu'],
  model: ['surgery', 'runtime'],
  training: ['model'],
  ort: ['training'],
  capi: ['ort', 'gradlet'],
};

/** `index.ts` is the main entry, on which the other entries build. */
const PACKAGE: Layers = {
  types: [],
  base: ['types'],
  data: ['base'],
  storage: ['base'],
  webgpu: ['data'],
  engine: ['storage', 'webgpu'],
  worker: ['engine'],
  fit: ['engine'],
  api: ['worker', 'fit'],
  'index.ts': ['api'],
  nn: ['base'],
  federated: ['index.ts'],
  tasks: ['index.ts', 'nn'],
};

function reaches(layers: Layers, from: string, to: string): boolean {
  return from === to || (layers[from] ?? []).some((below) => reaches(layers, below, to));
}

const layerOf = (file: string): string => file.split('/')[0] ?? '';

function readSources(folder: string, ending: RegExp): Map<string, string> {
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((file) => ending.test(file));
  return new Map(files.map((file) => [file, readFileSync(posix.join(folder, file), 'utf8')]));
}

/** One line for each include under `sourceFolder` that breaks the rule. */
export function findLayerViolations(sourceFolder: string): string[] {
  return [...readSources(sourceFolder, /\.(h|cpp)$/)].flatMap(([file, source]) => {
    if (!Object.hasOwn(ENGINE, layerOf(file))) return [`${file} is in no layer`];
    return [...source.matchAll(/^#\s*include\s*(["<])([^/">]+)\/.*[">]/gm)]
      .filter(([, quote, folder = '']) => quote === '"' || Object.hasOwn(ENGINE, folder))
      .filter(([, , folder = '']) => !reaches(ENGINE, layerOf(file), folder))
      .map(([line]) => `${file} may not ${line.slice(1)}`);
  });
}

function findCycles(imports: ReadonlyMap<string, readonly string[]>): string[] {
  const finished = new Set<string>();
  function visit(file: string, path: readonly string[]): string[] {
    if (path.includes(file)) return [`${[...path.slice(path.indexOf(file)), file].join(' > ')} is an import cycle`];
    if (finished.has(file)) return [];
    const cycles = (imports.get(file) ?? []).flatMap((imported) => visit(imported, [...path, file]));
    finished.add(file);
    return cycles;
  }
  return [...imports.keys()].flatMap((file) => visit(file, []));
}

/** The same for TypeScript, where imports of types count too, and one line for each import cycle. */
export function findImportViolations(sourceFolder: string): string[] {
  const imports = new Map(
    [...readSources(sourceFolder, /\.ts$/)].map(([file, source]) => {
      const paths = [...source.matchAll(/(?:from |import |import\()'(\.[^']*)\.js'/g)];
      return [file, paths.map(([, path]) => posix.join(posix.dirname(file), `${path}.ts`))];
    }),
  );
  const upward = [...imports].flatMap(([file, imported]) =>
    Object.hasOwn(PACKAGE, layerOf(file))
      ? imported
          .filter((other) => !reaches(PACKAGE, layerOf(file), layerOf(other)))
          .map((other) => `${file} may not import ${other}`)
      : [`${file} is in no layer`],
  );
  return [...upward, ...findCycles(imports)];
}
