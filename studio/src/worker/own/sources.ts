// Where a user's own model gets its inputs and its target: from the arrays of an .npz file, or from pictures.
import { chunks } from '../../../../js/src/tasks/training/sampling.ts';
import { Problem } from '../../common/problems.ts';
import { labelOf, pictureOf } from '../../project/project.ts';
import type { Example } from '../../project/schema.ts';
import type { Holdings } from '../coach.ts';
import { type Column, classColumn, type Order, rowOf, sizeOf } from './column.ts';
import { type Arrays, testPartner } from './npz.ts';
import { dimsOf, type PixelLayout, pixelReader } from './pixels.ts';

const DECODED_AT_ONCE = 8;

export interface Columns {
  /** In the order of the model's inputs. */
  inputs: Column[];
  target?: Column;
}

export interface Source extends Columns {
  /** Further rows that came to be tested on. */
  test?: Columns;
  /** By row, where the rows are the project's pictures. */
  examples?: Example[];
  /** Pictures are blank until this has run. */
  decode?(onProgress: (share: number) => void, signal: AbortSignal): Promise<void>;
}

/** Texts are numbered for each array alone, and a test array may lack some or have more. */
function numberedAs(known: Column, column: Column): Column {
  const { label, values, dims, classNames } = column;
  if (!classNames) return column;
  return classColumn(
    label,
    Array.from(values, (value) => classNames[value] as string),
    dims,
    undefined,
    known.classNames,
  );
}

/** `names` has an array for each input, and then that of any target. */
export function arraySource(arrays: Arrays, names: readonly string[], inputCount: number): Source {
  const asColumns = (columns: Column[]): Columns => ({
    inputs: columns.slice(0, inputCount),
    target: columns[inputCount],
  });
  const columns = names.map((name) => arrays.columns.get(name) as Column);
  const partners = names.flatMap((name, at) => {
    const partner = testPartner(arrays, name);
    return partner ? [numberedAs(columns[at] as Column, partner)] : [];
  });
  return { ...asColumns(columns), test: partners.length === names.length ? asColumns(partners) : undefined };
}

export function pictureSource({ examples: all, blobs }: Holdings, layout: PixelLayout | string, order?: Order): Source {
  if (typeof layout === 'string') throw new Problem(layout);
  const examples = all.filter(labelOf);
  const dims = [examples.length, ...dimsOf(layout)];
  const pixels: Column = { label: 'The set of pictures', values: new Uint8Array(sizeOf(dims)), dims };
  return {
    inputs: [pixels],
    target: classColumn('The list of classes', examples.map(labelOf), [examples.length], order),
    examples,
    async decode(onProgress, signal) {
      const read = pixelReader(layout);
      for (const rows of chunks([...examples.keys()], DECODED_AT_ONCE)) {
        signal.throwIfAborted();
        onProgress((rows[0] as number) / examples.length);
        await Promise.all(
          rows.map((row) => read(pictureOf(examples[row] as Example, blobs), rowOf(pixels, row) as Uint8Array)),
        );
      }
    },
  };
}
