// Tests a trained model on the held-out examples.
import type { EvaluateOptions, Prediction, Progress, Trainer } from 'gradlet/tasks';
import { csvFile } from '../../common/csv.ts';
import { RUN_FILES } from '../../common/files.ts';
import type { Outcome } from '../../common/messages.ts';
import type { Monitor } from '../monitor.ts';
import { MISTAKES_SHOWN, predictionsFile, scoreClasses, scoreNumbers, type Verdict } from '../scoring.ts';
import type { Course } from './course.ts';

type Result = Pick<Outcome, 'score' | 'extras'>;

export const perplexityOf = async (trainer: Trainer, records: object[], options?: EvaluateOptions): Promise<number> =>
  (await trainer.evaluate(records, options)).perplexity as number;

/** A chat model's worst mistakes are the answers that surprise it most. */
export async function testChat(trainer: Trainer, course: Course, untuned: number, monitor: Monitor): Promise<Result> {
  const { heldOut, recordOf, describe, header } = course;
  const surprises = [];
  for (const [at, item] of heldOut.entries()) {
    monitor.report({ stage: 'scoring', share: at / (2 * heldOut.length) });
    surprises.push({ item, perplexity: await perplexityOf(trainer, [recordOf(item)]) });
  }
  const rows = surprises.map(({ item, perplexity }) => [describe(item), item.label, perplexity.toFixed(4)]);
  const worst = surprises.sort((a, b) => b.perplexity - a.perplexity).slice(0, MISTAKES_SHOWN / 2);
  return {
    score: {
      measure: 'perplexity',
      value: await perplexityOf(trainer, heldOut.map(recordOf), { record: true }),
      count: heldOut.length,
      baseline: { value: untuned, name: 'The model before tuning' },
      samples: [],
      mistakes: worst.map(({ item }) => ({ id: item.id, input: describe(item), expected: item.label })),
    },
    extras: [{ path: RUN_FILES.results, blob: csvFile([...header, 'perplexity'], rows) }],
  };
}

export async function testPredictions(trainer: Trainer, course: Course, monitor: Monitor): Promise<Result> {
  const { training, heldOut, recordOf, describe, header } = course;
  const predictions: (Prediction[] | number)[] = [];
  await trainer.evaluate(heldOut.map(recordOf), {
    record: true,
    onPrediction: (prediction) =>
      predictions.push(typeof prediction === 'number' ? prediction : prediction.slice(0, 1)),
    onProgress: ({ loaded, total = 1 }: Progress) => monitor.report({ stage: 'scoring', share: loaded / total }),
  });
  const verdicts = heldOut.map((item, at): Verdict<string | number> => {
    const [about, prediction] = [{ id: item.id, input: describe(item) }, predictions[at] as Prediction[] | number];
    if (typeof prediction === 'number') return { ...about, expected: item.value as number, predicted: prediction };
    const { label, score } = prediction[0] as Prediction;
    return { ...about, expected: item.label, predicted: label, confidence: score };
  });
  return {
    score:
      course.task === 'tabular-regression'
        ? scoreNumbers(
            verdicts as Verdict<number>[],
            training.map(({ value }) => value as number),
          )
        : scoreClasses(
            verdicts as Verdict<string>[],
            training.map(({ label }) => label),
          ),
    extras: [predictionsFile(verdicts, header, (at) => heldOut[at]?.example.cells ?? [])],
  };
}
