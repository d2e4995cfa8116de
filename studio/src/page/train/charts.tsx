// The curves of a run.
import { shortAmount } from '../../common/words.ts';
import type { Curves } from '../../project/schema.ts';

const PLOT = { left: 48, top: 8, width: 306, height: 134 };

type Series = { name: string; class: string; points: Curves['loss'] };

/** Round numbers that span the range. */
function ticksFor(lowest: number, highest: number): number[] {
  const rough = (highest - lowest || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(lowest / step);
  const length = Math.max(2, Math.ceil(highest / step - 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function Chart({
  title,
  ticks,
  textOf,
  series,
}: {
  title: string;
  ticks: number[];
  textOf(tick: number): string;
  series: Series[];
}) {
  const [bottom = 0, top = 1] = [ticks[0], ticks.at(-1)];
  const { left, width, height } = PLOT;
  const yOf = (value: number): number => PLOT.top + (height * (top - value)) / (top - bottom);
  const drawn = series.filter(({ points }) => points.length > 0);
  if (drawn.length === 0) return null;
  return (
    <figure class="chart">
      <figcaption>
        {title}
        {drawn.map(({ name, class: style }) => (
          <span key={name} class={`key ${style}`}>
            {name}
          </span>
        ))}
      </figcaption>
      <svg viewBox="0 0 360 150" role="img" aria-label={`${title} over the run`}>
        {ticks.map((tick) => (
          <g key={tick}>
            <line x1={left} x2={left + width} y1={yOf(tick)} y2={yOf(tick)} />
            <text x={left - 5} y={yOf(tick) + 3}>
              {textOf(tick)}
            </text>
          </g>
        ))}
        {drawn.map(({ name, class: style, points }) => (
          <polyline
            key={name}
            class={style}
            points={points.map(([x, y]) => `${left + x * width},${yOf(y)}`).join(' ')}
          />
        ))}
      </svg>
    </figure>
  );
}

export function Charts({ curves: { loss, heldOutLoss, accuracy } }: { curves: Curves }) {
  const losses = [...loss, ...heldOutLoss].map(([, value]) => value);
  const extreme = (pick: (a: number, b: number) => number): number => losses.reduce((a, b) => pick(a, b), 0);
  const lossSeries = [
    { name: 'learned', class: 'training', points: loss },
    { name: 'unseen', class: 'held-out', points: heldOutLoss },
  ];
  return (
    <div class="charts">
      <Chart
        title="Loss (lower is better)"
        ticks={ticksFor(extreme(Math.min), extreme(Math.max))}
        textOf={shortAmount}
        series={lossSeries}
      />
      <Chart
        title="Accuracy"
        ticks={ticksFor(0, 1)}
        textOf={(share) => `${100 * share}%`}
        series={[{ name: 'unseen', class: 'held-out', points: accuracy }]}
      />
    </div>
  );
}
