// How images are laid out and scaled.
import type { ValueDescription } from 'gradlet';
import type { Numbers } from '../../../../js/src/data/npy.ts';
import { quoted, shapeText } from '../../common/words.ts';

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

/** How a model with these inputs takes pictures, or in words why it cannot. */
export function imageLayoutFor(
  [input, ...others]: readonly ValueDescription[],
  freeSize: number,
): PixelLayout | string {
  if (!input || others.length > 0) return 'Pictures need a model with one input. Use an .npz file for this one.';
  const { name, dims } = input;
  const misfit = `The model’s input ${quoted(name)} has the shape ${shapeText(dims)}, which is not that of pictures.`;
  return (dims && layoutOf(dims.slice(1), freeSize)) ?? `${misfit} Use an .npz file.`;
}

export const dimsOf = ({ width, height, channels, channelsLast }: PixelLayout): number[] =>
  channelsLast ? [height, width, channels] : [channels, height, width];

/** Fills the frame with the middle of the picture. What is transparent becomes white. */
export function pixelReader(layout: PixelLayout): (file: Blob, row: Uint8Array) => Promise<void> {
  const { width, height, channels, channelsLast } = layout;
  const pen = new OffscreenCanvas(width, height).getContext('2d', {
    willReadFrequently: true,
  }) as OffscreenCanvasRenderingContext2D;
  Object.assign(pen, { fillStyle: 'white', imageSmoothingQuality: 'high' });
  return async (file, row) => {
    const picture = await createImageBitmap(file);
    const scale = Math.max(width / picture.width, height / picture.height);
    const [across, down] = [scale * picture.width, scale * picture.height];
    pen.fillRect(0, 0, width, height);
    pen.drawImage(picture, (width - across) / 2, (height - down) / 2, across, down);
    picture.close();
    const { data } = pen.getImageData(0, 0, width, height);
    for (let pixel = 0; pixel < width * height; pixel++) {
      const colour = (channel: number): number => data[4 * pixel + channel] as number;
      for (let channel = 0; channel < channels; channel++) {
        row[channelsLast ? pixel * channels + channel : channel * width * height + pixel] =
          channels === 1 ? Math.round(0.299 * colour(0) + 0.587 * colour(1) + 0.114 * colour(2)) : colour(channel);
      }
    }
  };
}

/** Bytes go from 0 to 255, and other pixels from 0 to 1. */
export function toImageData(pixels: Numbers, { width, height, channels, channelsLast }: PixelLayout): ImageData {
  const image = new ImageData(width, height);
  const scale = pixels instanceof Uint8Array ? 1 : 255;
  image.data.fill(255);
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let colour = 0; colour < 3; colour++) {
      const channel = colour % channels;
      image.data[4 * pixel + colour] =
        scale * (pixels[channelsLast ? pixel * channels + channel : channel * width * height + pixel] as number);
    }
  }
  return image;
}

export async function dataUrlOf(image: ImageData): Promise<string> {
  const canvas = new OffscreenCanvas(image.width, image.height);
  canvas.getContext('2d')?.putImageData(image, 0, 0);
  const bytes = new Uint8Array(await (await canvas.convertToBlob()).arrayBuffer());
  return `data:image/png;base64,${btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''))}`;
}
