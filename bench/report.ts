// The benchmark's results as tables and as a chart.
import type { ProfileEntry } from 'gradlet';
import { type Contender, NAMES } from './entrants.ts';
import type { Quality } from './qualities.ts';
import type { Result } from './race.ts';

const short = (value: number): string => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const row = (...cells: (string | number)[]): string => `| ${cells.join(' | ')} |`;

export const RESULT_HEADER =
  '| Workload | Threads | Engine | ms per step | GFLOP/s | MB | Speed |\n|---|--:|---|--:|--:|--:|--:|';
export const QUALITY_HEADER = '| Measure | Workload | Ratio | |\n|---|---|--:|---|';

export function describeResult({
  workload,
  threads,
  contender,
  median,
  fastest,
  slowest,
  gigaflops,
  megabytes,
  speed,
}: Result): string {
  const time = fastest === slowest ? short(median) : `${short(median)} (${short(fastest)}–${short(slowest)})`;
  return row(
    workload,
    threads,
    NAMES[contender],
    time,
    gigaflops.toFixed(1),
    megabytes.toFixed(0),
    `${speed.toFixed(2)}x`,
  );
}

export const describeQuality = ({ what, workload, value, detail }: Quality): string =>
  row(what, workload, value.toFixed(2), detail);

export function describeProfile(entries: readonly ProfileEntry[]): string {
  const lines = entries.map(({ computation, node, kernel, flops, calls, milliseconds }) => {
    const each = milliseconds / calls;
    const rate = flops > 0 ? (flops / each / 1e6).toFixed(1) : '';
    return each < 0.005
      ? ''
      : `${each.toFixed(3).padStart(8)} ${rate.padStart(8)}  ${kernel.padEnd(44)} ${computation} ${node}\n`;
  });
  return `      ms  GFLOP/s\n${lines.join('')}`;
}

const COLOURS = new Map<Contender, string>([
  ['plain', '#0b6bcb'],
  ['peer', '#e08a1e'],
  ['jax', '#7a9a3a'],
  ['tfjs', '#9a6fb0'],
]);

/** The browser's engines on one thread, as bars of GFLOP/s. */
export function drawChart(results: readonly Result[]): string {
  const [left, barHeight, fullWidth] = [90, 13, 440];
  const shown = results.filter(({ threads, contender }) => threads === 1 && COLOURS.has(contender));
  const scale = fullWidth / Math.max(...shown.map(({ gigaflops }) => gigaflops));
  const box = (x: number, y: number, width: number, colour: string): string =>
    `<rect x="${x}" y="${y}" width="${width.toFixed(1)}" height="${barHeight - 2}" fill="${colour}"/>`;
  const label = (x: number, y: number, text: string): string =>
    `<text x="${x.toFixed(0)}" y="${y + barHeight - 3}">${text}</text>`;

  const parts = [label(10, 8, 'Training in Chromium on one thread: GFLOP/s, and milliseconds per step')];
  let x = left;
  for (const [contender, colour] of COLOURS) {
    parts.push(box(x, 30, barHeight, colour), label(x + barHeight + 4, 30, NAMES[contender]));
    x += 36 + 6 * NAMES[contender].length;
  }
  let y = 42;
  for (const [workload, group] of Map.groupBy(shown, (result) => result.workload)) {
    y += barHeight;
    parts.push(label(10, y, workload));
    for (const [contender, colour] of COLOURS) {
      const result = group.find((each) => each.contender === contender);
      if (result === undefined) continue;
      const width = result.gigaflops * scale;
      parts.push(
        box(left, y, width, colour),
        label(left + width + 5, y, `${result.gigaflops.toFixed(1)} (${short(result.median)} ms)`),
      );
      y += barHeight;
    }
  }
  const size = `width="${left + fullWidth + 110}" height="${y + 10}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="11">\n<title>Training speed in Chromium</title>\n<rect ${size} fill="white"/>\n${parts.join('\n')}\n</svg>\n`;
}
