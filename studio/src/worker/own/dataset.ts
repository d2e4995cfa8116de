// The rows of a user's own data as a training and a test part, in the forms that a session takes.
import type { Batches, FeedDescription, Feeds, TrainingSession, ValueDescription } from 'gradlet';
import { bytesOf } from '../../../../js/src/base/arrays.ts';
import { chunks, hashOf, seededRandom, shuffled } from '../../../../js/src/tasks/training/sampling.ts';
import type { Advice } from '../../common/messages.ts';
import { Problem } from '../../common/problems.ts';
import { counted } from '../../common/words.ts';
import { heldOutPercent, OWN_DEFAULTS } from '../../project/project.ts';
import type { Recipe } from '../../project/schema.ts';
import { hasFewCombinations } from '../combinations.ts';
import type { Identified } from '../copies.ts';
import { splitItems } from '../split.ts';
import { type Column, rowOf, rowSizeOf } from './column.ts';
import { arrangementFor, type Feeder, feederFor, isScalable } from './feeder.ts';
import { releasedShuffle, releasedSplit } from './released-order.ts';
import { IGNORED, type Setup } from './setup.ts';
import type { Columns } from './sources.ts';

export interface Part extends Columns {
  rows: number[];
  batch(rows: readonly number[]): Feeds;
}

export interface Dataset {
  training: Part;
  /** In a random order, so that its start is a fair sample. */
  heldOut: Part;
  hasOwnSplit: boolean;
  advice: Advice[];
  /** The rows of a batch, and whether the model takes no other number of them. */
  batchSize: number;
  isFixed: boolean;
  /** How many batches make a step. */
  accumulate: number;
  batchesOfEpoch(epoch: number): Batches;
}

/** Each is made when it is needed, since floats take four times the room of pixels. */
export const batchesOf = (part: Part, groups: readonly (readonly number[])[]): Batches => ({
  length: groups.length,
  *[Symbol.iterator]() {
    for (const rows of groups) yield part.batch(rows);
  },
});

export const dimsByInput = (feeds: Feeds, inputs: readonly ValueDescription[]): Record<string, readonly number[]> =>
  Object.fromEntries(inputs.map(({ name }) => [name, feeds[name]?.dims ?? []]));

/** Of the forms that the loss takes, the first that `column` has the shape of. */
function formFor(column: Column, target: FeedDescription): ValueDescription {
  return [target, ...(target.alternatives ?? [])].find((form) => arrangementFor(column, form)) ?? target;
}

async function partOf(
  setup: Setup,
  columns: Columns,
  session: TrainingSession,
  probeSize: number,
): Promise<Omit<Part, 'rows'>> {
  const { inputs, choices } = setup;
  const [first, ...others] = [...columns.inputs, columns.target ?? []].flat() as [Column, ...Column[]];
  const uneven = others.find(({ dims }) => dims[0] !== first.dims[0]);
  if (uneven)
    throw new Problem(
      `${first.label} has ${counted(first.dims[0] ?? 0, 'row')}. ${uneven.label} has ${uneven.dims[0]}, and needs as many.`,
    );
  const feeders = inputs.map((input, at): [string, Feeder] => {
    const column = columns.inputs[at] as Column;
    return [input.name, feederFor(column, input, isScalable(column, input) ? choices.normalisation : 'raw')];
  });
  const batch = (rows: readonly number[]): Feeds =>
    Object.fromEntries(feeders.map(([name, feed]) => [name, feed(rows)]));
  const feeds = await session.describeFeeds(dimsByInput(batch(new Array(probeSize).fill(0)), inputs));
  const target = feeds.find(({ name, optional }) => !optional && !inputs.some((input) => input.name === name));
  if (target && columns.target) feeders.push([target.name, feederFor(columns.target, formFor(columns.target, target))]);
  return { inputs: columns.inputs, target: columns.target, batch };
}

