// The arrays of an .npz file as columns, and which input each is likely meant for.
import { readHeader, readValues } from '../../../js/src/data/npy.ts';
import { unpackNpz } from '../../../js/src/data/npz.ts';
import type { NamedFile } from '../files.ts';
import { explain } from '../words.ts';
import { type Column, classColumn } from './column.ts';

export interface Arrays {
  columns: Map<string, Column>;
  /** A sentence for each array that was left out. */
  problems: string[];
}

export async function readNpz({ path, blob }: NamedFile): Promise<Arrays> {
  let entries: Map<string, Uint8Array>;
  try {
    entries = unpackNpz(new Uint8Array(await blob.arrayBuffer()));
  } catch (cause) {
    throw new Error(`${path} is not a whole .npz file, as numpy.savez writes (${explain(cause)}).`, { cause });
  }
  const arrays: Arrays = { columns: new Map(), problems: [] };
  for (const [name, file] of entries) {
    try {
      const header = readHeader(file);
      const [values, { dims }] = [readValues(header), header];
      // Strings become classes.
      const column = Array.isArray(values) ? classColumn(values, dims) : { values, dims };
      if (!column.dims[0]) throw new Error('it has no rows');
      arrays.columns.set(name, column);
    } catch (error) {
      arrays.problems.push(`Left out ${name}: ${explain(error)}.`);
    }
  }
  if (arrays.columns.size === 0) throw new Error([`${path} has no arrays to train on.`, ...arrays.problems].join('\n'));
  return arrays;
}

/** The array that stands to `name` as x_test does to x_train. */
export function heldOutPartner({ columns }: Arrays, name: string): Column | undefined {
  if (!/train/i.test(name)) return undefined;
  const wanted = ['val', 'valid', 'validation', 'test'].map((word) => name.toLowerCase().replace('train', word));
  return wanted.map((lower) => [...columns].find(([other]) => other.toLowerCase() === lower)?.[1]).find(Boolean);
}

/** For each input, the array of its name. The others get the remaining arrays, those named like labels last. */
export function guessArrays({ columns }: Arrays, inputNames: readonly string[]): string[] {
  const isLabel = (name: string): number => Number(/^y(_|$)|_y$|label|target|class/i.test(name));
  const rest = [...columns.keys()]
    .filter((name) => !inputNames.includes(name) && !/(^|_)(test|val|valid|validation)(_|$)/i.test(name))
    .sort((a, b) => isLabel(a) - isLabel(b));
  return inputNames.map((name, index) => {
    if (columns.has(name)) return name;
    const guess = isLabel(name) ? rest.findLast(isLabel) : undefined;
    // A language model's labels are its own first input.
    return guess ?? rest.shift() ?? (columns.has(inputNames[0] ?? '') && index > 0 ? (inputNames[0] as string) : '');
  });
}
