// Normalisation and dropout.
import { count, flag, fraction, integer, integers, kind, positive } from '../arguments.js';
import { demand } from '../mistakes.js';
import { elementsOf, fromValues, stored, type Values } from '../tensors.js';
import { replaced } from '../values/dims.js';
import type { Value } from '../values/value.js';
import { layer, requireEnding, requireImages, requireShape, stateless } from './layer.js';

const EPSILON = positive(1e-5);

const scaleAndShift = (dims: readonly number[], trains: boolean, shiftTrains = trains) => ({
  weight: fromValues(trains ? 'parameter' : 'constant', dims, 1, 'weight'),
  bias: fromValues(shiftTrains ? 'parameter' : 'constant', dims, 0, 'bias'),
});

/** `vector`, laid along the axis `dim` of `x`. */
export function alongAxis(x: Value, dim: number, vector: Value): Value {
  const axis = x.axis(dim);
  requireShape(x, replaced(x.shape, axis, vector.size(0)));
  return vector.reshape(x.shape.slice(axis).map((_, index) => (index ? 1 : -1)));
}

export const batchNorm = (rank: number) =>
  layer(
    `batchNorm${rank}d`,
    { numFeatures: count(), eps: EPSILON, momentum: fraction(0.1), affine: flag(true) },
    ({ numFeatures, eps, momentum, affine }) => {
      const weights = scaleAndShift([numFeatures], affine);
      const statistics = ['running_mean', 'running_var'].map((name, fill) =>
        stored('statistic', name, [numFeatures], fill),
      );
      const forward = (x: Value): Value => {
        if (rank > 1 || x.ndim > 2) requireImages(x, rank, numFeatures);
        else requireShape(x, ['batch', numFeatures]);
        // ONNX's momentum is the share that the old statistic keeps.
        const attributes = { epsilon: eps, momentum: 1 - momentum, training_mode: 1 };
        const y = x.apply('BatchNormalization', [weights.weight, weights.bias, ...statistics], attributes);
        for (const { shape } of statistics) y.nextResult(shape);
        return y;
      };
      return Object.assign(forward, weights);
    },
  );

export const groupNorm = layer(
  'groupNorm',
  { numGroups: count(), numChannels: count(), eps: EPSILON, affine: flag(true) },
  ({ numGroups, numChannels, eps, affine }) => {
    demand(numChannels % numGroups === 0, 'groups', 'a divisor of the channels', numGroups);
    const weights = scaleAndShift([numChannels], affine);
    const neutral = Object.values(scaleAndShift([numGroups], false));
    const forward = (x: Value): Value => {
      const [scale, shift] = [alongAxis(x, 1, weights.weight), alongAxis(x, 1, weights.bias)];
      // ONNX has GroupNormalization only from opset 21.
      const groups = x.reshape(x.size(0), numGroups, -1).apply('InstanceNormalization', neutral, { epsilon: eps });
      return groups.reshape(x.shape).mul(scale).add(shift);
    };
    return Object.assign(forward, weights);
  },
);

export const layerNorm = layer(
  'layerNorm',
  { normalizedShape: integers(), eps: EPSILON, elementwiseAffine: flag(true), bias: flag(true) },
  ({ normalizedShape, eps, elementwiseAffine, bias }) => {
    const dims = [normalizedShape].flat();
    const weights = scaleAndShift(dims, elementwiseAffine, elementwiseAffine && bias);
    const forward = (x: Value): Value =>
      requireEnding(x, ...dims).apply('LayerNormalization', [weights.weight, weights.bias], {
        axis: -dims.length,
        epsilon: eps,
      });
    return Object.assign(forward, weights);
  },
);

const numbers = (given: Values | undefined, name: string): number[] => {
  const elements = elementsOf(given) as number[];
  demand(elements.every(Number.isFinite), name, 'finite numbers', given);
  return elements;
};

/** `(x - mean) / std`, with fixed numbers for each position along `dim`. A `std` of 0 counts as 1. */
export const standardize = layer(
  'standardize',
  { mean: numbers, std: numbers, dim: integer(-1) },
  ({ mean, std, dim }) => {
    const fixed = (name: string, values: number[]) => {
      const vector = fromValues('constant', [values.length], values, name);
      return (x: Value): Value => (values.length > 1 ? alongAxis(x, dim, vector) : vector);
    };
    const [shift, scale] = [
      fixed('mean', mean),
      fixed(
        'std',
        std.map((deviation) => deviation || 1),
      ),
    ];
    return (x: Value): Value => x.sub(shift(x)).div(scale(x));
  },
);

export const dropoutRate = kind<number>(
  'at least 0 and below 1',
  (given) => given === +given && given >= 0 && given < 1,
);

/** gradlet turns it off in evaluation and in the export. */
export const dropped = (x: Value, rate: number): Value =>
  rate === 0 ? x : x.apply('Dropout', [x.literal(rate, 'float32'), x.literal(true, 'bool')]);

export const dropout = stateless('dropout', { p: dropoutRate(0.5) }, ({ p }, x) => dropped(x.requireFloat(), p));