/** An item's id is its row. Rows whose label is to be ignored are none. */
function itemsOf({ classNames, source }: Setup, { inputs, target }: Columns, isTest: boolean): Identified[] {
  const items = Array.from({ length: inputs[0]?.dims[0] ?? 0 }, (_, row): Identified => {
    const example = source.examples?.[row];
    const value = target?.values[row] as number;
    return {
      id: row,
      identity: example?.picture?.hash ?? inputs.map((column) => hashOf(bytesOf(rowOf(column, row)))).join(),
      label: classNames
        ? (target?.classNames?.[value] ?? String(value))
        : target
          ? hashOf(bytesOf(rowOf(target, row)))
          : '',
      isTest: isTest || example?.isTest,
    };
  });
  return classNames ? items.filter(({ id }) => target?.values[id] !== IGNORED) : items;
}

/** For each place in a row, what all the rows hold there. */
function* placesOf({ inputs }: Columns): Generator<number[]> {
  for (const column of inputs) {
    const size = rowSizeOf(column);
    for (let place = 0; place < size; place++)
      yield Array.from({ length: column.dims[0] ?? 0 }, (_, row) => column.values[row * size + place] as number);
  }
}

function splitRows(
  setup: Setup,
  recipe: Recipe,
): Pick<Dataset, 'hasOwnSplit' | 'advice'> & Record<'training' | 'heldOut', number[]> {
  const { source, classNames } = setup;
  const { examples, test } = source;
  if (recipe.isReleased) {
    const rowsOf = ({ inputs }: Columns): number[] => Array.from({ length: inputs[0]?.dims[0] ?? 0 }, (_, row) => row);
    const split = test
      ? { training: rowsOf(source), heldOut: rowsOf(test) }
      : releasedSplit(rowsOf(source), heldOutPercent(recipe));
    return { ...split, hasOwnSplit: Boolean(test), advice: [] };
  }
  const items = [...itemsOf(setup, source, false), ...(test ? itemsOf(setup, test, true) : [])];
  const { training, heldOut, hasOwnSplit, advice } = splitItems(items, {
    share: heldOutPercent(recipe) / 100,
    isByClass: Boolean(classNames),
    repeatsByChance: !examples && hasFewCombinations(placesOf(source)),
  });
  return {
    training: training.map(({ id }) => id),
    heldOut: heldOut.map(({ id }) => id),
    hasOwnSplit,
    // The rows of an array cannot be shown or removed one by one.
    advice: advice.map(({ ids, offersRemoval, ...rest }) =>
      examples ? { ...rest, offersRemoval, ids: ids?.map((row) => examples[row]?.id as number) } : rest,
    ),
  };
}

export async function datasetFor(setup: Setup, recipe: Recipe, session: TrainingSession): Promise<Dataset> {
  const { source, inputs } = setup;
  // The engine frees most batch sizes that an export fixed, which version 0.1.0 did not.
  const [described] = recipe.isReleased ? inputs : await session.describeFeeds();
  const fixedSize = Math.max(0, Number(described?.dims?.[0]) || 0);
  const training = await partOf(setup, source, session, fixedSize || 2);
  const heldOut = source.test ? await partOf(setup, source.test, session, fixedSize || 2) : training;
  const split = splitRows(setup, recipe);
  if (split.training.length < fixedSize)
    throw new Problem(`The model takes batches of ${fixedSize}, and there are fewer examples than that. Add more.`);
  const asked = recipe.settings.batchSize ?? OWN_DEFAULTS.batchSize;
  const batchSize = fixedSize || asked;
  const trainingPart = { ...training, rows: split.training };
  return {
    ...split,
    training: trainingPart,
    heldOut: { ...heldOut, rows: shuffled(split.heldOut, seededRandom(0)) },
    batchSize,
    isFixed: fixedSize > 0,
    accumulate: Math.ceil(asked / batchSize),
    batchesOfEpoch(epoch) {
      const order = recipe.isReleased
        ? releasedShuffle(split.training, epoch)
        : shuffled(split.training, seededRandom(epoch));
      return batchesOf(
        trainingPart,
        chunks(order, batchSize).filter(({ length }) => length >= fixedSize),
      );
    },
  };
}
