// One node's own part of MNIST (LeCun, Cortes and Burges), with more of some digits than of others.
import { type Feeds, Tensor } from 'gradlet';

const PIXELS = 28 * 28;
const SET_SIZES = { train: 60_000, t10k: 10_000 };

export interface Share {
  trainingData: Feeds;
  /** All of the digits alike, so that it shows what the node has learnt from the others. */
  evaluationData: Feeds;
  /** How many training examples it has of each digit. */
  counts: number[];
}

interface Digit {
  pixels: Uint8Array;
  label: number;
}

async function fetchBytes(url: URL, start: number, length: number): Promise<Uint8Array> {
  const response = await fetch(url, { headers: { Range: `bytes=${start}-${start + length - 1}` } });
  if (response.status !== 206) throw new Error(`${url} answered ${response.status}.`);
  return new Uint8Array(await response.arrayBuffer());
}

async function fetchSlice(site: string, set: keyof typeof SET_SIZES, index: number, count: number): Promise<Digit[]> {
  const size = Math.floor(SET_SIZES[set] / count);
  // The files' headers have 16 and 8 bytes.
  const [images, labels] = await Promise.all([
    fetchBytes(new URL(`mnist/${set}-images-idx3-ubyte`, site), 16 + index * size * PIXELS, size * PIXELS),
    fetchBytes(new URL(`mnist/${set}-labels-idx1-ubyte`, site), 8 + index * size, size),
  ]);
  return Array.from(labels, (label, row) => ({ label, pixels: images.subarray(row * PIXELS, (row + 1) * PIXELS) }));
}

function asFeeds(digits: readonly Digit[]): Feeds {
  const input = new Float32Array(digits.length * PIXELS);
  for (const [row, { pixels }] of digits.entries()) input.set(pixels, row * PIXELS);
  return {
    input: new Tensor(
      input.map((value) => value / 255),
      [digits.length, 1, 28, 28],
    ),
    labels: new Tensor(Int32Array.from(digits, ({ label }) => label)),
  };
}

/** From the slice `index` of `count`: all the examples of three to five digits, and a tenth of the rest. */
export async function fetchShare(site: string, index: number, count: number): Promise<Share> {
  const [training, test] = await Promise.all([
    fetchSlice(site, 'train', index, count),
    fetchSlice(site, 't10k', index, count),
  ]);
  const isFavourite = (label: number): boolean => (label + 7 * index) % 10 < 3 + (index % 3);
  const kept = training.filter(({ label }, row) => isFavourite(label) || row % 10 === 0);
  return {
    trainingData: asFeeds(kept),
    evaluationData: asFeeds(test),
    counts: Array.from({ length: 10 }, (_, digit) => kept.filter(({ label }) => label === digit).length),
  };
}
