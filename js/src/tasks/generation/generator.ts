// Text generation with a causal language model.
import { invalidArgument } from '../../base/errors.js';
import type { Batches, Dataset, TrainingSession } from '../../index.js';
import { jsonFile } from '../data/files.js';
import type { Network } from '../models/network.js';
import type { Notes } from '../models/pretrained.js';
import { unlessAbsent } from '../models/repository.js';
import { pipelineFiles } from '../models/result.js';
import { paddedRows, type TextModel, type Tokens } from '../text/tokenizer.js';
import { adaptationOf, type Defaults, lazily, methodOf, Plan, splitOf } from '../training/plan.js';
import { chunks } from '../training/sampling.js';
import type {
  Data,
  DataPair,
  EvaluateOptions,
  Files,
  FitOptions,
  Learner,
  Metrics,
  PredictOptions,
  PrepareOptions,
  Report,
} from '../types.js';
import { IGNORED, Prompts, type Sequence } from './examples.js';
import { messagesOf } from './messages.js';

const COMMON = {
  batchSize: 4,
  steps: 60,
  epochs: [2, 20],
  patience: 0.3,
  warmup: 0.05,
  optimizer: { clipNorm: 1 },
} as const;
const DEFAULTS: Record<string, Defaults> = {
  lora: { ...COMMON, learningRate: 5e-4 },
  full: { ...COMMON, learningRate: 5e-5 },
};
const LOSS = { type: 'causalLanguageModel', output: 'logits' } as const;
const LEAST_TO_HOLD_OUT = 50;
/** A step's working memory grows with the tokens of its batch. */
const TOKENS_IN_A_BATCH = 1024;

interface GenerationConfig {
  eos_token_id?: number | number[];
}

const lengthOf = ({ ids }: Sequence): number => ids.length;
const batchSizeFor = (sequences: readonly Sequence[]): number =>
  sequences.reduce(
    (size, sequence) => Math.min(size, Math.ceil(TOKENS_IN_A_BATCH / lengthOf(sequence))),
    COMMON.batchSize as number,
  );

async function chatTemplateOf({ model }: Network, { config }: TextModel): Promise<string | undefined> {
  const given = config.chat_template;
  if (Array.isArray(given)) return (given.find(({ name }) => name === 'default') ?? given[0])?.template;
  return given ?? (await model.repository.file('chat_template.jinja').catch(unlessAbsent))?.text();
}

export class Generator implements Learner {
  readonly labels: readonly string[] = [];
  readonly #network: Network;
  readonly #text: TextModel;
  readonly #seed: number;
  readonly #template: string | undefined;
  readonly #config: GenerationConfig & { eos_token_id: number[] };
  readonly #prompts: Prompts;
  /** It was trained on messages, so a string is taken for the user's message. */
  #isChat: boolean;
  #validation: Metrics | undefined;

  private constructor(
    network: Network,
    text: TextModel,
    seed: number,
    template: string | undefined,
    given: GenerationConfig,
  ) {
    const { config } = network.model;
    const ends = [text.idOf('eos_token') ?? [], given.eos_token_id ?? config.eos_token_id ?? []].flat();
    this.#network = network;
    this.#text = text;
    this.#seed = seed;
    this.#template = template;
    this.#config = { ...given, eos_token_id: [...new Set(ends)] };
    this.#prompts = new Prompts(text, template, ends[0]);
    this.#isChat = config.gradlet?.isChat ?? false;
    this.#validation = config.gradlet?.validation;
  }

  static async open(network: Network, text: TextModel, seed: number): Promise<Learner> {
    const { inspection, repository } = network.model;
    if (!inspection.outputs.some(({ name, dims }) => name === 'logits' && (dims?.length ?? 3) === 3))
      throw invalidArgument("Text generation needs a model with 'logits' for each token, and this one has none.");
    const config = await repository.json<GenerationConfig>('generation_config.json').catch(unlessAbsent);
    const generator = new Generator(network, text, seed, await chatTemplateOf(network, text), config ?? {});
    // This is the session of a default fit, which then need not load the model again.
    await network.open({ loss: LOSS, optimizer: COMMON.optimizer, ...adaptationOf('lora', {}) });
    return generator;
  }

  get session(): TrainingSession {
    return this.#network.session;
  }

