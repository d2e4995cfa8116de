// Texts that belong together, as batches of pairs and as a measure of retrieval.
import { invalidArgument } from '../../base/errors.js';
import { labelsOf } from '../data/labels.js';
import { readTable } from '../data/read-table.js';
import { findColumn, mapRows, requirePair, textAt } from '../data/table.js';
import { labelledTexts } from '../text/encoder.js';
import { mapInTurns, type TextModel, type Tokens } from '../text/tokenizer.js';
import { chunks, groupBy, hashOf, type Random, shuffled } from '../training/sampling.js';
import type { Data, ReadOptions } from '../types.js';

/** A text with a label has no `positive` of its own: any other text of its group serves. */
export interface Item {
  anchor: Tokens;
  positive?: Tokens;
  /** Items of one group are no negatives for each other. It is the label, or else the positive. */
  group: string;
}

export type Pair = Required<Item>;

/** An anchor is searched for among so many, which keeps the time in proportion to the data. */
const MOST_CANDIDATES = 2000;

export async function readItems(text: TextModel, data: Data, options: ReadOptions): Promise<Item[]> {
  const table = await readTable(data, ['anchor', 'positive', 'text', 'label'], options);
  const columns = table.named ?? {};
  const has = (role: 'anchor' | 'positive'): boolean => findColumn(table, role) !== undefined;
  const isPaired =
    columns.anchor ?? columns.positive ?? (!(columns.text ?? columns.label) && has('anchor') && has('positive'));
  if (!isPaired) {
    const examples = await labelledTexts(text, table, options);
    return examples.map((example) => ({ anchor: example.input, group: [...labelsOf(example)].sort().join('\n') }));
  }
  const both = requirePair(table, 'anchor', 'positive');
  const rows = mapRows(table, (row) => both.map((column) => textAt(table, row, column).trim()));
  const itemOf = (texts: string[]): Item => {
    const [anchor = [], positive = []] = texts.map((each) => text.encode(each));
    return { anchor, positive, group: hashOf(positive) };
  };
  return mapInTurns(rows, itemOf, options.signal);
}

/** A text with a label is paired with the next of its group. */
export function pairsOf(items: readonly Item[]): Pair[] {
  if (items.every(({ positive }) => positive)) return items as Pair[];
  return [...groupBy(items, ({ group }) => group).values()]
    .filter(({ length }) => length > 1)
    .flatMap((members) =>
      members.map((item, at) => ({ ...item, positive: (members[(at + 1) % members.length] as Item).anchor })),
    );
}

/** No batch has two pairs of one group. A pair that is left alone has no negatives, and is dropped. */
export function batchesOfPairs(items: readonly Item[], size: number, random?: Random): Pair[][] {
  const batches: Pair[][] = [];
  const nextBatchOf = new Map<string, number>();
  let firstOpen = 0;
  const pairs = random ? shuffled(pairsOf(shuffled(items, random)), random) : pairsOf(items);
  for (const pair of pairs) {
    const index = Math.max(firstOpen, nextBatchOf.get(pair.group) ?? 0);
    batches[index] ??= [];
    batches[index].push(pair);
    nextBatchOf.set(pair.group, index + 1);
    while (batches[firstOpen]?.length === size) firstOpen++;
  }
  return batches.filter(({ length }) => length > 1);
}

export function requireBatches(batches: readonly Pair[][]): void {
  if (batches.length > 0) return;
  throw invalidArgument(
    'A batch needs two pairs with different positives, or two labels with two texts each, and a batchSize of 2 or more.',
  );
}

export function dot(a: Float32Array, b: Float32Array): number {
  let total = 0;
  for (let at = 0; at < a.length; at++) total += (a[at] as number) * (b[at] as number);
  return total;
}

/** How often an anchor's nearest positive, or its nearest other text, is of its own group. */
export async function recallAt1(
  items: readonly Item[],
  vectorOf: (tokens: Tokens) => Float32Array,
  random: Random,
): Promise<number> {
  let hits = 0;
  for (const block of chunks(
    shuffled(items, random),
    Math.ceil(items.length / Math.ceil(items.length / MOST_CANDIDATES)),
  )) {
    const candidates = block.map(({ anchor, positive = anchor }) => vectorOf(positive));
    await mapInTurns(block, ({ anchor, positive, group }, own) => {
      const vector = vectorOf(anchor);
      const scores = candidates.map((candidate, at) => (at === own && !positive ? -Infinity : dot(vector, candidate)));
      hits += Number(block[scores.indexOf(Math.max(...scores))]?.group === group);
    });
  }
  return hits / items.length;
}
