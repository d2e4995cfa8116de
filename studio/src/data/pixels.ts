// How images are laid out and scaled.
import type { ValueDescription } from 'gradlet';
import { shapeText } from '../words.ts';

/** For each of red, green and blue, on a scale of 0 to 255. */
export const NORMALISATIONS = {
  unit: { mean: [0, 0, 0], deviation: [255, 255, 255] },
  signed: { mean: [127.5, 127.5, 127.5], deviation: [127.5, 127.5, 127.5] },
  imagenet: { mean: [123.675, 116.28, 103.53], deviation: [58.395, 57.12, 57.375] },
  raw: { mean: [0, 0, 0], deviation: [1, 1, 1] },
};

export type Normalisation = keyof typeof NORMALISATIONS;

export interface PixelLayout {
  width: number;
  height: number;
  channels: number;
  channelsLast: boolean;
}

const isChannelCount = (size: unknown): size is number => size === 1 || size === 3;

/** What one example of these sizes would be as an image. Symbolic sizes become `freeSize`. */
export function layoutOf(dims: readonly (number | string)[], freeSize = 0): PixelLayout | undefined {
  const [first = 0, second = 0, third = 0] = dims.map((size) =>
    typeof size === 'number' && size > 0 ? size : freeSize,
  );
  if (dims.length === 1) {
    const side = Math.sqrt(first);
    return Number.isInteger(side) && side > 4
      ? { height: side, width: side, channels: 1, channelsLast: false }
      : undefined;
  }
  if (dims.length === 2) return { height: first, width: second, channels: 1, channelsLast: false };
  if (dims.length !== 3) return undefined;
  if (isChannelCount(dims[0])) return { channels: first, height: second, width: third, channelsLast: false };
  if (isChannelCount(dims[2])) return { height: first, width: second, channels: third, channelsLast: true };
  // Hub exports leave even the number of channels open.
  return typeof dims[0] === 'string' ? { channels: 3, height: second, width: third, channelsLast: false } : undefined;
}

export function imageLayoutFor({ name, dims }: ValueDescription, freeSize: number): PixelLayout {
  const layout = dims && layoutOf(dims.slice(1), freeSize);
  if (!layout)
    throw new Error(`The model's input ${name} has the shape ${shapeText(dims)}, which is not that of images.`);
  return layout;
}

export function toImageData(
  pixels: ArrayLike<number>,
  { width, height, channels, channelsLast }: PixelLayout,
): ImageData {
  const image = new ImageData(width, height);
  image.data.fill(255);
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let colour = 0; colour < 3; colour++) {
      const channel = colour % channels;
      image.data[4 * pixel + colour] = pixels[
        channelsLast ? pixel * channels + channel : channel * width * height + pixel
      ] as number;
    }
  }
  return image;
}
