// The node's own work in a round: from the server's instruction to the reply.

import type { TrainingSession } from '../index.js';
import type { Dataset, Evaluation } from '../types/fit-options.js';
import { clipUpdate } from './clipping.js';
import { counting } from './counting.js';
import type { Naming } from './naming.js';
import type { FederationOptions, Metrics, Round, RoundReport } from './options.js';
import type { Instruction, Reply } from './records.js';
import { readSettings, type Settings } from './settings.js';
import { absentFrom, decodeAll, encode, load, readTrained, type Weights } from './weights.js';

export interface Learner {
  session: TrainingSession;
  naming: Naming;
  options: FederationOptions;
}

export interface Outcome {
  reply: Reply;
  report: Omit<RoundReport, 'seconds' | 'bytesReceived' | 'bytesSent'>;
}

interface Work extends Evaluation {
  metrics: Metrics;
  changed?: Weights;
}

async function evaluate({ session, options }: Learner, data: Dataset, settings: Settings): Promise<Work> {
  const { dropLast, signal } = options;
  const result = await session.evaluate(data, { batchSize: settings.batchSize ?? options.batchSize, dropLast, signal });
  const { loss, accuracy } = result;
  return { ...result, metrics: { eval_loss: loss, ...(accuracy !== undefined && { eval_acc: accuracy }) } };
}

async function runEpochs({ session, options }: Learner, data: Dataset, settings: Settings): Promise<number> {
  const { shuffle, dropLast, accumulate, onStep, onEpoch, signal } = options;
  const { epochs = options.epochs, batchSize = options.batchSize, learningRate, proximalMu } = settings;
  // The optimizer starts afresh, because its moments belong to weights that the server has just replaced.
  await session.loadCheckpoint(await session.saveCheckpoint({ optimizerState: false, trainableOnly: true }));
  if (learningRate !== undefined) await session.setLearningRate(learningRate);
  if (proximalMu) await session.setProximalTerm(proximalMu);
  try {
    const result = await session.fit(data, {
      epochs,
      batchSize,
      shuffle,
      dropLast,
      accumulate,
      onStep,
      onEpoch,
      signal,
    });
    return result.epochs.at(-1)?.loss as number;
  } finally {
    if (proximalMu) await session.setProximalTerm(0);
  }
}

async function train(learner: Learner, data: Dataset, settings: Settings, received: Weights): Promise<Work> {
  const loss = await runEpochs(learner, data, settings);
  const trained = await readTrained(learner.session, learner.naming);
  // A tied weight goes back only under the names that it came by.
  const unsent = new Set(absentFrom(received, [...trained.keys()]));
  const changed = new Map([...trained].filter(([binding]) => received.has(binding) || unsent.has(binding)));
  if (settings.clippingNorm === undefined) return { loss, changed, metrics: { train_loss: loss } };
  // The message does not say whether the clipping is adaptive, which needs this bit.
  const { weights, isClipped } = clipUpdate(changed, received, settings.clippingNorm);
  return { loss, changed: weights, metrics: { train_loss: loss, norm_bit: Number(isClipped) } };
}

async function chooseMetrics({ options }: Learner, standard: Metrics, round: Round): Promise<Metrics> {
  const metrics = options.metrics ? await options.metrics(standard, round) : standard;
  if (typeof metrics === 'object' && metrics && Object.values(metrics).every((value) => typeof value === 'number'))
    return metrics;
  throw new TypeError("'metrics' must return an object whose values are numbers.");
}

/** If it fails, the session has the weights that it had before. */
export async function playRound(
  learner: Learner,
  type: Round['type'],
  dataset: Dataset,
  { key, arrays, config }: Instruction,
): Promise<Outcome> {
  const settings = readSettings(config);
  const received = decodeAll(arrays, learner.naming);
  const round = { type, round: settings.round, config };
  const { data, count } = counting(dataset);
  const undo = await load(learner.session, received);
  try {
    await learner.options.onRoundStart?.(round);
    const work = type === 'train' ? train(learner, data, settings, received) : evaluate(learner, data, settings);
    const { changed, metrics: standard, ...scores } = await work;
    const examples = count();
    const metrics = await chooseMetrics(learner, { 'num-examples': examples, ...standard }, round);
    const replaced = Array.from(
      changed ?? [],
      ([binding, values]) => [binding.serverName, encode(binding, values)] as const,
    );
    // The arrays keep their order, and those that training left alone go back as they came.
    const weights = changed && { key, arrays: new Map([...arrays, ...replaced]) };
    return { reply: { weights, metrics }, report: { ...round, ...scores, examples, metrics } };
  } catch (error) {
    await undo();
    throw error;
  }
}
