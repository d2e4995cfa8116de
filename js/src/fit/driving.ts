// What `fit` and `evaluate` share. The engine's cursor holds the loop, and these do the waiting that it cannot.
import { requireOptions, requireSignal, requireTypes } from '../base/checks.js';
import type { TrainingEngine } from '../engine/training.js';
import type { EvaluateOptions } from '../types/fit-options.js';

type Method<Name extends keyof TrainingEngine> = Extract<TrainingEngine[Name], (...args: never[]) => unknown>;

export type CallEngine = <Name extends keyof TrainingEngine>(
  method: Name,
  ...args: Parameters<Method<Name>>
) => Promise<Awaited<ReturnType<Method<Name>>>>;

/** The engine checks the values. `others` are the further options that the caller knows. */
export function checkEvaluateOptions(options: EvaluateOptions, others: readonly string[] = []): void {
  requireOptions(options, 'options', ['batchSize', 'dropLast', 'signal', ...others]);
  requireTypes(options, 'boolean', 'dropLast');
  requireSignal(options.signal);
}

/** Rejects with the signal's reason as soon as there is one, even if `pending` never settles. */
export function unlessAborted<Result>(pending: Result, signal: AbortSignal | undefined): Promise<Awaited<Result>> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal?.reason);
    signal?.addEventListener('abort', stop);
    Promise.resolve(pending)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', stop));
    if (signal?.aborted) stop();
  });
}
