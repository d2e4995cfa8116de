// Turns rows of an array into the type and shape that one of the model's inputs takes.
import { Tensor, type ValueDescription } from 'gradlet';
import { Problem } from '../../common/problems.ts';
import { quoted, shapeText } from '../../common/words.ts';
import { type Column, rowSizeOf, sizeOf } from './column.ts';
import { NORMALISATIONS, type Normalisation } from './pixels.ts';

export type Feeder = (rows: ArrayLike<number>) => Tensor;

type Sizes = readonly (number | string)[];

const WHOLE_RANGES: Record<string, [lowest: number, highest: number]> = {
  bool: [0, 1],
  uint8: [0, 255],
  int8: [-128, 127],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  int64: [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER],
};

const isFree = (size: number | string | undefined): boolean => typeof size !== 'number' || size < 0;
const fits = (dims: readonly number[], wanted: Sizes): boolean =>
  dims.length === wanted.length && wanted.every((size, axis) => isFree(size) || size === dims[axis]);

/** Only changes that cannot scramble an example: adding or dropping axes of one, flattening, and moving colours. */
function arrange(
  dims: readonly number[],
  wanted: Sizes,
): { dims: readonly number[]; movesChannels?: true } | undefined {
  if (fits(dims, wanted)) return { dims };
  const long = dims.filter((size) => size !== 1);
  if (
    fits(
      long,
      wanted.filter((size) => size !== 1),
    )
  )
    return { dims: wanted.map((size) => (size === 1 ? 1 : (long.shift() as number))) };
  if (fits([sizeOf(dims)], wanted)) return { dims: [sizeOf(dims)] };
  const [height = 0, width = 0, channels = 0] = dims;
  if (dims.length === 3 && channels === 3 && fits([3, height, width], wanted))
    return { dims: [3, height, width], movesChannels: true };
  // Grey images are often stored flat.
  const sizes = wanted.filter((size) => size !== 1) as number[];
  const unflattens = dims.length === 1 && sizes.length === 2 && sizeOf(sizes) === dims[0];
  return unflattens ? { dims: wanted as number[] } : undefined;
}

function requireFit(column: Column, { name, type }: ValueDescription): void {
  const { label, values } = column;
  const range = WHOLE_RANGES[type];
  if (!range && !/^b?float/.test(type))
    throw new Problem(`The studio cannot feed ${quoted(name)}, whose type is ${type}.`);
  if (values instanceof Uint8Array && (range?.[1] ?? 255) >= 255) return;
  const wrong = values.findIndex((value) =>
    range ? !Number.isInteger(value) || value < range[0] || value > range[1] : !Number.isFinite(value),
  );
  if (wrong < 0) return;
  const found = `${label} holds ${values[wrong]} in row ${Math.floor(wrong / rowSizeOf(column))}`;
  throw new Problem(`${found}, but ${quoted(name)} takes ${range ? `whole numbers (${type})` : 'finite numbers'}.`);
}

/** Bytes that feed a float input may be pixels. */
export const isScalable = (column: Column, { type }: ValueDescription): boolean =>
  column.values instanceof Uint8Array && rowSizeOf(column) > 1 && type.includes('float');

/** How a row of `column` is laid out for `input`, if it can be. */
export const arrangementFor = ({ dims }: Column, input: ValueDescription): ReturnType<typeof arrange> =>
  input.dims ? arrange(dims.slice(1), input.dims.slice(1)) : { dims: dims.slice(1) };

/** Without a `normalisation`, values pass as they are. */
export function feederFor(column: Column, input: ValueDescription, normalisation: Normalisation = 'raw'): Feeder {
  const arranged = arrangementFor(column, input);
  if (!arranged)
    throw new Problem(
      `${column.label} has the shape ${shapeText(column.dims)}, but ${quoted(input.name)} takes ${shapeText(input.dims)}.`,
    );
  requireFit(column, input);
  const { dims, movesChannels } = arranged;
  const size = sizeOf(dims);
  const isPlanar = dims.length === 3 && dims[0] === 3;
  const colourAt = (index: number): number =>
    isPlanar ? Math.floor((3 * index) / size) : dims.at(-1) === 3 ? index % 3 : 0;
  const { mean, deviation } = NORMALISATIONS[normalisation];
  const table = (entry: (index: number) => number | undefined): Float64Array =>
    Float64Array.from({ length: size }, (_, index) => entry(index) ?? 0);
  const sources = Uint32Array.from(
    table((index) => (movesChannels ? 3 * (index % (size / 3)) + colourAt(index) : index)),
  );
  const [means, deviations] = [table((index) => mean[colourAt(index)]), table((index) => deviation[colourAt(index)])];
  const isWhole = input.type in WHOLE_RANGES;

  return (rows) => {
    const values = new (isWhole || input.type === 'float64' ? Float64Array : Float32Array)(rows.length * size);
    for (let row = 0; row < rows.length; row++) {
      const start = (rows[row] as number) * size;
      for (let index = 0; index < size; index++) {
        const value = column.values[start + (sources[index] as number)] as number;
        values[row * size + index] = (value - (means[index] as number)) / (deviations[index] as number);
      }
    }
    const shape = [rows.length, ...dims];
    // A training session takes float32 for the smaller floats too.
    return isWhole
      ? new Tensor(input.type as 'int32', Array.from(values), shape)
      : new Tensor(values as Float32Array, shape);
  };
}
