// All that a program must know beside the trained model: its inputs, their scaling, and what its output means.
import type { TrainingSession, ValueDescription } from 'gradlet';
import type { Pad, TryOut } from '../../project/schema.ts';
import { meanOf } from '../scoring.ts';
import { type Column, rowOf } from './column.ts';
import type { Dataset } from './dataset.ts';
import { arrangementFor, isScalable } from './feeder.ts';
import { type Meaning, meaningOfScores, predictRows } from './outputs.ts';
import { layoutOf, NORMALISATIONS, type Normalisation, type PixelLayout } from './pixels.ts';
import type { Setup } from './setup.ts';

export const ABOUT_FILE = 'about.json';

const [LEAST_PICTURE_SIDE, LARGEST_PAD] = [8, 64];
const PROBED_ROWS = 8;

export interface About {
  inputs: {
    name: string;
    type: string;
    /** With the smallest batch that the model takes. */
    shape: number[];
    /** A stored value becomes (value - mean) / deviation, by colour. */
    scaling?: { name: Normalisation; mean: number[]; deviation: number[] };
    picture?: PixelLayout;
    /** The texts that its numbers stand for. */
    codes?: string[];
  }[];
  output: { name: string; meaning: Meaning; classes?: string[]; newHeadSize: number };
}

/** Bytes, or numbers from 0 to 1, in the shape of a picture. */
export function pictureLayoutOf({ values, dims }: Column): PixelLayout | undefined {
  const layout = layoutOf(dims.slice(1));
  if (!layout || Math.min(layout.width, layout.height) < LEAST_PICTURE_SIDE) return undefined;
  if (values instanceof Uint8Array) return layout;
  const isShaped = dims.length === 4 || (dims.length === 3 && layout.width === layout.height);
  return isShaped && values.every((value) => value >= 0 && value <= 1) ? layout : undefined;
}

function describeInput(
  { choices, source }: Setup,
  input: ValueDescription,
  column: Column,
  batchSize: number,
): About['inputs'][0] {
  const dims = arrangementFor(column, input)?.dims ?? [];
  const isPicture = Boolean(source.examples ?? pictureLayoutOf(column));
  // Pixels that were stored from 0 to 1 have been scaled already.
  const name = isScalable(column, input)
    ? choices.normalisation
    : isPicture && input.type.includes('float')
      ? 'unit'
      : undefined;
  return {
    name: input.name,
    type: input.type,
    shape: [batchSize, ...dims],
    scaling: name && { name, ...NORMALISATIONS[name] },
    picture: isPicture ? layoutOf(dims) : undefined,
    codes: column.classNames,
  };
}

export async function describeModel(
  setup: Setup,
  { training, batchSize, isFixed }: Dataset,
  session: TrainingSession,
): Promise<About> {
  const { inputs, classNames, outputCount } = setup;
  const rows = training.rows.slice(0, isFixed ? batchSize : PROBED_ROWS);
  const feeds = training.batch(rows);
  const labels = rows.map((row) => training.target?.values[row] as number);
  return {
    inputs: inputs.map((input, at) =>
      describeInput(setup, input, training.inputs[at] as Column, isFixed ? batchSize : 1),
    ),
    output: {
      name: (await predictRows(session, feeds)).name,
      meaning: classNames ? await meaningOfScores(session, feeds, labels) : 'values',
      classes: classNames,
      newHeadSize: outputCount,
    },
  };
}

function padFor(
  { width, height, channels }: PixelLayout,
  column: Column,
  classes: string[] | undefined,
): Pad | undefined {
  if (channels > 1 || width !== height || width > LARGEST_PAD) return undefined;
  const corners = Array.from(
    { length: Math.min(100, column.dims[0] ?? 0) },
    (_, row) => rowOf(column, row)[0] as number,
  );
  const isDark = meanOf(corners) < (column.values instanceof Uint8Array ? 128 : 0.5);
  return { isDark, isDigits: width === 28 && classes?.join('') === '0123456789' };
}

export function tryOutFor({ inputs, output }: About, { training, heldOut }: Dataset): TryOut {
  const picture = inputs.length === 1 && inputs[0]?.picture;
  if (picture) return { type: 'picture', pad: padFor(picture, training.inputs[0] as Column, output.classes) };
  const part = heldOut.rows.length > 0 ? heldOut : training;
  const fields = inputs.map(({ name, codes, shape }, at) => {
    const values = Array.from(rowOf(part.inputs[at] as Column, part.rows[0] ?? 0));
    if (codes && shape.length <= 2 && values.length === 1)
      return { name, type: 'category' as const, choices: codes, sample: codes[values[0] as number] ?? '' };
    return {
      name,
      type: 'numbers' as const,
      sample: values.map((value) => (Number.isInteger(value) ? value : Number(value.toPrecision(6)))).join(', '),
    };
  });
  return { type: 'fields', fields };
}
