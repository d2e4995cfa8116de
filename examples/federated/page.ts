// A node in a tab, which plots the shared model's accuracy.
import { env } from 'gradlet';
import type { FederationStatus } from 'gradlet/federated';
import uPlot from 'uplot';
import { fetchShare } from './share.ts';
import { takePart } from './take-part.ts';

const SHARES = 20;

const STATES: Record<FederationStatus['state'], string> = {
  joining: 'Joining…',
  waiting: 'Waiting for the server and the other nodes…',
  receiving: 'Receiving the shared model…',
  training: 'Training on this tab’s digits…',
  evaluating: 'Scoring the shared model…',
  sending: 'Replying…',
  left: 'This tab has left the federation.',
};

const byId = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;

/** The first share that no other tab holds. A lock lasts until its tab closes. */
function claimShare(index = 0): Promise<number> {
  return new Promise((resolve) => {
    navigator.locks.request(`share ${index}`, { ifAvailable: true }, (lock) => {
      resolve(lock ? index % SHARES : claimShare(index + 1));
      return lock && new Promise(() => undefined);
    });
  });
}

function showShare(index: number, counts: readonly number[]): void {
  const total = counts.reduce((sum, count) => sum + count);
  byId('share').textContent = `This tab has share ${index + 1}: ${total} digits`;
  for (const [digit, count] of counts.entries()) {
    const bar = byId('digits').appendChild(document.createElement('li'));
    bar.textContent = String(digit);
    bar.title = `${count} examples`;
    bar.style.borderTopWidth = `${(64 * count) / Math.max(...counts)}px`;
  }
}

function makeChart(): uPlot {
  const options: uPlot.Options = {
    width: byId('chart').clientWidth,
    height: 280,
    scales: { x: { time: false, range: (_, __, last) => [0, Math.max(last, 5)] }, y: { range: [0, 100] } },
    axes: [
      { label: 'Round', incrs: [1, 2, 5, 10, 50, 100] },
      { values: (_, ticks) => ticks.map((tick) => `${tick}%`) },
    ],
    series: [{ label: 'Round' }, { label: 'Accuracy (%)', stroke: '#2563eb', width: 2 }],
  };
  return new uPlot(options, [[], []], byId('chart'));
}

async function main(): Promise<void> {
  env.wasm.proxy = true;
  const index = await claimShare();
  const share = await fetchShare(location.href, index, SHARES);
  showShare(index, share.counts);

  const [chart, rounds, scores] = [makeChart(), [] as number[], [] as number[]];
  const session = await takePart(location.href, share, {
    onStatus({ state, error }) {
      byId('status').textContent = error ? `${error.message} Trying again…` : STATES[state];
    },
    onRound({ round = 0, accuracy }) {
      if (accuracy === undefined) return;
      rounds.push(round);
      scores.push(100 * accuracy);
      chart.setData([rounds, scores]);
      byId('score').textContent = `The shared model scores ${(100 * accuracy).toFixed(1)}% after round ${round}`;
    },
  });
  const model = new Blob([(await session.exportModel()) as BlobPart]);
  Object.assign(byId('download'), { href: URL.createObjectURL(model), hidden: false });
  byId('status').textContent = 'The run has ended.';
}

main().catch((error) => {
  byId('status').textContent = String(error);
});
