// Decodes a picture upright and resizes it. On each host this takes the steps that transformers.js takes there, since
// another filter would give the shipped model other pixels than it was trained on.
import { ErrorCode, GradletError } from '../../base/errors.js';
import { isNode } from '../../base/host.js';
import { type Pixels, type Preprocessing, resizedSize } from './preprocessing.js';

export type Decode = (file: Uint8Array<ArrayBuffer>, settings: Preprocessing) => Promise<Pixels>;

const MOST_PIXELS = 2 ** 28;
const [NEAREST, LANCZOS, BICUBIC] = [0, 1, 3];

const decodeInPage: Decode = async (file, settings) => {
  const bitmap = await createImageBitmap(new Blob([file]));
  try {
    const { width, height } = resizedSize(settings, bitmap);
    const context = new OffscreenCanvas(width, height).getContext('2d') as OffscreenCanvasRenderingContext2D;
    context.drawImage(bitmap, 0, 0, width, height);
    return { data: context.getImageData(0, 0, width, height).data, width, height, channels: 4 };
  } finally {
    bitmap.close();
  }
};

export async function loadDecoder(): Promise<Decode> {
  if (!isNode) return decodeInPage;
  // The name is computed, so that bundlers for browsers leave it alone.
  const specifier = ['sharp'].join();
  const { default: sharp }: typeof import('sharp') = await import(
    /* webpackIgnore: true */ /* @vite-ignore */ specifier
  ).catch((cause) => {
    throw new GradletError(ErrorCode.fail, "Under Node, pictures need the package sharp. Run 'npm install sharp'.", {
      cause,
    });
  });
  return async (file, settings) => {
    const upright = sharp(file, { limitInputPixels: MOST_PIXELS, failOn: 'error' })
      .rotate()
      .toColourspace('srgb')
      .removeAlpha();
    const { data, info } = await upright.raw().toBuffer({ resolveWithObject: true });
    const { width, height } = resizedSize(settings, info);
    if (width === info.width && height === info.height) return { data, ...info };
    const whole = sharp(data, { raw: { width: info.width, height: info.height, channels: info.channels } });
    const interpolator =
      settings.resample === NEAREST ? 'nearest' : settings.resample === BICUBIC ? 'bicubic' : 'bilinear';
    const resized =
      settings.resample === LANCZOS
        ? whole.resize({ width, height, fit: 'fill', kernel: 'lanczos3' })
        : whole.affine([width / info.width, 0, 0, height / info.height], { interpolator });
    const result = await resized.raw().toBuffer({ resolveWithObject: true });
    return { data: result.data, ...result.info };
  };
}
