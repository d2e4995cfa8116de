// A rough forecast of a run, from the arithmetic that it needs and the measured speed of this device.
import type { Estimate } from '../../common/messages.ts';
import type { Settings } from '../../project/schema.ts';
import { BASE_MEMORY, deviceSpeed, SECONDS_TO_DECODE } from '../device.ts';
import { meanOf } from '../scoring.ts';
import type { Course } from './course.ts';

const LETTERS_IN_A_TOKEN = 4;
const SECONDS_TO_LOAD_A_BYTE = 3e-8;
/** Whole models reach about this share of the speed of one large matrix product. */
const EFFICIENCY = 0.5;

interface Work {
  /** Operations to run one example forward. A training step takes three times as many. */
  forward: number;
  /** How many examples a default fit trains on, within a range of epochs. */
  seen: [examples: number, leastEpochs: number, mostEpochs: number];
  /** Beside the arithmetic, for each example. */
  seconds?: number;
}

function workOf({ task, training, describe, columns }: Course, bytes: number): Work {
  const tokens = (extra: (item: Course['training'][0]) => string): number =>
    meanOf(training.slice(0, 1000).map((item) => Math.min(256, 4 + extra(item).length / LETTERS_IN_A_TOKEN)));
  if (columns)
    return { forward: 256 * (128 + 4 * (columns.features?.length ?? 0)), seen: [100_000, 12, 150], seconds: 5e-6 };
  // About half of a small text model is its vocabulary, which costs nothing to run.
  if (task === 'text-classification') return { forward: (bytes / 4) * tokens(describe), seen: [4800, 2, 10] };
  // A chat model's weights take about a byte each, and its template adds some thirty tokens.
  if (task === 'text-generation')
    return { forward: 2 * bytes * (30 + tokens((item) => describe(item) + item.label)), seen: [240, 2, 20] };
  if (bytes === 0) return { forward: 7e6, seen: [19_200, 6, 40], seconds: SECONDS_TO_DECODE };
  return { forward: (bytes / 2) * 257, seen: [4800, 2, 10], seconds: 4 * SECONDS_TO_DECODE };
}

/** `bytes` is the size of the pretrained model, and `tunes` says whether more than a head is trained. */
export async function estimateCourse(
  course: Course,
  { epochs }: Settings,
  bytes: number,
  tunes: boolean,
): Promise<Pick<Estimate, 'seconds' | 'memoryBytes'>> {
  const speed = EFFICIENCY * (await deviceSpeed());
  const { forward, seen, seconds = 0 } = workOf(course, bytes);
  const count = course.training.length;
  const passes = tunes ? (epochs ?? Math.max(seen[1], Math.min(seen[2], seen[0] / count))) : 0;
  const running = (count + course.heldOut.length) * (forward / speed + seconds);
  const training = passes * count * ((3 * forward) / speed + seconds);
  return {
    seconds: 1 + bytes * SECONDS_TO_LOAD_A_BYTE + running + training,
    memoryBytes: BASE_MEMORY + (tunes ? 6 : 4) * bytes + 2000 * count,
  };
}
