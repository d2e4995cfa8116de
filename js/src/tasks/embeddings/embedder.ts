// Embeddings of texts, trained so that those which belong together lie close.
import { type Feeds, type FitResult, Tensor, type TrainingSession } from '../../index.js';
import { buildModel, nn } from '../../nn/index.js';
import { type Encoder, roundsByBatch, rowsOf, runAll } from '../classes/encoder.js';
import { openSession } from '../models/host.js';
import { FEATURES, type Network } from '../models/network.js';
import type { Notes } from '../models/pretrained.js';
import { pipelineFiles } from '../models/result.js';
import { usingSession } from '../models/using.js';
import { textEncoder } from '../text/encoder.js';
import type { TextModel, Tokens } from '../text/tokenizer.js';
import { adaptationOf, type Defaults, lazily, methodOf, Plan, splitOf } from '../training/plan.js';
import { hashOf, type Split, seededRandom } from '../training/sampling.js';
import type {
  Data,
  EvaluateOptions,
  Files,
  FitOptions,
  Learner,
  Method,
  Metrics,
  PredictOptions,
  ReadOptions,
  Report,
} from '../types.js';
import { batchesOfPairs, dot, type Item, type Pair, readItems, recallAt1, requireBatches } from './pairs.js';

/** The schedule and the optimizer are those of sentence-transformers' trainer. */
const COMMON = {
  batchSize: 32,
  steps: 60,
  epochs: [2, 10],
  patience: 0.3,
  warmup: 0,
  schedule: 'linear',
  optimizer: { clipNorm: 1, weightDecay: 0 },
} as const;
const DEFAULTS: Record<Method, Defaults> = {
  lora: { ...COMMON, learningRate: 5e-4 },
  full: { ...COMMON, learningRate: 5e-5 },
  head: { ...COMMON, learningRate: 1e-3, steps: 300, epochs: [4, 50] },
};
const TEMPERATURE = 0.05;
/** Fewer pairs are too few to spare any, and their validation would say little. */
const LEAST_PAIRS_TO_HOLD_OUT = 50;

const textsOf = (items: readonly Item[]): Tokens[] =>
  items.flatMap(({ anchor, positive }) => (positive ? [anchor, positive] : [anchor]));

function normalized(vector: Float32Array): Float32Array {
  const length = Math.max(Math.sqrt(dot(vector, vector)), 1e-12);
  return vector.map((value) => value / length);
}

export class Embedder implements Learner {
  readonly labels: readonly string[] = [];
  readonly #network: Network;
  readonly #text: TextModel;
  readonly #encoder: Encoder<Tokens>;
  readonly #seed: number;
  readonly #pool: 'mean' | 'first';
  /** Those of the texts that the method `head` has seen, by their keys. */
  readonly #features = new Map<string, Float32Array>();
  /** The square matrix that the method `head` trains. It is linear, so the result applies it before pooling. */
  #projection: Tensor | undefined;
  #validation: Metrics | undefined;

  constructor(network: Network, text: TextModel, seed: number, pool: 'mean' | 'first' = 'mean') {
    this.#network = network;
    this.#text = text;
    this.#encoder = textEncoder(text);
    this.#seed = seed;
    this.#pool = pool;
    this.#validation = network.model.config.gradlet?.validation;
  }

  get session(): TrainingSession {
    return this.#network.session;
  }

