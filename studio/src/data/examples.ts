// Joins arrays to a model's inputs, and splits them into a training and a held-out part.
import type { Batches, Feeds, ValueDescription } from 'gradlet';
import type { Settings } from '../settings.ts';
import { type Column, product } from './column.ts';
import { type Feeder, feederFor, isPixels } from './feeder.ts';
import { layoutOf, toImageData } from './pixels.ts';

/** An input and what feeds it. The last of a list is what the loss compares with. */
export interface Binding {
  input: ValueDescription;
  label: string;
  column: Column;
  heldOut?: Column;
}

export interface Part {
  rows: number[];
  batch(rows: readonly number[]): Feeds;
  label(row: number): number;
  picture(row: number): ImageData | undefined;
}

export interface Examples {
  training: Part;
  heldOut: Part;
  /** Set if each example has one class. */
  classNames?: string[];
  /** How many outputs a new head needs. */
  outputCount: number;
  /** Makes feeds from one image of the data's size, if the data is images. */
  feedsForPixels?: (pixels: Uint8Array) => Feeds;
}

/** The same for the same seed, so that a run can resume. */
export function shuffled(rows: readonly number[], seed: number): number[] {
  const order = [...rows];
  let state = seed;
  for (let index = order.length - 1; index > 0; index--) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    const other = Math.floor((state / 2 ** 32) * (index + 1));
    [order[index], order[other]] = [order[other] as number, order[index] as number];
  }
  return order;
}

export function inGroups(rows: readonly number[], size: number, dropsLast: boolean): number[][] {
  const length = (dropsLast ? Math.floor : Math.ceil)(rows.length / size);
  return Array.from({ length }, (_, index) => rows.slice(index * size, (index + 1) * size));
}

/** Each is made when it is needed, since floats take four times the room of pixels. */
export function batchesOf(part: Part, groups: readonly number[][]): Batches {
  return {
    length: groups.length,
    *[Symbol.iterator]() {
      for (const rows of groups) yield part.batch(rows);
    },
  };
}

function makePart(bindings: readonly Binding[], { normalisation }: Settings, hasTarget: boolean): Part {
  const [first, last] = [bindings[0] as Binding, bindings.at(-1) as Binding];
  const count = first.column.dims[0] ?? 0;
  const feeders = bindings.map((binding): [string, Feeder] => {
    const { input, label, column } = binding;
    if (column.dims[0] !== count)
      throw new Error(`${first.label} has ${count} rows, but ${label} has ${column.dims[0]}.`);
    const scales = isPixels(column, input) && !(hasTarget && binding === last);
    return [input.name, feederFor(column, input, label, scales ? normalisation : undefined)];
  });
  const rowDims = first.column.dims.slice(1);
  const layout = first.column.values instanceof Uint8Array ? layoutOf(rowDims) : undefined;
  return {
    rows: Array.from({ length: count }, (_, row) => row),
    batch: (rows) => Object.fromEntries(feeders.map(([name, feed]) => [name, feed(rows)])),
    label: (row) => last.column.values[row] as number,
    picture: (row) => layout && toImageData(first.column.values.subarray(row * product(rowDims)), layout),
  };
}

/** Strings are numbered for each array alone, and the held-out one may lack some. */
function renumbered(column: Column, classNames: readonly string[] | undefined): Column {
  const numbers = column.classNames?.map((name) => {
    if (!classNames?.includes(name)) throw new Error(`The class ${name} is only in the held-out data.`);
    return classNames.indexOf(name);
  });
  return numbers ? { ...column, values: column.values.map((value) => numbers[value] as number) } : column;
}

const MOST_CLASSES = 1 << 20;

function classesOf({ input, column, heldOut }: Binding): string[] | undefined {
  if (!input.type.includes('int') || product(column.dims.slice(1)) !== 1) return undefined;
  if (column.classNames) return column.classNames;
  let highest = 0;
  for (const values of [column.values, heldOut?.values ?? []])
    for (const value of values) highest = Math.max(highest, value);
  return highest < MOST_CLASSES
    ? Array.from({ length: Math.floor(highest) + 1 }, (_, index) => String(index))
    : undefined;
}

/** `hasTarget` is false if the model computes a loss from its inputs alone. */
export function makeExamples(given: readonly Binding[], settings: Settings, hasTarget: boolean): Examples {
  const target = given.at(-1) as Binding;
  const classNames = hasTarget ? classesOf(target) : undefined;
  const outputCount = classNames?.length ?? product(target.column.dims.slice(1));
  // A new head has no declared shape to take this from.
  const dims = classNames ? ['batch'] : target.input.name === 'target' ? ['batch', outputCount] : undefined;
  const bindings = given.with(-1, { ...target, input: { ...target.input, dims: target.input.dims ?? dims } });

  let training = makePart(bindings, settings, hasTarget);
  let heldOut: Part;
  if (bindings.every((binding) => binding.heldOut)) {
    const partners = bindings.map((binding) => ({
      ...binding,
      column: renumbered(binding.heldOut as Column, binding.column.classNames),
    }));
    heldOut = makePart(partners, settings, hasTarget);
    heldOut.rows = shuffled(heldOut.rows, 0);
  } else {
    const rows = shuffled(training.rows, 0);
    const count = Math.min(Math.ceil((rows.length * settings.heldOut) / 100), rows.length - 1);
    heldOut = { ...training, rows: rows.slice(0, count) };
    training = { ...training, rows: rows.slice(count) };
  }

  const { input, label, column } = bindings[0] as Binding;
  const feedsForPixels = (values: Uint8Array): Feeds => ({
    [input.name]: feederFor({ values, dims: column.dims }, input, label, settings.normalisation)([0]),
  });
  return {
    training,
    heldOut,
    classNames,
    outputCount,
    ...(bindings.length === 2 && isPixels(column, input) && { feedsForPixels }),
  };
}
