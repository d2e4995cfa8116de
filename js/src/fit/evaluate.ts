import { nextTask } from '../base/host.js';
import type { Dataset, EvaluateOptions, Evaluation } from '../types/fit-options.js';
import { type CallEngine, checkEvaluateOptions } from './driving.js';
import { batchSource, type CallUser } from './sources.js';

/** `lend` runs the user's own code, during which other calls may use the session. */
export async function evaluate(
  call: CallEngine,
  lend: CallUser,
  data: Dataset,
  options: EvaluateOptions,
): Promise<Evaluation> {
  checkEvaluateOptions(options);
  const { signal, ...settings } = options;
  const source = batchSource(data, 'the data', lend);
  const cursor = await call('evaluate', { ...settings, data: source.description });
  try {
    for (let task = await call('fitTask', cursor); task.kind !== 'done'; await nextTask()) {
      signal?.throwIfAborted();
      task = await call('fitFinish', cursor, { graph: 'eval', ...(await source.read(task)) });
    }
    return (await call('fitResult', cursor)) as Evaluation;
  } finally {
    source.close?.();
    await call('fitClose', cursor).catch(() => undefined);
  }
}
