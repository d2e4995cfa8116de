// Convolutions and pools.
import { count, flag, optional, perAxis } from '../arguments.js';
import { demand } from '../mistakes.js';
import { type Dim, isKnown, unknownDim } from '../values/dims.js';
import type { Attributes } from '../values/graph.js';
import type { Value } from '../values/value.js';
import { layer, requireImages, stateless } from './layer.js';
import { defaultWeights } from './linear.js';

type Sizes = readonly number[];

/** Named as ONNX's attributes. `pads` has all the beginnings, and then all the ends. */
type Windows = {
  kernel_shape: Sizes;
  strides: Sizes;
  pads: Sizes;
  dilations?: Sizes;
  output_padding?: Sizes;
  ceil_mode?: boolean;
};

/** Slides windows over `x`. With `output_padding`, they slide over the result, as in a transposed convolution. */
function slide(
  name: string,
  x: Value,
  others: (Value | undefined)[],
  channels: Dim,
  windows: Windows & Attributes,
): Value {
  const { kernel_shape, strides, pads, dilations, output_padding, ceil_mode } = windows;
  const sizes = strides.map((stride, axis) => {
    const size = x.size(axis + 2);
    if (!isKnown(size)) return unknownDim();
    const [before = 0, after = 0] = [pads[axis], pads[axis + strides.length]];
    const overhang = ((kernel_shape[axis] as number) - 1) * (dilations?.[axis] ?? 1) - before - after;
    const steps = output_padding
      ? (size - 1) * stride + overhang + (output_padding[axis] as number)
      : Math[ceil_mode ? 'ceil' : 'floor']((size - 1 - overhang) / stride);
    demand(steps >= 0, 'input', 'large enough for the kernel', x);
    // The last window must not start in the padding.
    return ceil_mode && steps * stride >= size + before ? steps : steps + 1;
  });
  return x.apply(name, others, windows, [x.size(0), channels, ...sizes]);
}

const filters = (rank: number) => ({
  inChannels: count(),
  outChannels: count(),
  kernelSize: perAxis(rank),
  stride: perAxis(rank, 1),
});

interface Filters {
  inChannels: number;
  outChannels: number;
  kernelSize: Sizes;
  stride: Sizes;
  padding: Sizes | 'same';
  outputPadding?: Sizes;
  dilation: Sizes;
  groups: number;
  bias: boolean;
}

function convolve({
  inChannels,
  outChannels,
  kernelSize,
  stride,
  padding,
  outputPadding,
  dilation,
  groups,
  bias,
}: Filters) {
  demand(inChannels % groups === 0 && outChannels % groups === 0, 'groups', 'a divisor of the channels', groups);
  demand(padding !== 'same' || Math.max(...stride) === 1, 'stride', "1 for the padding 'same'", stride);
  const halves = kernelSize.map((size, axis) => ((size - 1) * (dilation[axis] as number)) / 2);
  const pads = padding === 'same' ? [...halves.map(Math.floor), ...halves.map(Math.ceil)] : [...padding, ...padding];
  const channels = outputPadding ? [inChannels, outChannels / groups] : [outChannels, inChannels / groups];
  const weights = defaultWeights([...channels, ...kernelSize], bias && outChannels);
  const forward = (x: Value): Value =>
    slide(
      outputPadding ? 'ConvTranspose' : 'Conv',
      requireImages(x, stride.length, inChannels),
      [weights.weight, weights.bias],
      outChannels,
      {
        kernel_shape: kernelSize,
        strides: stride,
        pads,
        dilations: dilation,
        output_padding: outputPadding,
        group: groups,
      },
    );
  return Object.assign(forward, weights);
}

export const convolution = (rank: number) =>
  layer(
    `conv${rank}d`,
    {
      ...filters(rank),
      padding: (given: number | Sizes | 'same' | 'valid' | undefined, name: string) =>
        given === 'same' ? given : perAxis(rank, 0, 0)(given === 'valid' ? 0 : given, name),
      dilation: perAxis(rank, 1),
      groups: count(1),
      bias: flag(true),
    },
    convolve,
  );

export const transposedConvolution = (rank: number) =>
  layer(
    `convTranspose${rank}d`,
    {
      ...filters(rank),
      padding: perAxis(rank, 0, 0),
      outputPadding: perAxis(rank, 0, 0),
      groups: count(1),
      bias: flag(true),
      dilation: perAxis(rank, 1),
    },
    convolve,
  );

const pooling = (rank: number) => ({
  kernelSize: perAxis(rank),
  stride: optional(perAxis(rank)),
  padding: perAxis(rank, 0, 0),
});

interface Pooling {
  kernelSize: Sizes;
  stride: Sizes | undefined;
  padding: Sizes;
  dilation?: Sizes;
  ceilMode: boolean;
  countIncludePad?: boolean;
}

const pool = (
  { kernelSize, stride = kernelSize, padding, dilation, ceilMode, countIncludePad }: Pooling,
  x: Value,
): Value =>
  slide(dilation ? 'MaxPool' : 'AveragePool', requireImages(x, stride.length), [], x.size(1), {
    kernel_shape: kernelSize,
    strides: stride,
    pads: [...padding, ...padding],
    dilations: dilation,
    ceil_mode: ceilMode,
    count_include_pad: countIncludePad,
  });

export const maxPool = (rank: number) =>
  stateless(`maxPool${rank}d`, { ...pooling(rank), dilation: perAxis(rank, 1), ceilMode: flag(false) }, pool);

export const averagePool = (rank: number) =>
  stateless(`avgPool${rank}d`, { ...pooling(rank), ceilMode: flag(false), countIncludePad: flag(true) }, pool);

/** The output's sizes must divide the input's. */
export const adaptivePool = (rank: number) =>
  stateless(`adaptiveAvgPool${rank}d`, { outputSize: perAxis(rank) }, ({ outputSize }, input) =>
    outputSize.reduce(
      (x, parts, axis) => x.unflatten(axis + 2, [parts, -1]).mean(axis + 3),
      requireImages(input, rank),
    ),
  );
