import { requireCount, requireOptions, requireSignal, requireTypes } from '../base/checks.js';
import { nextTask } from '../base/host.js';
import type { Dataset, EvaluateOptions, Evaluation } from '../types/fit-options.js';
import { type BatchSource, batchSource, exampleCount } from './batches.js';
import type { Trainee } from './trainee.js';

/** `others` are the further options that the caller knows. */
export function checkEvaluateOptions(options: EvaluateOptions, others: readonly string[] = []): void {
  requireOptions(options, 'options', ['batchSize', 'dropLast', 'signal', ...others]);
  requireCount(options.batchSize, 'batchSize');
  requireTypes(options, 'boolean', 'dropLast');
  requireSignal(options.signal);
}

export async function scoreAll(
  trainee: Trainee,
  source: BatchSource,
  epoch: number,
  signal: AbortSignal | undefined,
): Promise<Evaluation> {
  const sums = { loss: 0, examples: 0, correct: 0, counted: 0 };
  for await (const batch of (await source.open(epoch, 0)).batches) {
    signal?.throwIfAborted();
    const examples = exampleCount(batch);
    const { loss, correct, counted } = await trainee.score(batch);
    sums.loss += examples * loss;
    sums.examples += examples;
    sums.correct += correct;
    sums.counted += counted;
    await nextTask();
  }
  return { loss: sums.loss / sums.examples, ...(sums.counted > 0 && { accuracy: sums.correct / sums.counted }) };
}

export async function evaluate(trainee: Trainee, data: Dataset, options: EvaluateOptions): Promise<Evaluation> {
  checkEvaluateOptions(options);
  return scoreAll(trainee, batchSource(data, 'the data', options, trainee.fixedBatchSize), 1, options.signal);
}
