// One training run: its session, and the loop that can be paused and stopped.
import type { Evaluation, StepReport, TrainingSession } from 'gradlet';
import type { Dashboard } from './dashboard.ts';
import { batchesOf, type Examples, inGroups, shuffled } from './data/examples.ts';
import { checkpointName, saveCurves } from './saved.ts';
import type { Ready } from './setup.ts';

/** How many held-out examples the live curve is scored on, and the most of the run's time that it may take. */
const SAMPLE_SIZE = 512;
const SCORING_SHARE = 0.1;
const MOST_SCORES = 100;

export class Run {
  readonly session: TrainingSession;
  readonly examples: Examples;
  /** 0 if the model takes batches of any size. */
  readonly fixedBatchSize: number;
  /** The held-out rows, in batches. */
  readonly heldOutGroups: number[][];
  isTraining = false;
  readonly #settings: Ready['settings'];
  readonly #dashboard: Dashboard;
  /** Unset if the browser would not keep the run. */
  readonly #savedId: string | undefined;
  #pause: PromiseWithResolvers<void> | undefined;
  #nextScore = { time: 0, progress: 0 };

  constructor(
    session: TrainingSession,
    { model, examples, settings }: Ready,
    dashboard: Dashboard,
    savedId: string | undefined,
  ) {
    const size = model.inspection.inputs[0]?.dims?.[0];
    this.session = session;
    this.examples = examples;
    this.fixedBatchSize = typeof size === 'number' ? Math.max(size, 0) : 0;
    this.#settings = settings;
    this.#dashboard = dashboard;
    this.#savedId = savedId;
    this.heldOutGroups = this.#inBatches(examples.heldOut.rows);
  }

  get isPaused(): boolean {
    return this.#pause !== undefined;
  }

  set isPaused(pauses: boolean) {
    this.#pause?.resolve();
    this.#pause = pauses ? Promise.withResolvers() : undefined;
  }

  /** Rejects with the signal's reason if it is stopped. */
  async train(signal: AbortSignal): Promise<void> {
    const { training } = this.examples;
    const { epochs, batchSize } = this.#settings;
    if (training.rows.length < this.fixedBatchSize) {
      throw new Error(`The model takes batches of ${this.fixedBatchSize}, and there are fewer examples than that.`);
    }
    signal.addEventListener('abort', () => {
      this.isPaused = false;
    });
    // Saving takes longer the more there is to save.
    const everySeconds = 1 + (await this.session.getParametersSize()) / 1e6;
    this.isTraining = true;
    await this.session
      .fit(({ epoch }) => batchesOf(training, this.#inBatches(shuffled(training.rows, epoch))), {
        epochs,
        accumulate: Math.ceil(batchSize / (this.fixedBatchSize || batchSize)),
        signal,
        onStep: (report) => this.#afterStep(report),
        ...(this.#savedId && { checkpoint: { name: checkpointName(this.#savedId), everySeconds }, resume: true }),
      })
      .finally(() => {
        this.isTraining = false;
      });
  }

  /** On about `count` of the held-out examples, if there are any. */
  async score(count = Number.POSITIVE_INFINITY): Promise<Evaluation | undefined> {
    const groups = this.heldOutGroups.slice(0, Math.ceil(count / (this.heldOutGroups[0]?.length ?? 1)));
    return groups.length > 0 ? this.session.evaluate(() => batchesOf(this.examples.heldOut, groups)) : undefined;
  }

  #inBatches(rows: readonly number[]): number[][] {
    return inGroups(rows, this.fixedBatchSize || this.#settings.batchSize, this.fixedBatchSize > 0);
  }

  async #afterStep(report: StepReport): Promise<void> {
    const { progress = 0 } = report;
    this.#dashboard.addStep(report);
    const start = performance.now();
    const isDue = start >= this.#nextScore.time || report.step === report.steps;
    if (progress === 1 || (isDue && progress >= this.#nextScore.progress)) {
      const score = await this.score(SAMPLE_SIZE);
      if (score) this.#dashboard.addScore(progress, score);
      // The run is worth more than its curves.
      if (this.#savedId) saveCurves(this.#savedId, this.#dashboard.curves).catch(() => undefined);
      this.#nextScore = {
        time: start + (performance.now() - start) / SCORING_SHARE,
        progress: progress + 1 / MOST_SCORES,
      };
    }
    await this.#pause?.promise;
  }
}
