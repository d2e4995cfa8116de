// Trains a linear layer on features, in a small session of its own. It is logistic regression with an L2 penalty.
import { type Feeds, type FitResult, Tensor } from '../../index.js';
import { buildModel, nn } from '../../nn/index.js';
import type { Labelled } from '../data/labels.js';
import { openSession } from '../models/host.js';
import { usingSession } from '../models/using.js';
import { type Defaults, Plan, restartOptimizer, unreported } from '../training/plan.js';
import type { Split } from '../training/sampling.js';
import type { FitOptions, Metrics } from '../types.js';
import { type Classes, sum } from './classes.js';
import { rowsOf } from './encoder.js';

export interface Featured extends Labelled {
  features: Float32Array;
}

export interface TrainedHead {
  parameters: Feeds;
  result: FitResult;
  validation: Metrics | undefined;
}

/** scikit-learn's C, for features of length 1. */
const INVERSE_PENALTY = 30;
const DROPOUT = 0.3;

const DEFAULTS: Omit<Defaults, 'optimizer'> = {
  batchSize: 64,
  learningRate: 0.05,
  steps: 400,
  epochs: [8, 100],
  patience: 0.5,
  warmup: 0,
};

interface Scaling {
  mean: Float64Array;
  scales: Float64Array;
}

/** This share of the mean variance is added to each feature's, so that one that hardly varies is not blown up. */
const VARIANCE_FLOOR = 0.1;

/** Features are standardized, and brought to a length of about 1, so that one rate and one penalty suit every model. */
function scalingOf(examples: readonly Featured[]): Scaling {
  const mean = new Float64Array(examples[0]?.features.length ?? 0);
  const squares = new Float64Array(mean.length);
  for (const { features } of examples) {
    for (let at = 0; at < mean.length; at++) {
      const value = features[at] as number;
      (mean[at] as number) += value / examples.length;
      (squares[at] as number) += (value * value) / examples.length;
    }
  }
  const variances = squares.map((square, at) => Math.max(square - (mean[at] as number) ** 2, 0));
  if (!(sum(variances) > 1e-9 * sum(squares))) return { mean, scales: mean.map(() => 1) };
  const floor = (VARIANCE_FLOOR * sum(variances)) / mean.length;
  const squaredLength = sum(variances.map((variance) => variance / (variance + floor)));
  return { mean, scales: variances.map((variance) => ((variance + floor) * squaredLength) ** -0.5) };
}

function scaled(examples: readonly Featured[], { mean, scales }: Scaling): Tensor {
  const values = new Float32Array(examples.length * mean.length);
  let next = 0;
  for (const { features } of examples) {
    for (let at = 0; at < mean.length; at++)
      values[next++] = ((features[at] as number) - (mean[at] as number)) * (scales[at] as number);
  }
  return new Tensor('float32', values, [examples.length, mean.length]);
}

/** The same layer for features as the model gives them. */
function unscaled(trained: Feeds, { mean, scales }: Scaling): Feeds {
  const { data, dims } = trained.weight as Tensor;
  const weight = new Tensor(
    'float32',
    (data as Float32Array).map((value, at) => value * (scales[at % scales.length] as number)),
    dims,
  );
  const shifts = rowsOf(weight).map((row) => row.reduce((total, value, at) => total + value * (mean[at] as number), 0));
  const bias = ((trained.bias as Tensor).data as Float32Array).map((value, at) => value - (shifts[at] as number));
  return { 'head.weight': weight, 'head.bias': new Tensor('float32', bias, [bias.length]) };
}

/** Each score of several starts at its label's share, since most labels are mostly absent. */
function firstBias(classes: Classes, examples: readonly Featured[]): Float32Array {
  const counts = new Float32Array(classes.labels.length);
  if (!classes.isMultiple) return counts;
  for (const [at, flag] of ((classes.targets(examples).target as Tensor).data as Float32Array).entries())
    (counts[at % counts.length] as number) += flag;
  return counts.map((count) => Math.log((count + 1) / (examples.length - count + 1)));
}

/** With `learnsAll`, the held-out examples are learned too, once they have been scored. */
export function trainHead(
  classes: Classes,
  { training, validation }: Split<Featured>,
  options: FitOptions,
  { seed, learnsAll }: { seed: number; learnsAll: boolean },
): Promise<TrainedHead> {
  const scaling = scalingOf(training);
  const [width, count] = [scaling.mean.length, classes.labels.length];
  const weight = nn.parameter([count, width], 0, 'weight');
  const bias = nn.parameter([count], firstBias(classes, training), 'bias');
  const model = buildModel({ x: ['batch', width] }, ({ x }) => ({
    logits: nn.op('Gemm', [nn.dropout(x, DROPOUT), weight, bias], { transB: 1 }),
  }));
  // The loss of several labels is also a mean over the labels.
  const weightDecay = 1 / (INVERSE_PENALTY * training.length * (classes.isMultiple ? count : 1));
  const defaults: Defaults = {
    ...DEFAULTS,
    optimizer: { type: 'adam', weightDecay, groups: [{ match: 'bias', weightDecay: 0 }] },
  };
  const plan = new Plan(options, defaults, training.length);
  const feedsOf = (examples: readonly Featured[]): Feeds => ({
    x: scaled(examples, scaling),
    ...classes.targets(examples),
  });

  return usingSession(
    openSession(model, { loss: classes.loss(training, options), optimizer: plan.optimizer, seed }),
    async (session) => {
      const heldOut = validation.length > 0 ? feedsOf(validation) : undefined;
      const result = await plan.run(session, feedsOf(training), heldOut);
      const metrics = heldOut && classes.metrics(validation, rowsOf((await session.predict(heldOut)).logits as Tensor));
      if (heldOut && learnsAll) {
        const all = [...training, ...validation];
        const epochs = Math.ceil((result.bestEpoch ?? plan.epochs) / 2);
        await restartOptimizer(session);
        await new Plan({ ...unreported(options), epochs }, defaults, all.length).run(session, feedsOf(all), undefined);
      }
      return {
        parameters: unscaled(await session.getParameters(['weight', 'bias']), scaling),
        result,
        validation: metrics,
      };
    },
  );
}
