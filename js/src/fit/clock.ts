// The times and rates in the reports of `fit`.
import type { Task } from '../engine/tasks.js';
import type { FitProgress } from '../types/fit-options.js';

export class Clock {
  /** Those made since the clock started. */
  steps = 0;
  #start = performance.now();

  progressAt({ epoch, epochs, step, steps: known, examples }: Task): FitProgress {
    const steps = known || undefined;
    const stepsLeft = steps && (epochs - epoch + 1) * steps - step;
    const seconds = (performance.now() - this.#start) / 1000;
    return {
      epoch,
      epochs,
      step,
      steps,
      progress: steps && (epoch - 1 + step / steps) / epochs,
      secondsElapsed: seconds,
      secondsLeft: stepsLeft && (stepsLeft * seconds) / Math.max(this.steps, 1),
      // A page's clock is coarse, and may not have moved yet.
      examplesPerSecond: examples / Math.max(seconds, 1e-4),
    };
  }

  /** A callback may be a pause, so its time does not count. */
  async without(pause: () => Promise<void>): Promise<void> {
    const before = performance.now();
    await pause();
    this.#start += performance.now() - before;
  }
}