  async fit(data: Data, options: FitOptions): Promise<Report> {
    const method = methodOf(options, ['lora', 'head', 'full']);
    const read = (source: Data): Promise<Item[]> => readItems(this.#text, source, options);
    const items = await read(data);
    if (await this.#network.noticeEdits()) this.#features.clear();
    const isLabelled = items[0]?.positive === undefined;
    // A label's held-out texts must be two to make a pair.
    const how = isLabelled ? { least: 15, stratumOf: ({ group }: Item) => group } : { least: LEAST_PAIRS_TO_HOLD_OUT };
    const split = await splitOf(items, options, { seed: this.#seed, read, ...how });
    const groups = new Set(split.training.map(({ group }) => group)).size;
    const plan = new Plan(
      options,
      { ...DEFAULTS[method], batchSize: Math.min(COMMON.batchSize, groups) },
      split.training.length,
    );
    requireBatches(batchesOfPairs(split.training, plan.batchSize));
    const result = await (method === 'head'
      ? this.#trainProjection(split, plan, options)
      : this.#tune(split, plan, options, method));
    this.#validation =
      split.validation.length > 0 ? await this.#score(split.validation, options, plan.batchSize) : undefined;
    return { ...result, validation: this.#validation };
  }

  async evaluate(data: Data, options: EvaluateOptions): Promise<Metrics> {
    const items = await readItems(this.#text, data, options);
    requireBatches(batchesOfPairs(items, COMMON.batchSize));
    const metrics = await this.#score(items, options, COMMON.batchSize);
    if (options.record) this.#validation = metrics;
    return metrics;
  }

  async predict(given: readonly unknown[], { signal }: PredictOptions): Promise<unknown[]> {
    const inputs = await this.#encoder.inputsOf(given);
    return this.#finished(
      await runAll(() => this.session, this.#encoder, inputs, { signal, isExact: roundsByBatch(this.#network.model) }),
    );
  }

  async files(): Promise<Files> {
    const [network, projection] = [this.#network, this.#projection];
    const onnx = await (projection ? network.exportWithLayer(projection) : network.export());
    const notes: Notes = {
      task: 'feature-extraction',
      validation: this.#validation,
      maxLength: this.#text.maxLength,
      pool: this.#pool,
    };
    const call = `'A text.', { pooling: '${this.#pool === 'first' ? 'cls' : 'mean'}', normalize: true }`;
    return { ...pipelineFiles(network.model, onnx, notes, call), ...this.#encoder.files() };
  }

  release(): Promise<void> {
    return this.#network.release();
  }

  #finished(features: readonly Float32Array[]): Float32Array[] {
    const rows = this.#projection && rowsOf(this.#projection);
    return features.map((vector) => normalized(rows ? Float32Array.from(rows, (row) => dot(row, vector)) : vector));
  }

  /** Adds the features of the texts that `known` lacks. */
  async #embed(texts: readonly Tokens[], known: Map<string, Float32Array>, options: ReadOptions): Promise<void> {
    const missing = [...new Map(texts.map((tokens) => [hashOf(tokens), tokens]))].filter(([key]) => !known.has(key));
    const onResult = (index: number, result: Float32Array): unknown => known.set(missing[index]?.[0] as string, result);
    await runAll(
      () => this.session,
      this.#encoder,
      missing.map(([, tokens]) => tokens),
      { ...options, onResult },
    );
  }

  async #score(items: readonly Item[], options: ReadOptions, batchSize: number): Promise<Metrics> {
    const [texts, known] = [textsOf(items), new Map(this.#features)];
    await this.#embed(texts, known, options);
    const vectors = this.#finished(texts.map((tokens) => known.get(hashOf(tokens)) as Float32Array));
    const byText = new Map(texts.map((tokens, at) => [tokens, vectors[at]]));
    const vectorOf = (tokens: Tokens): Float32Array => byText.get(tokens) as Float32Array;
    const losses = batchesOfPairs(items, batchSize).flatMap((batch) =>
      batch.map(({ anchor }, own) => {
        const odds = batch.map(({ positive }) => Math.exp(dot(vectorOf(anchor), vectorOf(positive)) / TEMPERATURE));
        return Math.log(odds.reduce((total, value) => total + value) / (odds[own] as number));
      }),
    );
    const loss = losses.reduce((total, value) => total + value / losses.length, 0);
    return { loss, recallAt1: await recallAt1(items, vectorOf, seededRandom(this.#seed)) };
  }

  #run(
    session: TrainingSession,
    { training, validation }: Split<Item>,
    plan: Plan,
    { shuffle, dropLast }: FitOptions,
    feedsOf: (texts: Tokens[]) => Feeds | Promise<Feeds>,
  ): Promise<FitResult> {
    const batchesAt = (epoch: number): Pair[][] =>
      batchesOfPairs(training, plan.batchSize, shuffle === false ? undefined : seededRandom(this.#seed + epoch)).filter(
        ({ length }) => !dropLast || length === plan.batchSize,
      );
    const feeds = (batches: Pair[][]) => lazily(batches, (batch) => feedsOf(textsOf(batch)));
    const heldOut = batchesOfPairs(validation, plan.batchSize);
    return plan.run(
      session,
      ({ epoch }) => feeds(batchesAt(epoch)),
      heldOut.length > 0 ? () => feeds(heldOut) : undefined,
      batchesAt(1).length,
    );
  }

  async #tune(split: Split<Item>, plan: Plan, options: FitOptions, method: Method): Promise<FitResult> {
    if (this.#projection) await this.#network.appendLayer(this.#projection);
    this.#projection = undefined;
    const loss = { type: 'contrastive', temperature: TEMPERATURE } as const;
    await this.#network.open({ ...FEATURES, loss, optimizer: plan.optimizer, ...adaptationOf(method, options) });
    this.#network.markTuned();
    this.#features.clear();
    return this.#run(this.session, split, plan, options, (texts) => this.#encoder.feeds(texts, { isTraining: true }));
  }

  async #trainProjection(split: Split<Item>, plan: Plan, options: FitOptions): Promise<FitResult> {
    await this.#embed(textsOf([...split.training, ...split.validation]), this.#features, options);
    const width = this.#features.values().next().value?.length as number;
    const start =
      this.#projection?.data ?? Float32Array.from({ length: width * width }, (_, at) => Number(at % (width + 1) === 0));
    const weight = nn.parameter([width, width], start as Float32Array, 'weight');
    const model = buildModel({ x: ['batch', width] }, ({ x }) => ({ embedding: x.matmul(weight.T) }));
    const feedsOf = (texts: Tokens[]): Feeds => {
      const values = new Float32Array(texts.length * width);
      for (const [row, tokens] of texts.entries())
        values.set(this.#features.get(hashOf(tokens)) as Float32Array, row * width);
      return { x: new Tensor('float32', values, [texts.length, width]) };
    };
    const loss = { type: 'contrastive', temperature: TEMPERATURE } as const;
    return usingSession(openSession(model, { loss, optimizer: plan.optimizer, seed: this.#seed }), async (session) => {
      const result = await this.#run(session, split, plan, options, feedsOf);
      this.#projection = (await session.getParameters(['weight'])).weight;
      return result;
    });
  }
}
