// Tests a user's own model on the held-out rows.
import type { Evaluation, StepReport, TrainingSession } from 'gradlet';
import { chunks } from '../../../../js/src/tasks/training/sampling.ts';
import type { Outcome } from '../../common/messages.ts';
import { inputOf } from '../../project/project.ts';
import type { Case, Score } from '../../project/schema.ts';
import type { Monitor } from '../monitor.ts';
import { predictionsFile, scoreClasses, scoreNumbers, type Verdict } from '../scoring.ts';
import { type About, pictureLayoutOf } from './about.ts';
import { type Column, rowOf, rowSizeOf } from './column.ts';
import { batchesOf, type Dataset, type Part } from './dataset.ts';
import { chancesOf, predictRows } from './outputs.ts';
import { dataUrlOf, toImageData } from './pixels.ts';
import { IGNORED, type Setup } from './setup.ts';

/** How many held-out examples the live curve is scored on, and the most of the run's time that it may take. */
const SAMPLE_SIZE = 512;
export const SCORING_SHARE = 0.1;
const MOST_SCORES = 100;

type Result = Pick<Outcome, 'score' | 'extras'>;

/** On the first `count` held-out rows. A row that does not fill a fixed batch gets a batch of its own copies. */
export async function evaluateHeldOut(
  session: TrainingSession,
  { heldOut, batchSize, isFixed }: Dataset,
  count = Infinity,
): Promise<Evaluation | undefined> {
  const rows = heldOut.rows.slice(0, Math.max(count, batchSize));
  const spare = isFixed ? rows.length % batchSize : 0;
  const parts: [groups: number[][], share: number][] = [
    [chunks(rows.slice(spare), batchSize), 1 - spare / rows.length],
    [rows.slice(0, spare).map((row) => new Array(batchSize).fill(row)), spare / rows.length],
  ];
  let total: Evaluation | undefined;
  for (const [groups, share] of parts.filter(([{ length }]) => length > 0)) {
    const { loss, accuracy } = await session.evaluate(() => batchesOf(heldOut, groups));
    total = {
      loss: (total?.loss ?? 0) + share * loss,
      accuracy: accuracy === undefined ? undefined : (total?.accuracy ?? 0) + share * accuracy,
    };
  }
  return total;
}

/** Adds points to the curves as a run goes. */
export function liveScoring(
  session: TrainingSession,
  dataset: Dataset,
  monitor: Monitor,
): (report: StepReport) => Promise<void> {
  let next = { time: 0, progress: 0 };
  return async ({ progress = 0, step, steps }) => {
    const start = performance.now();
    if (progress < 1 && (progress < next.progress || (start < next.time && step !== steps))) return;
    monitor.addScore((await evaluateHeldOut(session, dataset, SAMPLE_SIZE)) ?? {});
    next = { time: start + (performance.now() - start) / SCORING_SHARE, progress: progress + 1 / MOST_SCORES };
  };
}

export async function testLoss(session: TrainingSession, dataset: Dataset, untrained: number): Promise<Result> {
  const value = (await evaluateHeldOut(session, dataset))?.loss as number;
  const baseline = { value: untrained, name: 'The model before training' };
  return { score: { measure: 'loss', value, count: dataset.heldOut.rows.length, baseline, mistakes: [], samples: [] } };
}

/** Such a model gets a score that a person can read. Any other is scored by its loss. */
export const hasOneAnswer = ({ classNames, source: { target }, choices }: Setup): boolean =>
  Boolean(classNames ?? (target && rowSizeOf(target) === 1 && /^(mse|l1|huber)$/.test(choices.loss)));

async function predictHeldOut(
  session: TrainingSession,
  { heldOut, batchSize, isFixed }: Dataset,
  monitor: Monitor,
): Promise<number[][]> {
  const outputs: number[][] = [];
  for (const rows of chunks(heldOut.rows, batchSize)) {
    monitor.report({ stage: 'scoring', share: outputs.length / heldOut.rows.length });
    const filled = Array.from(
      { length: isFixed ? batchSize : rows.length },
      (_, at) => rows[at % rows.length] as number,
    );
    outputs.push(...(await predictRows(session, heldOut.batch(filled))).rows.slice(0, rows.length));
  }
  return outputs;
}

/** A case's id is its row so far. It becomes the id of the project's picture, or gives way to a picture of the row. */
async function illustrated(score: Score, { source }: Setup, heldOut: Part): Promise<Score> {
  const column = heldOut.inputs[0] as Column;
  const layout = source.examples ? undefined : pictureLayoutOf(column);
  const illustrate = async ({ id: row = 0, ...rest }: Case): Promise<Case> => ({
    ...rest,
    id: source.examples?.[row]?.id,
    thumbnail: layout && (await dataUrlOf(toImageData(rowOf(column, row), layout))),
  });
  return {
    ...score,
    mistakes: await Promise.all(score.mistakes.map(illustrate)),
    samples: await Promise.all(score.samples.map(illustrate)),
  };
}

export async function testAnswers(
  session: TrainingSession,
  setup: Setup,
  dataset: Dataset,
  { output }: About,
  monitor: Monitor,
): Promise<Result> {
  const { training, heldOut } = dataset;
  const { classes } = output;
  const nameOf = (value: number): string => classes?.[value] ?? String(value);
  const valueAt = (part: Part, row: number): number => part.target?.values[row] as number;
  const outputs = await predictHeldOut(session, dataset, monitor);
  const verdicts = heldOut.rows.flatMap((row, at): Verdict<string | number>[] => {
    const example = setup.source.examples?.[row];
    const [about, value, scores = []] = [
      { id: row, input: example ? inputOf(example) : `Row ${row}` },
      valueAt(heldOut, row),
      outputs[at],
    ];
    if (!classes) return [{ ...about, expected: value, predicted: scores[0] as number }];
    const chances = chancesOf(scores, output.meaning);
    const best = chances.reduce((leader, chance, index) => (chance > (chances[leader] as number) ? index : leader), 0);
    const expected = heldOut.target?.classNames?.[value] ?? nameOf(value);
    return value === IGNORED ? [] : [{ ...about, expected, predicted: nameOf(best), confidence: chances[best] }];
  });
  verdicts.sort((a, b) => (a.id ?? 0) - (b.id ?? 0));
  const learned = training.rows.map((row) => valueAt(training, row));
  const score = classes
    ? scoreClasses(verdicts as Verdict<string>[], learned.map(nameOf))
    : scoreNumbers(verdicts as Verdict<number>[], learned);
  const results = predictionsFile(verdicts, ['example', 'answer'], (at) => [
    verdicts[at]?.input,
    verdicts[at]?.expected,
  ]);
  return { score: await illustrated(score, setup, heldOut), extras: [results] };
}
