// A model's preprocessor_config.json, and the numbers that it makes of pixels.
import { invalidArgument } from '../../base/errors.js';

export interface Size {
  width: number;
  height: number;
}

/** The settings that transformers.js and Python read alike. The result is saved with these. */
export interface Preprocessing {
  image_processor_type: 'ViTImageProcessor';
  do_resize: true;
  size: Size | { shortest_edge: number };
  /** Pillow's number of a filter. */
  resample: number;
  do_center_crop: true;
  crop_size: Size;
  rescale_factor: number;
  do_normalize: true;
  image_mean: number[];
  image_std: number[];
  do_flip_channel_order: boolean;
}

export interface Pixels extends Size {
  data: Uint8Array | Uint8ClampedArray;
  /** Red, green and blue come first. */
  channels: number;
}

type GivenSize = number | Partial<Size & { shortest_edge: number }>;

export interface PreprocessorConfig {
  image_processor_type?: string;
  feature_extractor_type?: string;
  size?: GivenSize;
  crop_size?: GivenSize;
  crop_pct?: number;
  resample?: number;
  do_center_crop?: boolean;
  do_rescale?: boolean;
  rescale_factor?: number;
  do_normalize?: boolean;
  image_mean?: number | number[];
  image_std?: number | number[];
  include_top?: boolean;
  do_flip_channel_order?: boolean;
}

const edgeOf = (size?: GivenSize): number | undefined => (typeof size === 'number' ? size : size?.shortest_edge);

function boxOf(size?: GivenSize): Size {
  const { width = edgeOf(size), height = edgeOf(size) } = typeof size === 'object' && size ? size : {};
  if (width && height && width * height <= 2 ** 24) return { width, height };
  throw invalidArgument("The model's preprocessor_config.json gives no size that pictures can be brought to.");
}

function geometryOf(config: PreprocessorConfig): Pick<Preprocessing, 'size' | 'crop_size'> {
  const { size, do_center_crop } = config;
  const [type = '', edge, box] = [
    config.image_processor_type ?? config.feature_extractor_type,
    edgeOf(size),
    boxOf(size),
  ];
  // ConvNeXt's processor, which ResNets share, has its crop built in. From 384 pixels on it stretches instead.
  if (type.startsWith('ConvNext') && edge)
    return {
      size: edge < 384 ? { shortest_edge: Math.floor(edge / (config.crop_pct ?? 0.875)) } : box,
      crop_size: box,
    };
  // In older files the size is one number. It is a square's side, except where a processor goes by the shortest edge.
  const isByEdge = typeof size !== 'number' || /^(CLIP|Bit|Mobile)/.test(type);
  return {
    size: edge && isByEdge ? { shortest_edge: edge } : box,
    crop_size: do_center_crop ? boxOf(config.crop_size) : box,
  };
}

export function preprocessingOf(config: PreprocessorConfig): Preprocessing {
  const perChannel = (given: number | number[] | undefined, neutral: number): number[] =>
    [0, 1, 2].map(
      (channel) => (config.do_normalize ? ([given].flat().at(channel) ?? [given].flat()[0]) : neutral) ?? neutral,
    );
  return {
    image_processor_type: 'ViTImageProcessor',
    do_resize: true,
    do_center_crop: true,
    ...geometryOf(config),
    resample: config.resample ?? 2,
    rescale_factor: config.do_rescale === false ? 1 : (config.rescale_factor ?? 1 / 255),
    do_normalize: true,
    image_mean: perChannel(config.image_mean, 0),
    // EfficientNet's processor divides twice.
    image_std: perChannel(config.image_std, 1).map((deviation) => (config.include_top ? deviation ** 2 : deviation)),
    do_flip_channel_order: config.do_flip_channel_order ?? false,
  };
}

export function resizedSize({ size }: Preprocessing, { width, height }: Size): Size {
  if (!('shortest_edge' in size)) return size;
  if (Math.max(width, height) > 100 * Math.min(width, height))
    throw new Error(`at ${width} by ${height} pixels, it is past the limit of 100 to 1`);
  const scaled = (side: number): number =>
    Math.floor(Number(((side * size.shortest_edge) / Math.min(width, height)).toFixed(2)));
  return { width: scaled(width), height: scaled(height) };
}

/** Writes the middle of the picture to `planes`, channel by channel. With `random`, it is a little shifted and dimmed. */
export function writePlanes(
  planes: Float32Array,
  pixels: Pixels,
  settings: Preprocessing,
  random?: () => number,
): void {
  const { width, height } = settings.crop_size;
  const jitter = (most: number): number => (random ? (2 * random() - 1) * most : 0);
  const left = Math.trunc((pixels.width - width) / 2) + Math.round(jitter(width / 16));
  const top = Math.trunc((pixels.height - height) / 2) + Math.round(jitter(height / 16));
  const scale = settings.rescale_factor * (1 + jitter(0.1));
  for (let channel = 0; channel < 3; channel++) {
    const [mean = 0, deviation = 1] = [settings.image_mean[channel], settings.image_std[channel]];
    let next = (settings.do_flip_channel_order ? 2 - channel : channel) * width * height;
    for (let y = top; y < top + height; y++) {
      for (let x = left; x < left + width; x++) {
        const isInside = x >= 0 && x < pixels.width && y >= 0 && y < pixels.height;
        const value = isInside ? (pixels.data[(y * pixels.width + x) * pixels.channels + channel] as number) : 0;
        planes[next++] = (value * scale - mean) / deviation;
      }
    }
  }
}
