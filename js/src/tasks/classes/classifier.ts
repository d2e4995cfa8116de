// Classification of texts and of pictures: a head on the model's features, and perhaps tuning of the model beneath it.
import { warnOnce } from '../../base/env.js';
import { ErrorCode, GradletError, invalidArgument, quotedList } from '../../base/errors.js';
import type { Dataset, Feeds, FitResult, TrainingSession } from '../../index.js';
import { extendLabels, labelsOf } from '../data/labels.js';
import { FEATURES, type Network } from '../models/network.js';
import type { Notes } from '../models/pretrained.js';
import { unlessAbsent } from '../models/repository.js';
import { labelConfig, pipelineFiles } from '../models/result.js';
import { adaptationOf, type Defaults, lazily, methodOf, Plan, splitOf } from '../training/plan.js';
import { chunks, type Split } from '../training/sampling.js';
import type {
  Data,
  DataPair,
  EvaluateOptions,
  Files,
  FitOptions,
  Learner,
  Method,
  Metrics,
  PredictOptions,
  PrepareOptions,
  ReadOptions,
  Report,
} from '../types.js';
import { Classes, stratumOf } from './classes.js';
import { type Encoder, type Example, roundsByBatch, runAll } from './encoder.js';
import { type Featured, type TrainedHead, trainHead } from './head.js';
import { Memory, type Remembered } from './memory.js';

const TUNING = {
  batchSize: 16,
  steps: 300,
  epochs: [2, 10],
  patience: 0.5,
  warmup: 0.06,
  optimizer: { clipNorm: 1 },
} as const;
const DEFAULTS: Record<'lora' | 'full' | 'scratch', Defaults> = {
  lora: { ...TUNING, learningRate: 5e-4 },
  full: { ...TUNING, learningRate: 3e-5 },
  scratch: {
    batchSize: 32,
    learningRate: 3e-3,
    steps: 600,
    epochs: [6, 40],
    patience: 0.5,
    warmup: 0.1,
    optimizer: { weightDecay: 0.05 },
  },
};

export interface ClassifierSettings {
  task: 'text-classification' | 'image-classification';
  seed: number;
  /** The model has learned nothing yet. */
  isScratch: boolean;
}

export class Classifier<Input> implements Learner {
  readonly #network: Network;
  readonly #encoder: Encoder<Input>;
  readonly #settings: ClassifierSettings;
  readonly #memory = new Memory<Input>();
  /** Those of the session's logits. */
  #classes: Classes | undefined;
  /** The classes came with the model and without examples, so a fit replaces them. */
  #areInherited = true;
  #validation: Metrics | undefined;

  private constructor(network: Network, encoder: Encoder<Input>, settings: ClassifierSettings) {
    this.#network = network;
    this.#encoder = encoder;
    this.#settings = { ...settings };
  }

  static async open<Input>(network: Network, encoder: Encoder<Input>, settings: ClassifierSettings): Promise<Learner> {
    const classifier = new Classifier(network, encoder, settings);
    const { config, inspection, repository } = network.model;
    if (config.id2label && inspection.outputs.some(({ name, dims }) => name === 'logits' && (dims?.length ?? 2) === 2))
      classifier.#classes = new Classes(
        Object.values(config.id2label),
        config.problem_type === 'multi_label_classification',
      );
    if (config.gradlet?.task === settings.task) {
      await classifier.#memory.load(repository).catch(unlessAbsent);
      classifier.#areInherited = false;
      classifier.#validation = config.gradlet.validation;
    }
    const trainable = config.gradlet ? [/^head\./] : undefined;
    await network.open(classifier.#classes ? { loss: classifier.#classes.loss(), trainable } : FEATURES);
    return classifier;
  }

  get labels(): readonly string[] {
    return this.#classes?.labels ?? [];
  }

  get session(): TrainingSession {
    return this.#network.session;
  }

