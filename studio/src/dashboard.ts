// The live figures and curves of a run.
import type { Evaluation, StepReport } from 'gradlet';
import { type Curves, drawCurves } from './chart.ts';
import { byId, show } from './dom.ts';
import { duration, percent } from './words.ts';

/** Each point of the training curve is the mean of its steps. */
const MOST_POINTS = 200;
const REDRAW_MILLISECONDS = 100;

export class Dashboard {
  readonly curves: Curves;
  #losses: number[] = [];
  #drawnAt = 0;

  constructor(curves: Curves = { loss: [], heldOutLoss: [], accuracy: [] }) {
    this.curves = curves;
    for (const id of ['epoch', 'loss', 'accuracy', 'speed', 'time-left']) show(id, '–');
    byId<HTMLProgressElement>('progress').value = curves.loss.at(-1)?.[0] ?? 0;
    drawCurves(curves);
  }

  addStep({ loss, progress = 0, epoch, epochs, examplesPerSecond, secondsLeft = 0 }: StepReport): void {
    // A resumed run may be behind its curves.
    for (const points of Object.values(this.curves)) while ((points.at(-1)?.[0] ?? 0) >= progress) points.pop();
    this.#losses.push(loss);
    const mean = this.#losses.reduce((sum, value) => sum + value) / this.#losses.length;
    if (progress === 1 || progress - (this.curves.loss.at(-1)?.[0] ?? -1) >= 1 / MOST_POINTS) {
      if (Number.isFinite(mean)) this.curves.loss.push([progress, mean]);
      this.#losses = [];
    }
    if (progress < 1 && performance.now() - this.#drawnAt < REDRAW_MILLISECONDS) return;
    this.#drawnAt = performance.now();
    byId<HTMLProgressElement>('progress').value = progress;
    show('epoch', `${epoch} of ${epochs}`);
    show('loss', mean.toPrecision(3));
    show(
      'speed',
      examplesPerSecond < 10 ? examplesPerSecond.toFixed(1) : Math.round(examplesPerSecond).toLocaleString('en'),
    );
    show('time-left', duration(secondsLeft));
    drawCurves(this.curves);
  }

  addScore(progress: number, { loss, accuracy }: Evaluation): void {
    if (Number.isFinite(loss)) this.curves.heldOutLoss.push([progress, loss]);
    if (accuracy !== undefined) {
      this.curves.accuracy.push([progress, accuracy]);
      show('accuracy', percent(accuracy));
    }
    drawCurves(this.curves);
  }
}
