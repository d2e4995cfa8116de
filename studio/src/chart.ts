// The curves of a run.
import { byId } from './dom.ts';

/** Progress from 0 to 1, and a value. */
export type Point = [number, number];

export type Curves = Record<'loss' | 'heldOutLoss' | 'accuracy', Point[]>;

const PLOT = { left: 38, top: 8, width: 278, height: 134 };

function shape(tag: string, attributes: Record<string, string | number>, text = ''): SVGElement {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/** Round numbers that span the range. */
function ticksFor(lowest: number, highest: number): number[] {
  const rough = (highest - lowest || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(lowest / step);
  const length = Math.max(2, Math.ceil(highest / step - 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(6)));
}

function draw(
  id: string,
  ticks: readonly number[],
  label: (value: number) => string,
  series: Record<string, Point[]>,
): void {
  const [bottom = 0, top = 1] = [ticks[0], ticks.at(-1)];
  const { left, width, height } = PLOT;
  const yOf = (value: number): number => PLOT.top + (height * (top - value)) / (top - bottom);
  const grid = ticks.flatMap((value) => [
    shape('line', { x1: left, x2: left + width, y1: yOf(value), y2: yOf(value) }),
    shape('text', { x: left - 5, y: yOf(value) + 3 }, label(value)),
  ]);
  const lines = Object.entries(series).map(([name, points]) =>
    shape('polyline', { class: name, points: points.map(([x, y]) => `${left + x * width},${yOf(y)}`).join(' ') }),
  );
  byId<SVGElement>(id).replaceChildren(...grid, ...lines);
}

export function drawCurves({ loss, heldOutLoss, accuracy }: Curves): void {
  const losses = [...loss, ...heldOutLoss].map(([, value]) => value);
  const highest = losses.length > 0 ? Math.max(0, ...losses) : 1;
  draw('loss-chart', ticksFor(Math.min(0, ...losses), highest), String, { training: loss, 'held-out': heldOutLoss });
  draw('accuracy-chart', ticksFor(0, 1), (share) => `${100 * share}%`, { 'held-out': accuracy });
}
