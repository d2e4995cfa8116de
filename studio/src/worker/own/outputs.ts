// What a user's own model means by its output.
import type { Feeds, TrainingSession } from 'gradlet';
import { meanOf } from '../scoring.ts';

/** `values` are amounts. The others are scores of classes, before and after a softmax or a sigmoid. */
export type Meaning = 'values' | 'logits' | 'probabilities';

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** A row for each example, of the first output that is not whole numbers. */
export async function predictRows(session: TrainingSession, feeds: Feeds): Promise<{ name: string; rows: number[][] }> {
  const outputs = Object.entries(await session.predict(feeds));
  const [name = '', output] = outputs.find(([, { type }]) => type.includes('float')) ?? outputs[0] ?? [];
  const count = Object.values(feeds)[0]?.dims[0] ?? 1;
  const values = Array.from(output?.data ?? [], Number);
  const width = Math.ceil(values.length / count);
  return { name, rows: Array.from({ length: count }, (_, row) => values.slice(row * width, (row + 1) * width)) };
}

/** The probability of each class. One output is that of the second of two. */
export function chancesOf(row: readonly number[], meaning: Meaning): readonly number[] {
  const [only = 0] = row;
  if (meaning === 'probabilities') return row.length === 1 ? [1 - only, only] : row;
  const logits = row.length === 1 ? [0, only] : row;
  const highest = logits.reduce((most, logit) => Math.max(most, logit));
  const powers = logits.map((logit) => Math.exp(logit - highest));
  const total = sum(powers);
  return powers.map((power) => power / total);
}

/** `labels` are the classes of the rows of `feeds`. */
export async function meaningOfScores(
  session: TrainingSession,
  feeds: Feeds,
  labels: readonly number[],
): Promise<Meaning> {
  const { rows } = await predictRows(session, feeds);
  if (!rows.every((row) => row.every((value) => value >= 0 && value <= 1))) return 'logits';
  if (rows[0]?.length !== 1) return rows.every((row) => Math.abs(sum(row) - 1) < 1e-2) ? 'probabilities' : 'logits';
  // A single logit may lie between 0 and 1 too, but only the true meaning gives the engine's loss.
  const { loss } = await session.evaluate([feeds]);
  const miss = (meaning: Meaning): number =>
    Math.abs(loss - meanOf(rows.map((row, at) => -Math.log(chancesOf(row, meaning)[labels[at] as number] ?? 1))));
  return miss('logits') < Math.min(miss('probabilities'), 1e-3) ? 'logits' : 'probabilities';
}
