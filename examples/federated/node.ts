// A node in a Node process. Usage: node.ts SITE INDEX COUNT
import { env } from 'gradlet';
import type { RoundReport } from 'gradlet/federated';
import { fetchShare } from './share.ts';
import { takePart } from './take-part.ts';

const [site = '', index, count] = process.argv.slice(2);
// Many of these may share the machine.
env.wasm.numThreads = 1;

// Tabs take their shares from the start of the data, so these take theirs from its end.
const shares = Math.max(Number(count), 20);
const share = await fetchShare(site, shares - 1 - Number(index), shares);
const reports: RoundReport[] = [];
await takePart(site, share, { onRound: (report) => reports.push(report) });

const rounds = reports.filter(({ type }) => type === 'train').length;
const perRound = (key: 'bytesReceived' | 'bytesSent'): string =>
  `${(reports.reduce((sum, report) => sum + report[key], 0) / rounds / 1000).toFixed(1)} kB`;
console.log(
  `Node ${index}: ${rounds} round(s) on ${reports[0]?.examples} digits, each with ${perRound('bytesReceived')} received ` +
    `and ${perRound('bytesSent')} sent. The shared model scores ${(100 * (reports.at(-1)?.accuracy ?? 0)).toFixed(1)}%.`,
);
