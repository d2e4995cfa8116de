// A set of classes: their targets and loss, and what logits mean.
import { type Feeds, type Loss, Tensor } from '../../index.js';
import { classesOf, type Labelled, labelsOf } from '../data/labels.js';
import type { ClassMetrics, FitOptions, Metrics, Prediction } from '../types.js';

export const sum = (values: Iterable<number>): number => [...values].reduce((total, value) => total + value, 0);
const softplus = (x: number): number => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
const argmax = (values: Float32Array): number =>
  values.reduce((best, value, at) => (value > (values[best] as number) ? at : best), 0);

function logSumExp(logits: Float32Array): number {
  const largest = logits[argmax(logits)] as number;
  return largest + Math.log(logits.reduce((total, logit) => total + Math.exp(logit - largest), 0));
}

export const stratumOf = (example: Labelled): string => labelsOf(example)[0] ?? '';

export class Classes {
  readonly labels: readonly string[];
  /** An example may have several labels, each of which has a score of its own. */
  readonly isMultiple: boolean;

  constructor(labels: readonly string[], isMultiple: boolean) {
    this.labels = Object.freeze([...labels]);
    this.isMultiple = isMultiple;
  }

  /** A class is weighted by its rarity to the power of `balance`. The weights of all examples average 1. */
  loss(examples: readonly Labelled[] = [], { balance = 0.5 }: FitOptions = {}): Loss {
    if (this.isMultiple) return { type: 'bceWithLogits', output: 'logits' };
    const counts = this.labels.map(() => 0);
    for (const [number] of classesOf(examples, this.labels)) (counts[number as number] as number)++;
    const scale = examples.length / sum(counts.map((count) => count && count ** (1 - balance)));
    const weight = examples.length > 0 ? counts.map((count) => (count ? scale * count ** -balance : 1)) : undefined;
    return { type: 'crossEntropy', output: 'logits', weight };
  }

  targets(examples: readonly Labelled[]): Feeds {
    const classes = classesOf(examples, this.labels);
    if (!this.isMultiple) return { labels: new Tensor('int32', classes.flat(), [classes.length]) };
    const width = this.labels.length;
    const flags = new Float32Array(classes.length * width);
    for (const [row, numbers] of classes.entries()) for (const number of numbers) flags[row * width + number] = 1;
    return { target: new Tensor('float32', flags, [classes.length, width]) };
  }

  predictions(logits: Float32Array, topK?: number): Prediction[] {
    const total = logSumExp(logits);
    const scoreOf = (logit: number): number => Math.exp(this.isMultiple ? -softplus(-logit) : logit - total);
    const all = this.labels.map((label, number) => ({ label, score: scoreOf(logits[number] as number) }));
    return all.sort((a, b) => b.score - a.score).slice(0, topK);
  }

  /** Refuses unknown labels, before the time is spent to compute any logits. */
  check(examples: readonly Labelled[]): void {
    classesOf(examples, this.labels);
  }

  metrics(examples: readonly Labelled[], logits: readonly Float32Array[]): Metrics {
    const tallies = this.labels.map(() => ({ hits: 0, predicted: 0, support: 0 }));
    const tally = (numbers: readonly number[], key: 'hits' | 'predicted' | 'support'): void => {
      for (const number of numbers) (tallies[number] as (typeof tallies)[0])[key]++;
    };
    const confusion = this.isMultiple ? undefined : this.labels.map(() => this.labels.map(() => 0));
    let [loss, correct] = [0, 0];
    for (const [row, truth] of classesOf(examples, this.labels).entries()) {
      const scores = logits[row] as Float32Array;
      const chosen = this.isMultiple ? [...scores.keys()].filter((at) => (scores[at] as number) > 0) : [argmax(scores)];
      const hits = chosen.filter((number) => truth.includes(number));
      tally(hits, 'hits');
      tally(chosen, 'predicted');
      tally(truth, 'support');
      correct += Number(hits.length === chosen.length && (!this.isMultiple || hits.length === truth.length));
      const trueLogits = sum(truth.map((number) => scores[number] as number));
      loss += this.isMultiple
        ? (sum([...scores].map(softplus)) - trueLogits) / scores.length
        : logSumExp(scores) - trueLogits;
      const counts = confusion?.[truth[0] as number];
      if (counts) (counts[chosen[0] as number] as number)++;
    }
    const perClass = tallies.map(
      ({ hits, predicted, support }): ClassMetrics => ({
        precision: hits / predicted || 0,
        recall: hits / support || 0,
        f1: (2 * hits) / (predicted + support) || 0,
        support,
      }),
    );
    const present = tallies.filter(({ predicted, support }) => predicted + support > 0).length;
    return {
      loss: loss / examples.length,
      accuracy: correct / examples.length,
      f1: sum(perClass.map(({ f1 }) => f1)) / present || 0,
      perClass: Object.fromEntries(this.labels.map((label, number) => [label, perClass[number] as ClassMetrics])),
      ...(confusion && { confusion }),
    };
  }
}
