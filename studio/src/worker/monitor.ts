// Watches one run: it draws the curves, tells the page, pauses and stops, and outlives a full storage.
import type { Evaluation, FitOptions, StepReport } from 'gradlet';
import type { Update } from '../common/messages.ts';
import { isSavingFailure } from '../common/problems.ts';
import type { Curves, Run } from '../project/schema.ts';

/** Each point of the training curve is the mean of its steps. */
const MOST_POINTS = 200;
const MILLISECONDS_BETWEEN_UPDATES = 100;

type Fit = (
  options: Pick<FitOptions, 'epochs' | 'signal' | 'onStep' | 'onEpoch' | 'checkpoint' | 'resume'>,
) => Promise<unknown>;

interface Plan {
  epochs: number | undefined;
  /** Without it, no checkpoint is kept. */
  saveEverySeconds: number | undefined;
  afterStep?(report: StepReport): unknown;
}

export class Monitor {
  readonly curves: Curves;
  progress: number;
  hasStepped = false;
  readonly #checkpoint: string;
  readonly #onUpdate: (update: Update) => void;
  readonly #stopper = new AbortController();
  #state: Update = { stage: 'starting' };
  #epochs: number | undefined;
  #stageStart = 0;
  #sentAt = 0;
  /** Of the steps since the last point. */
  #losses = { sum: 0, count: 0 };
  #pause: PromiseWithResolvers<void> | undefined;

  constructor({ curves, progress, epochs, checkpoint }: Run, onUpdate: (update: Update) => void) {
    this.curves = curves;
    this.progress = progress;
    this.#epochs = epochs;
    this.#checkpoint = checkpoint;
    this.#onUpdate = onUpdate;
  }

  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  setPaused(isPaused: boolean): void {
    this.#pause?.resolve();
    this.#pause = isPaused ? Promise.withResolvers() : undefined;
  }

  stop(): void {
    this.#stopper.abort();
    this.setPaused(false);
  }

  /** Unless it is given, the time left follows from the stage's pace so far. */
  report(update: Update): void {
    const now = performance.now();
    const isNewStage = update.stage !== this.#state.stage;
    const isNews = isNewStage || update.share === undefined || update.share === 1;
    if (isNewStage) this.#stageStart = now;
    const { share } = update;
    const paced = share && !isNewStage ? ((now - this.#stageStart) * (1 - share)) / share / 1000 : undefined;
    this.#state = { ...this.#state, share, secondsLeft: paced, ...update };
    if (!isNews && now - this.#sentAt < MILLISECONDS_BETWEEN_UPDATES) return;
    this.#sentAt = now;
    this.#onUpdate({ ...this.#state, curves: this.curves });
  }

  addScore({ loss, accuracy }: Partial<Evaluation>): void {
    if (loss !== undefined && Number.isFinite(loss)) this.curves.heldOutLoss.push([this.progress, loss]);
    if (accuracy !== undefined) this.curves.accuracy.push([this.progress, accuracy]);
  }

  /** Goes on from the run's checkpoint if there is one. If saving fails, the epochs that are left run unsaved. */
  async fit(train: Fit, { epochs, saveEverySeconds, afterStep }: Plan): Promise<void> {
    let last: StepReport | undefined;
    let finishedEpochs = 0;
    const watching: Parameters<Fit>[0] = {
      signal: this.signal,
      onStep: async (given) => {
        const total = finishedEpochs + given.epochs;
        const progress = (finishedEpochs + (given.progress ?? 0) * given.epochs) / total;
        last = { ...given, epoch: finishedEpochs + given.epoch, epochs: total, progress };
        this.#addStep(last);
        await afterStep?.(last);
        await this.#pause?.promise;
      },
      onEpoch: ({ validationLoss, validationAccuracy }) =>
        this.addScore({ loss: validationLoss, accuracy: validationAccuracy }),
    };
    const checkpoint = { name: this.#checkpoint, everySeconds: saveEverySeconds };
    try {
      await train({ ...watching, epochs, ...(saveEverySeconds && { checkpoint, resume: true }) });
    } catch (error) {
      // A run that could not even load its checkpoint must not start over in its place.
      if (!isSavingFailure(error) || (!last && this.progress > 0)) throw error;
      this.report({ stage: 'training', isUnsaved: true });
      this.signal.throwIfAborted();
      finishedEpochs = last ? last.epoch - Number(last.step !== last.steps) : 0;
      const left = last ? last.epochs - finishedEpochs : epochs;
      if (left !== 0) await train({ ...watching, epochs: left });
    }
  }

  #addStep({ loss, progress = 0, epoch, epochs, secondsLeft, examplesPerSecond }: StepReport): void {
    const { curves } = this;
    // With another number of epochs, the same point is another share of the run.
    const stretch = (this.#epochs ?? epochs) / epochs;
    this.#epochs = epochs;
    if (stretch !== 1) for (const point of Object.values(curves).flat()) point[0] *= stretch;
    // A resumed run may be behind its curves.
    for (const points of Object.values(curves)) while ((points.at(-1)?.[0] ?? 0) >= progress) points.pop();
    const { sum, count } = this.#losses;
    this.#losses = { sum: sum + loss, count: count + 1 };
    const mean = (sum + loss) / (count + 1);
    if (progress === 1 || progress - (curves.loss.at(-1)?.[0] ?? -1) >= 1 / MOST_POINTS) {
      if (Number.isFinite(mean)) curves.loss.push([progress, mean]);
      this.#losses = { sum: 0, count: 0 };
    }
    [this.progress, this.hasStepped] = [progress, true];
    this.report({
      stage: 'training',
      share: progress,
      progress,
      loss: mean,
      epoch,
      epochs,
      secondsLeft,
      examplesPerSecond,
    });
  }
}