  async fit(data: Data, options: FitOptions): Promise<Report> {
    const method = methodOf(options, ['lora', 'full']);
    const { sequences, isChat } = await this.#prompts.read(data, options);
    const read = async (other: Data): Promise<Sequence[]> => (await this.#prompts.read(other, options)).sequences;
    const { training, validation } = await splitOf(sequences, options, {
      seed: this.#seed,
      least: LEAST_TO_HOLD_OUT,
      read,
    });
    const plan = new Plan(
      options,
      { ...(DEFAULTS[method] as Defaults), batchSize: batchSizeFor(training) },
      training.length,
    );
    await this.#network.open({ loss: LOSS, optimizer: plan.optimizer, ...adaptationOf(method, options) });
    this.#network.markTuned();
    [this.#isChat, this.#validation] = [isChat, undefined];
    const batches = ({ epoch }: { epoch: number }): Batches =>
      this.#feeds(plan.batchesOf(training, this.#seed + epoch, lengthOf));
    const result = await plan.run(
      this.session,
      batches,
      validation.length > 0 ? () => this.#inOrder(validation) : undefined,
    );
    const loss = result.epochs.at((result.bestEpoch ?? 0) - 1)?.validationLoss;
    this.#validation = loss === undefined ? undefined : { loss, perplexity: Math.exp(loss) };
    return { ...result, validation: this.#validation };
  }

  async prepare({ trainingData, evaluationData }: DataPair<Data>, options: PrepareOptions): Promise<DataPair<Dataset>> {
    const method = methodOf(options, ['lora', 'full']);
    const training = trainingData ? await this.#prompts.read(trainingData, options) : undefined;
    const evaluation = evaluationData ? await this.#prompts.read(evaluationData, options) : undefined;
    const read = training ?? evaluation;
    if (!read) return {};
    const defaults = { ...(DEFAULTS[method] as Defaults), batchSize: batchSizeFor(read.sequences) };
    const plan = new Plan(options, defaults, read.sequences.length);
    await this.#network.open({ loss: LOSS, optimizer: plan.optimizer, ...adaptationOf(method, options) });
    await this.session.setSchedule(null);
    await this.session.setLearningRate(plan.learningRate);
    this.#network.markTuned();
    [this.#isChat, this.#validation] = [read.isChat, undefined];
    let passes = 0;
    return {
      trainingData:
        training && (() => this.#feeds(plan.batchesOf(training.sequences, this.#seed + ++passes, lengthOf))),
      evaluationData: evaluation && (() => this.#inOrder(evaluation.sequences)),
    };
  }

  async evaluate(data: Data, options: EvaluateOptions): Promise<Metrics> {
    const { sequences } = await this.#prompts.read(data, options);
    const { loss } = await this.session.evaluate(() => this.#inOrder(sequences), { signal: options.signal });
    const metrics = { loss, perplexity: Math.exp(loss) };
    if (options.record) this.#validation = metrics;
    return metrics;
  }

  async predict(inputs: readonly unknown[], options: PredictOptions): Promise<string[]> {
    const texts: string[] = [];
    for (const input of inputs) {
      let text = '';
      for await (const piece of this.stream(input, options)) text += piece;
      texts.push(text);
    }
    return texts;
  }

  async *stream(input: unknown, options: PredictOptions): AsyncGenerator<string> {
    const prompt = this.#promptOf(input);
    const { tokenizer, capacity } = this.#text;
    if (prompt.length >= capacity)
      throw invalidArgument(`The prompt has ${prompt.length} tokens, which leaves no room in the model's ${capacity}.`);
    const maxTokens = Math.min(options.maxTokens ?? 256, capacity - prompt.length);
    const { temperature, topK, topP, seed, signal } = options;
    const settings = { maxTokens, temperature, topK, topP, seed, signal, stop: this.#config.eos_token_id };
    const decode = (ids: number[]): string =>
      tokenizer.decode(ids, { skip_special_tokens: true, clean_up_tokenization_spaces: false });
    // A token's text may depend on the one before it, so the end of the prompt is decoded too.
    const ids = prompt.slice(-8);
    let [text, sent] = [decode(ids), decode(ids).length];
    for await (const id of this.session.generate(prompt, settings)) {
      ids.push(id);
      text = decode(ids);
      // A character may take several tokens.
      if (text.endsWith('\ufffd') || text.length <= sent) continue;
      yield text.slice(sent);
      sent = text.length;
    }
    if (text.length > sent) yield text.slice(sent);
  }

  async files(): Promise<Files> {
    const notes: Notes = {
      task: 'text-generation',
      validation: this.#validation,
      maxLength: this.#text.maxLength,
      isChat: this.#isChat,
    };
    const call = this.#isChat ? "[{ role: 'user', content: 'A question.' }]" : "'A prompt'";
    return {
      ...pipelineFiles(this.#network.model, await this.#network.export(), notes, call),
      ...this.#text.files({ chat_template: this.#template, clean_up_tokenization_spaces: false }),
      // `predict` takes the likeliest token by default, and the pipeline is to give the same.
      'generation_config.json': jsonFile({ ...this.#config, do_sample: false, repetition_penalty: undefined }),
    };
  }

  release(): Promise<void> {
    return this.#network.release();
  }

  #promptOf(input: unknown): Tokens {
    if (typeof input !== 'string') return this.#prompts.ofMessages(messagesOf(input, 'the input'), 'the input');
    const ids = this.#isChat
      ? this.#prompts.ofMessages([{ role: 'user', content: input }], 'the input')
      : this.#prompts.ofText(input);
    return ids.length > 0 ? ids : [this.#text.idOf('bos_token') ?? this.#config.eos_token_id[0] ?? 0];
  }

  #inOrder(sequences: readonly Sequence[]): Batches {
    return this.#feeds(
      chunks(
        [...sequences].sort((a, b) => lengthOf(a) - lengthOf(b)),
        batchSizeFor(sequences),
      ),
    );
  }

  #feeds(batches: readonly Sequence[][]): Batches {
    return lazily(batches, (batch) => {
      const rows = batch.map(({ ids }) => ids);
      const length = this.#text.lengthFor(rows, 2);
      const labels = paddedRows(
        batch.map((sequence) => sequence.labels),
        length,
        (row, at) => row[at] ?? IGNORED,
      );
      return { ...this.#text.feeds(rows, length), labels };
    });
  }
}
