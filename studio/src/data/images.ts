// Reads folders of images, each named after its class.
import { baseName, folderOf, type NamedFile } from '../files.ts';
import { counted } from '../words.ts';
import { type Column, classColumn } from './column.ts';
import type { PixelLayout } from './pixels.ts';

const DECODED_AT_ONCE = 8;

export interface Images {
  pixels: Column;
  labels: Column;
  skipped: number;
}

/** Files beside the classes' folders, or in hidden ones, belong to no class. */
function filesInClasses(files: readonly NamedFile[]): NamedFile[] {
  const visible = files.filter(({ path }) => !/(^|\/)(\.|__MACOSX\/)/.test(path));
  const folders = [...new Set(visible.map(({ path }) => folderOf(path)))];
  const top = folders.find((folder) => folders.length > 1 && folders.every((other) => other.startsWith(folder)));
  return visible.filter(({ path }) => ![top, ''].includes(folderOf(path))).sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Fills the frame with the middle of the picture. What is transparent becomes white. */
function writePixels(
  picture: ImageBitmap,
  canvas: OffscreenCanvasRenderingContext2D,
  layout: PixelLayout,
  row: Uint8Array,
): void {
  const { width, height, channels, channelsLast } = layout;
  const scale = Math.max(width / picture.width, height / picture.height);
  const [across, down] = [scale * picture.width, scale * picture.height];
  canvas.fillRect(0, 0, width, height);
  canvas.drawImage(picture, (width - across) / 2, (height - down) / 2, across, down);
  const { data } = canvas.getImageData(0, 0, width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const colour = (channel: number): number => data[4 * pixel + channel] as number;
    for (let channel = 0; channel < channels; channel++) {
      row[channelsLast ? pixel * channels + channel : channel * width * height + pixel] =
        channels === 1 ? Math.round(0.299 * colour(0) + 0.587 * colour(1) + 0.114 * colour(2)) : colour(channel);
    }
  }
}

export async function readImages(
  files: readonly NamedFile[],
  layout: PixelLayout,
  onProgress: (text: string) => void,
): Promise<Images> {
  const { width, height, channels, channelsLast } = layout;
  const candidates = filesInClasses(files);
  const rowSize = width * height * channels;
  const values = new Uint8Array(candidates.length * rowSize);
  const canvas = new OffscreenCanvas(width, height).getContext('2d', {
    willReadFrequently: true,
  }) as OffscreenCanvasRenderingContext2D;
  Object.assign(canvas, { fillStyle: 'white', imageSmoothingQuality: 'high' });

  const classes: string[] = [];
  for (let start = 0; start < candidates.length; start += DECODED_AT_ONCE) {
    onProgress(`Reading image ${start + 1} of ${candidates.length}…`);
    const group = candidates.slice(start, start + DECODED_AT_ONCE);
    const pictures = await Promise.all(group.map(({ blob }) => createImageBitmap(blob).catch(() => undefined)));
    for (const [index, picture] of pictures.entries()) {
      if (picture === undefined) continue;
      writePixels(picture, canvas, layout, values.subarray(classes.length * rowSize));
      picture.close();
      classes.push(baseName(folderOf((group[index] as NamedFile).path).slice(0, -1)));
    }
  }
  const found = new Set(classes).size;
  if (found < 2) {
    throw new Error(
      `Give at least two folders of images, one for each class. Among ${counted(files.length, 'file')} there ` +
        `${found ? 'is only one' : 'are none'}.`,
    );
  }
  const dims = [classes.length, ...(channelsLast ? [height, width, channels] : [channels, height, width])];
  return {
    pixels: { values: values.subarray(0, classes.length * rowSize), dims },
    labels: classColumn(classes),
    skipped: files.length - classes.length,
  };
}
