// The arrays of an .npz file as columns, and which input each is likely meant for.
import { readHeader, readValues } from '../../../../js/src/data/npy.ts';
import { unpackNpz } from '../../../../js/src/data/npz.ts';
import { baseName, type NamedFile } from '../../common/files.ts';
import { messageOf, Problem } from '../../common/problems.ts';
import { entriesOf } from '../../common/unzip.ts';
import { quoted } from '../../common/words.ts';
import { type Column, classColumn, type Order } from './column.ts';

/** The arrays are held in memory, and a browser gives no larger piece of it. */
const MOST_BYTES = 2e9;

export interface Arrays {
  columns: Map<string, Column>;
  /** A sentence for each array that was left out. */
  problems: string[];
}

async function unpack(file: NamedFile): Promise<Map<string, Uint8Array>> {
  try {
    await entriesOf(file, MOST_BYTES);
    return unpackNpz(new Uint8Array(await file.blob.arrayBuffer()));
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem(
      `${quoted(baseName(file.path))} is not a whole .npz file. Save it again with numpy.savez.`,
      messageOf(error),
    );
  }
}

/** Texts become classes, which are numbered in `order`. */
export async function readNpz(file: NamedFile, order?: Order): Promise<Arrays> {
  const arrays: Arrays = { columns: new Map(), problems: [] };
  for (const [name, bytes] of await unpack(file)) {
    try {
      const header = readHeader(bytes);
      const [values, { dims }, label] = [readValues(header), header, `The array ${quoted(name)}`];
      if (!dims[0] || values.length === 0) throw new Error('it has no rows');
      arrays.columns.set(
        name,
        Array.isArray(values) ? classColumn(label, values, dims, order) : { label, values, dims },
      );
    } catch (error) {
      arrays.problems.push(`Left out ${quoted(name)}: ${messageOf(error)}.`);
    }
  }
  if (arrays.columns.size > 0) return arrays;
  throw new Problem(`${quoted(baseName(file.path))} has no arrays to train on. ${arrays.problems[0] ?? ''}`.trim());
}

/** The array that stands to `name` as x_test does to x_train. */
export function testPartner({ columns }: Arrays, name: string): Column | undefined {
  if (!/train/i.test(name)) return undefined;
  const wanted = ['val', 'valid', 'validation', 'test'].map((word) => name.toLowerCase().replace('train', word));
  return wanted.map((lower) => [...columns].find(([other]) => other.toLowerCase() === lower)?.[1]).find(Boolean);
}

/**
 * An array for each input and then for the target, or '' where none is left. An input takes the array of its name, and
 * the target one that is named like labels. The loss has no say, so a change of it moves nothing.
 */
export function guessArrays({ columns }: Arrays, inputNames: readonly string[], targetName = 'labels'): string[] {
  const isLabel = (name: string): boolean => /^y(_|$)|_y$|label|target|class/i.test(name);
  const rest = [...columns.keys()].filter(
    (name) => !inputNames.includes(name) && !/(^|_)(test|val|valid|validation)(_|$)/i.test(name),
  );
  const named = [targetName, 'target'].find((name) => rest.includes(name)) ?? rest.findLast(isLabel);
  const free = rest.filter((name) => name !== named).sort((a, b) => Number(isLabel(a)) - Number(isLabel(b)));
  const inputs = inputNames.map((name) => (columns.has(name) ? name : (free.shift() ?? '')));
  return [...inputs, named ?? free.shift() ?? ''];
}
