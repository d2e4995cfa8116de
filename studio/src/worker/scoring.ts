// Turns predictions on held-out examples into what the page shows.
import { compareLabels } from '../../../js/src/tasks/data/labels.ts';
import { groupBy, seededRandom, shuffled } from '../../../js/src/tasks/training/sampling.ts';
import { csvFile } from '../common/csv.ts';
import { type NamedFile, RUN_FILES } from '../common/files.ts';
import { amount, quoted } from '../common/words.ts';
import type { Case, Score } from '../project/schema.ts';

export const MISTAKES_SHOWN = 12;
const CLASSES_SHOWN = 40;

export interface Verdict<Value> extends Pick<Case, 'id' | 'input' | 'confidence'> {
  expected: Value;
  predicted: Value;
}

export const meanOf = (values: readonly number[]): number =>
  values.reduce((total, value) => total + value / values.length, 0);

const samplesOf = (verdicts: readonly Verdict<unknown>[]): Case[] =>
  shuffled(verdicts, seededRandom(0))
    .slice(0, MISTAKES_SHOWN)
    .map(({ id, input, expected }) => ({ id, input, expected: String(expected) }));

/** Of very many classes, it has those in the most mistakes. */
function matrixOf(verdicts: readonly Verdict<string>[]): Score['matrix'] {
  const mistakes = new Map<string, number>();
  for (const { expected, predicted } of verdicts)
    for (const label of [expected, predicted])
      mistakes.set(label, (mistakes.get(label) ?? 0) + Number(expected !== predicted));
  const worstFirst = [...mistakes].sort((a, b) => b[1] - a[1]).map(([label]) => label);
  const labels = worstFirst.slice(0, CLASSES_SHOWN).sort(compareLabels);
  const byClass = groupBy(verdicts, ({ expected }) => expected);
  const counts = labels.map((label) =>
    labels.map((other) => byClass.get(label)?.filter(({ predicted }) => predicted === other).length ?? 0),
  );
  return { labels, counts, isCut: labels.length < mistakes.size };
}

/** `learned` are the classes of the training examples. */
export function scoreClasses(verdicts: readonly Verdict<string>[], learned: readonly string[]): Score {
  const [commonest = ''] = [...groupBy(learned, String)].sort((a, b) => b[1].length - a[1].length)[0] ?? [];
  const shareOf = (isRight: (verdict: Verdict<string>) => boolean): number =>
    verdicts.filter(isRight).length / verdicts.length;
  return {
    measure: 'accuracy',
    value: shareOf(({ expected, predicted }) => expected === predicted),
    count: verdicts.length,
    baseline: {
      value: shareOf(({ expected }) => expected === commonest),
      name: `Always answering ${quoted(commonest)}`,
    },
    matrix: matrixOf(verdicts),
    samples: samplesOf(verdicts),
    mistakes: verdicts
      .filter(({ expected, predicted }) => expected !== predicted)
      .sort((a, b) => (b.confidence ?? 0) - (a.confidence ?? 0))
      .slice(0, MISTAKES_SHOWN),
  };
}

/** `learned` are the targets of the training examples. */
export function scoreNumbers(verdicts: readonly Verdict<number>[], learned: readonly number[]): Score {
  // No other constant has a smaller mean absolute error than the median.
  const median = Float64Array.from(learned).sort()[learned.length >> 1] ?? 0;
  const errorOf = ({ expected, predicted }: Verdict<number>): number => Math.abs(expected - predicted);
  return {
    measure: 'error',
    value: meanOf(verdicts.map(errorOf)),
    count: verdicts.length,
    baseline: {
      value: meanOf(verdicts.map(({ expected }) => Math.abs(expected - median))),
      name: `Always answering ${amount(median)}`,
    },
    samples: samplesOf(verdicts),
    mistakes: verdicts
      .toSorted((a, b) => errorOf(b) - errorOf(a))
      .slice(0, MISTAKES_SHOWN)
      .map((verdict) => ({ ...verdict, expected: amount(verdict.expected, 6), predicted: amount(verdict.predicted) })),
  };
}

/** `cellsOf` gives what stands under `header` for the verdict at an index. */
export function predictionsFile(
  verdicts: readonly Verdict<unknown>[],
  header: readonly string[],
  cellsOf: (index: number) => readonly unknown[],
): NamedFile {
  const rows = verdicts.map(({ predicted, confidence }, at) => [...cellsOf(at), predicted, confidence?.toFixed(4)]);
  return { path: RUN_FILES.results, blob: csvFile([...header, 'predicted', 'confidence'], rows) };
}
