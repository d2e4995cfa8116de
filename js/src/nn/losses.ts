// Losses, with the arguments of torch.nn.functional but for its deprecated ones.
import { type Bound, choice, flag, fraction, integer, positive, real, type Signature } from './arguments.js';
import { softplus } from './layers/activations.js';
import { requireShape, stateless } from './layers/layer.js';
import { alongAxis } from './layers/normalization.js';
import { demand } from './mistakes.js';
import { elementsOf, fromValues, type Values } from './tensors.js';
import { broadcast, mayMatch, replaced, showDims } from './values/dims.js';
import { Value } from './values/value.js';

type Pair = [input: Value, target: Value];

const reduction = choice('mean', 'sum', 'none');

/** `batchmean` is KL divergence's. */
const reduced = (losses: Value, how: 'mean' | 'sum' | 'none' | 'batchmean'): Value =>
  how === 'none' ? losses : how === 'batchmean' ? losses.sum().div(losses.size(0)) : losses[how]();

/** A value, or plain numbers. */
const weight = (given: Value | Values | undefined, name: string): Value | undefined =>
  given === undefined || given instanceof Value
    ? given
    : fromValues('constant', [elementsOf(given).length], given, name);

const weighted = (losses: Value, weights: Value | undefined): Value => (weights ? losses.mul(weights) : losses);

const ofPair = <S extends Signature>(
  kind: string,
  signature: S,
  compute: (settings: Bound<S>, ...pair: Pair) => Value,
) => stateless<S, Pair>(kind, signature, compute, ['input', 'target']);

/** A loss that compares each element of the input with that of the target. */
const elementLoss = <S extends Signature>(
  kind: string,
  signature: S,
  losses: (input: Value, target: Value, settings: Bound<S>) => Value,
) =>
  ofPair(kind, signature, (settings, input, target) => {
    // Broadcasting [N] against [N, 1] would compare every pair, and train on a wrong number without a word.
    const wanted = requireShape(target.float(), input.requireFloat().shape, 'target');
    return reduced(losses(input, wanted, settings), settings.reduction as 'mean');
  });

function huber(input: Value, target: Value, delta: number): Value {
  const size = input.sub(target).abs();
  return size
    .square()
    .mul(0.5)
    .where(size.lt(delta), size.sub(delta / 2).mul(delta));
}

/** It is -100 at 0, as in PyTorch's binary cross-entropy, and its gradient is finite there. */
const safeLog = (x: Value): Value => x.clamp(1e-37).log().where(x.gt(0), -100);

const CLASSES = { weight, ignoreIndex: integer(-100), reduction };

function labelLoss(name: string, scores: Value, target: Value, settings: Bound<typeof CLASSES>): Value {
  const shape = replaced(scores.requireFloat().shape, scores.axis(1));
  demand(mayMatch(target.shape, shape) && !target.isFloat, `target of ${scores}`, `int64${showDims(shape)}`, target);
  const weights = settings.weight && requireShape(settings.weight, [scores.size(1)], 'weight');
  const attributes = { ignore_index: settings.ignoreIndex, reduction: settings.reduction };
  return scores.apply(name, [target.long(), weights], attributes, settings.reduction === 'none' ? shape : []);
}

const nllLoss = ofPair('nllLoss', CLASSES, (settings, logs, target) =>
  labelLoss('NegativeLogLikelihoodLoss', logs, target, settings),
);

/** The classes are on axis 1. The target is class numbers, or probabilities shaped as the logits. */
const crossEntropy = ofPair(
  'crossEntropy',
  { ...CLASSES, labelSmoothing: fraction(0) },
  ({ labelSmoothing, ...settings }, logits, target) => {
    const surprises = weighted(logits.logSoftmax(1).neg(), settings.weight && alongAxis(logits, 1, settings.weight));
    const uniform = surprises.mean(1);
    const smoothed = (plain: Value, spread: Value): Value =>
      labelSmoothing ? plain.mul(1 - labelSmoothing).add(spread.mul(labelSmoothing)) : plain;
    if (target.isFloat && target.ndim > 1)
      return reduced(
        smoothed(surprises.mul(requireShape(target, logits.shape, 'target')).sum(1), uniform),
        settings.reduction,
      );
    const plain = labelLoss('SoftmaxCrossEntropyLoss', logits, target, settings);
    // The mean is over the weights of the labels that count.
    const counts = target.ne(settings.ignoreIndex);
    const spread = uniform.where(counts, 0);
    const weights = settings.weight?.indexSelect(0, target.where(counts, 0).flatten());
    const total = weighted(counts.float().flatten(), weights).sum();
    return smoothed(
      plain,
      settings.reduction === 'mean' ? spread.sum().div(total.clamp(1e-37)) : reduced(spread, settings.reduction),
    );
  },
);

const NORMALIZE = { p: positive(2), dim: integer(1), eps: real(1e-12) };
const normalize = stateless('normalize', NORMALIZE, ({ p, dim, eps }, x) => x.div(x.norm(p, dim, true).clamp(eps)));

const functions = {
  crossEntropy,
  nllLoss,
  mseLoss: elementLoss('mseLoss', { reduction }, (input, target) => input.sub(target).square()),
  l1Loss: elementLoss('l1Loss', { reduction }, (input, target) => input.sub(target).abs()),
  huberLoss: elementLoss('huberLoss', { reduction, delta: positive(1) }, (input, target, { delta }) =>
    huber(input, target, delta),
  ),
  smoothL1Loss: elementLoss('smoothL1Loss', { reduction, beta: positive(1) }, (input, target, { beta }) =>
    huber(input, target, beta).div(beta),
  ),
  binaryCrossEntropy: elementLoss('binaryCrossEntropy', { weight, reduction }, (input, target, settings) =>
    weighted(
      target
        .sub(1)
        .mul(safeLog(input.neg().add(1)))
        .sub(target.mul(safeLog(input))),
      settings.weight,
    ),
  ),
  binaryCrossEntropyWithLogits: elementLoss(
    'binaryCrossEntropyWithLogits',
    { weight, reduction, posWeight: weight },
    (input, target, settings) =>
      weighted(
        weighted(target, settings.posWeight)
          .mul(softplus(input.neg()))
          .sub(target.sub(1).mul(softplus(input))),
        settings.weight,
      ),
  ),
  /** The input is log-probabilities. The divergence itself is the reduction `batchmean`. */
  klDiv: elementLoss(
    'klDiv',
    { reduction: choice('mean', 'batchmean', 'sum', 'none'), logTarget: flag(false) },
    (input, target, { logTarget }) =>
      logTarget ? target.exp().mul(target.sub(input)) : target.mul(safeLog(target).sub(input)),
  ),
  cosineSimilarity: ofPair('cosineSimilarity', { dim: integer(1), eps: real(1e-8) }, (settings, a, b) => {
    const shape = broadcast(a.shape, b.shape);
    return normalize(a.expand(shape), settings)
      .mul(normalize(b.expand(shape), settings))
      .sum(settings.dim);
  }),
  normalize,
};

/** They also have the names of PyTorch's modules, and of the session's built-in losses. */
export const losses = {
  ...functions,
  crossEntropyLoss: crossEntropy,
  klDivLoss: functions.klDiv,
  bceLoss: functions.binaryCrossEntropy,
  bceWithLogitsLoss: functions.binaryCrossEntropyWithLogits,
  bceWithLogits: functions.binaryCrossEntropyWithLogits,
  mse: functions.mseLoss,
  l1: functions.l1Loss,
  huber: functions.huberLoss,
};