  async fit(data: Data, options: FitOptions): Promise<Report> {
    const { seed, isScratch } = this.#settings;
    const method = methodOf(options, isScratch ? ['full'] : ['head', 'lora', 'full']);
    const read = await this.#encoder.read(data, options);
    const given = await this.#keyed(read.training, options);
    if (await this.#network.noticeEdits()) this.#memory.features.clear();
    // A saved example has only its features, which a tuned model would no longer give.
    const earlier = (options.forget ? [] : this.#memory.without(given)).filter(
      ({ input, key }) => input !== undefined || (method === 'head' && this.#memory.features.has(key)),
    );
    const examples = [...earlier, ...given];
    const classes = this.#classesFor(examples, method, options);
    const hasOwnValidation = options.validation === undefined && read.validation !== undefined;
    const split = hasOwnValidation
      ? { training: examples, validation: await this.#keyed(read.validation ?? [], options) }
      : await splitOf(examples, options, {
          seed,
          least: 3,
          stratumOf,
          read: async (other) => this.#keyed(await this.#readToScore(other, options), options),
        });
    classes.check(split.validation);
    const isSplitOurs = options.validation === undefined && !hasOwnValidation;
    const headOptions = method === 'head' ? options : { signal: options.signal, balance: options.balance };
    const training = [...split.training, ...(await this.#namesAsExamples(classes, options))];
    const fitHead = async (learnsAll: boolean): Promise<TrainedHead> =>
      trainHead(classes, await this.#featured({ ...split, training }, options), headOptions, { seed, learnsAll });

    // Tuning starts from a trained head, since a random one would send noise into the model.
    const head = isScratch ? undefined : await fitHead(isSplitOurs && method === 'head');
    if (head && method === 'head') {
      await this.#network.open({ loss: classes.loss(), head: { outputs: classes.labels.length } }, head.parameters);
      this.#adopt(classes, examples);
      this.#validation = head.validation;
      return { ...head.result, validation: head.validation };
    }
    const result = await this.#tune(classes, examples, split, { ...options, method }, head?.parameters);
    // The head is fitted again to the new features, which also keeps them for a later class.
    const last = await fitHead(isSplitOurs);
    await this.session.setParameters(last.parameters);
    this.#settings.isScratch = false;
    this.#validation = last.validation;
    return { ...result, validation: last.validation };
  }

  async prepare({ trainingData, evaluationData }: DataPair<Data>, options: PrepareOptions): Promise<DataPair<Dataset>> {
    const { seed, isScratch } = this.#settings;
    const encoder = this.#encoder;
    const method = methodOf(options, isScratch ? ['full'] : ['head', 'lora', 'full']);
    const labels = options.labels ?? (this.#areInherited ? undefined : this.labels);
    if (!labels) throw invalidArgument("Give the option 'labels', since this data may have only some of the classes.");
    const training = trainingData ? (await encoder.read(trainingData, options)).training : [];
    const evaluation = evaluationData ? await this.#readToScore(evaluationData, options) : [];
    const examples = [...training, ...evaluation];
    const isMultiple = examples.some(({ label }) => Array.isArray(label));
    const classes = new Classes(extendLabels(labels, []), isMultiple);
    classes.check(examples);

    const defaults = method === 'head' ? { ...TUNING, learningRate: 1e-2 } : DEFAULTS[isScratch ? 'scratch' : method];
    const plan = new Plan(options, defaults, examples.length);
    const recipe = { loss: classes.loss(), head: { outputs: labels.length }, optimizer: plan.optimizer };
    await this.#network.open({ ...recipe, ...adaptationOf(method, options) });
    await this.session.setSchedule(null);
    await this.session.setLearningRate(plan.learningRate);
    this.#adopt(classes, []);
    this.#network.markTuned();
    this.#memory.features.clear();
    this.#validation = undefined;

    const lengthOf = ({ input }: Example<Input>): number => encoder.lengthOf(input);
    const feedsOf = async (batch: Example<Input>[]): Promise<Feeds> => ({
      ...(await encoder.feeds(
        batch.map(({ input }) => input),
        { isTraining: true },
      )),
      ...classes.targets(batch),
    });
    let passes = 0;
    return {
      trainingData: trainingData
        ? () => lazily(plan.batchesOf(training, seed + ++passes, lengthOf), feedsOf)
        : undefined,
      evaluationData: evaluationData ? () => lazily(chunks(evaluation, plan.batchSize), feedsOf) : undefined,
    };
  }

  async evaluate(data: Data, options: EvaluateOptions): Promise<Metrics> {
    const classes = this.#trained();
    const examples = await this.#readToScore(data, options);
    classes.check(examples);
    const inputs = examples.map(({ input }) => input);
    const logits = await runAll(() => this.session, this.#encoder, inputs, options);
    for (const [index, row] of logits.entries()) options.onPrediction?.(classes.predictions(row), index);
    const metrics = classes.metrics(examples, logits);
    if (options.record) this.#validation = metrics;
    return metrics;
  }

  async predict(given: readonly unknown[], { signal, topK }: PredictOptions): Promise<unknown[]> {
    this.#trained();
    const inputs = await this.#encoder.inputsOf(given);
    const logits = await runAll(() => this.session, this.#encoder, inputs, {
      signal,
      isExact: roundsByBatch(this.#network.model),
    });
    return logits.map((row) => this.#trained().predictions(row, topK));
  }

  async files(): Promise<Files> {
    const { labels, isMultiple } = this.#trained();
    const { task } = this.#settings;
    const notes: Notes = { task, validation: this.#validation, maxLength: this.#encoder.maxLength };
    const config = { ...labelConfig(labels), problem_type: `${isMultiple ? 'multi' : 'single'}_label_classification` };
    const call = task === 'text-classification' ? "'A text.'" : "'photo.jpg'";
    return {
      ...pipelineFiles(this.#network.model, await this.#network.export(), notes, call, config),
      ...this.#encoder.files(),
      ...this.#memory.files(),
    };
  }

  release(): Promise<void> {
    return this.#network.release();
  }

  #trained(): Classes {
    if (this.#classes) return this.#classes;
    throw new GradletError(ErrorCode.fail, 'This model has no classes yet. Call fit first.');
  }

  #adopt(classes: Classes, examples: Remembered<Input>[]): void {
    [this.#classes, this.#areInherited, this.#memory.examples] = [classes, false, examples];
  }

  async #readToScore(data: Data, options: ReadOptions): Promise<Example<Input>[]> {
    const { test, validation, training } = await this.#encoder.read(data, options);
    return test ?? validation ?? training;
  }

  async #keyed(examples: readonly Example<Input>[], { signal }: ReadOptions): Promise<Remembered<Input>[]> {
    const keyed: Remembered<Input>[] = [];
    for (const some of chunks(examples, 4)) {
      signal?.throwIfAborted();
      keyed.push(
        ...(await Promise.all(
          some.map(async (example) => ({ ...example, key: await this.#encoder.keyOf(example.input) })),
        )),
      );
    }
    return keyed;
  }

  /** With few examples, a class's name tells the head as much as one more of them. */
  #namesAsExamples({ labels }: Classes, options: FitOptions): Promise<Remembered<Input>[]> {
    const examples = (options.useLabelNames === false ? [] : labels).flatMap((label) => {
      const input = this.#encoder.ofLabel?.(label);
      return input === undefined ? [] : [{ input, label, place: 'the labels' }];
    });
    return this.#keyed(examples, options);
  }

  #classesFor(examples: readonly Remembered<Input>[], method: Method, { forget }: FitOptions): Classes {
    const known = this.#areInherited || forget ? undefined : this.#classes;
    const labels = extendLabels(known?.labels ?? [], examples);
    const taught = new Set(examples.flatMap(labelsOf));
    const untaught = quotedList(labels.filter((label) => !taught.has(label)).slice(0, 10));
    if (taught.size < labels.length && method !== 'head')
      throw invalidArgument(
        `The method '${method}' would forget ${untaught}. Give examples of every class, or use the method 'head'.`,
      );
    if (taught.size < labels.length && this.#memory.examples.length === 0)
      throw invalidArgument(
        `The model would forget ${untaught}, as its folder 'training' is gone. Give examples of every class.`,
      );
    if (taught.size < labels.length) warnOnce(`No example has the label ${untaught} any more.`);
    const isMultiple = examples.some(({ label }) => Array.isArray(label));
    if (isMultiple && this.#settings.task === 'image-classification')
      warnOnce(
        "transformers.js scores pictures as if each had one label. Apply a sigmoid to the model's logits instead.",
      );
    return new Classes(labels, isMultiple);
  }

  /** Runs the model on those examples whose features are not known yet. */
  async #featured({ training, validation }: Split<Remembered<Input>>, options: ReadOptions): Promise<Split<Featured>> {
    const { features } = this.#memory;
    const missing = [
      ...new Map(
        [...training, ...validation]
          .filter(({ key }) => !features.has(key))
          .map(({ key, input }) => [key, input as Input]),
      ),
    ];
    if (missing.length > 0) {
      const inputs = missing.map(([, input]) => input);
      const onResult = (index: number, result: Float32Array): unknown =>
        features.set(missing[index]?.[0] as string, result);
      await this.#network.using(FEATURES, (session) =>
        runAll(() => session, this.#encoder, inputs, { ...options, onResult }),
      );
    }
    const featured = ({ key, label, place }: Remembered<Input>): Featured => ({
      label,
      place,
      features: features.get(key) as Float32Array,
    });
    return { training: training.map(featured), validation: validation.map(featured) };
  }

  async #tune(
    classes: Classes,
    examples: Remembered<Input>[],
    split: Split<Remembered<Input>>,
    options: FitOptions & { method: Method },
    head: Feeds | undefined,
  ): Promise<FitResult> {
    const { seed, isScratch } = this.#settings;
    const encoder = this.#encoder;
    const { training, validation } = split;
    const plan = new Plan(
      options,
      DEFAULTS[isScratch ? 'scratch' : (options.method as 'lora' | 'full')],
      training.length,
    );
    const recipe = {
      loss: classes.loss(training, options),
      head: { outputs: classes.labels.length },
      optimizer: plan.optimizer,
    };
    await this.#network.open({ ...recipe, ...adaptationOf(options.method, options) }, head);
    this.#adopt(classes, examples);
    this.#network.markTuned();
    this.#memory.features.clear();

    const lengthOf = ({ input }: Remembered<Input>): number => encoder.lengthOf(input as Input);
    const feedsOf = async (batch: Remembered<Input>[], augmentSeed?: number): Promise<Feeds> => ({
      ...(await encoder.feeds(
        batch.map(({ input }) => input as Input),
        { isTraining: true, augmentSeed },
      )),
      ...classes.targets(batch),
    });
    const batches = ({ epoch }: { epoch: number }) =>
      lazily(plan.batchesOf(training, seed + epoch, lengthOf), (batch, index) =>
        feedsOf(batch, options.augment === false ? undefined : seed + epoch * training.length + index),
      );
    const heldOut = chunks(
      [...validation].sort((a, b) => lengthOf(a) - lengthOf(b)),
      plan.batchSize,
    );
    return plan.run(
      this.session,
      batches,
      heldOut.length > 0 ? () => lazily(heldOut, (batch) => feedsOf(batch)) : undefined,
    );
  }
}
