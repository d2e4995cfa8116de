// A model's own tokenizer, and its token ids as feeds.
import { Tokenizer } from '@huggingface/tokenizers';
import { invalidArgument, messageOf } from '../../base/errors.js';
import { nextTask } from '../../base/host.js';
import { type Feeds, Tensor, type ValueDescription } from '../../index.js';
import { jsonFile } from '../data/files.js';
import type { Pretrained } from '../models/pretrained.js';
import type { Files, TrainerOptions } from '../types.js';

export type Tokens = readonly number[];

export interface TokenizerConfig {
  model_max_length?: number;
  add_bos_token?: boolean;
  chat_template?: string | { name: string; template: string }[];
  [other: string]: unknown;
}

/** No token stands for more, so the rest of a very long text need not be tokenized. */
const MOST_CHARACTERS_IN_A_TOKEN = 64;

/** Each length is compiled once, so lengths are rounded up to `steps` sizes for each doubling. */
export function paddedLength(length: number, steps: number): number {
  const stride = Math.max(2, 2 ** Math.floor(Math.log2(length)) / steps);
  return Math.ceil(length / stride) * stride;
}

/** `items.map(make)`, which lets a page draw meanwhile. */
export async function mapInTurns<Item, Made>(
  items: readonly Item[],
  make: (item: Item, index: number) => Made,
  signal?: AbortSignal,
): Promise<Made[]> {
  const made: Made[] = [];
  let start = performance.now();
  for (const [index, item] of items.entries()) {
    made.push(make(item, index));
    if (performance.now() - start < 10) continue;
    await nextTask();
    signal?.throwIfAborted();
    start = performance.now();
  }
  return made;
}

export function paddedRows(
  rows: readonly Tokens[],
  length: number,
  valueAt: (row: Tokens, at: number) => number,
  type = 'int64',
): Tensor {
  const values = rows.flatMap((row) => Array.from({ length }, (_, at) => valueAt(row, at)));
  return new Tensor(type as 'int64', values, [rows.length, length]);
}

export class TextModel {
  readonly tokenizer: Tokenizer;
  readonly config: TokenizerConfig;
  readonly maxLength: number;
  /** The most tokens that the model can take. */
  readonly capacity: number;
  readonly #file: Blob;
  readonly #inputs: readonly ValueDescription[];
  readonly #padding: number;

  private constructor(model: Pretrained, file: Blob, tokenizer: Tokenizer, config: TokenizerConfig, maxLength: number) {
    const { max_position_embeddings, n_positions, model_type = '' } = model.config;
    // These models count their positions from 2.
    const positions =
      (max_position_embeddings ?? n_positions ?? Infinity) - (/roberta|camembert|mpnet/.test(model_type) ? 2 : 0);
    this.tokenizer = tokenizer;
    this.config = config;
    this.capacity = Math.min(positions, model.config.gradlet ? Infinity : (config.model_max_length ?? Infinity));
    this.maxLength = Math.min(maxLength, this.capacity);
    this.#file = file;
    this.#inputs = model.inspection.inputs;
    this.#padding = this.idOf('pad_token') ?? this.idOf('eos_token') ?? 0;
  }

  static async open(model: Pretrained, options: TrainerOptions, usualLength: number): Promise<TextModel> {
    if (!model.inspection.inputs.some(({ name }) => name === 'input_ids'))
      throw invalidArgument("This task needs a model of texts, but this one has no input 'input_ids'.");
    const file = await model.repository.file('tokenizer.json');
    const config = await model.repository.json<TokenizerConfig>('tokenizer_config.json');
    try {
      const tokenizer = new Tokenizer(JSON.parse(await file.text()), config);
      return new TextModel(
        model,
        file,
        tokenizer,
        config,
        options.maxLength ?? model.config.gradlet?.maxLength ?? usualLength,
      );
    } catch (error) {
      throw invalidArgument(`The model's tokenizer.json cannot be used: ${messageOf(error)}.`);
    }
  }

  /** The text of a special token, such as `eos_token`. */
  special(name: string): string | undefined {
    const token = this.config[name] as string | { content?: string } | null | undefined;
    return typeof token === 'string' ? token : token?.content;
  }

  idOf(name: string): number | undefined {
    const token = this.special(name);
    return token === undefined ? undefined : this.tokenizer.token_to_id(token);
  }

  /** With the special tokens. A long text is cut as transformers.js cuts it, which drops the closing one too. */
  encode(text: string): Tokens {
    const { ids } = this.tokenizer.encode(text.slice(0, this.maxLength * MOST_CHARACTERS_IN_A_TOKEN));
    return ids.length > 0 ? ids.slice(0, this.maxLength) : [this.#padding];
  }

  /** The length to which a batch is padded. */
  lengthFor(rows: readonly Tokens[], steps: number): number {
    const longest = rows.reduce((most, { length }) => Math.max(most, length), 1);
    return Math.max(longest, Math.min(paddedLength(longest, steps), this.capacity));
  }

  /** Rows are padded on the right. */
  feeds(rows: readonly Tokens[], length: number): Record<string, Tensor> & Feeds {
    const makers: Record<string, (type: string) => Tensor> = {
      input_ids: (type) => paddedRows(rows, length, (row, at) => row[at] ?? this.#padding, type),
      attention_mask: (type) => paddedRows(rows, length, (row, at) => Number(at < row.length), type),
      token_type_ids: (type) => paddedRows(rows, length, () => 0, type),
      position_ids: (type) => paddedRows(rows, length, (_, at) => at, type),
      num_logits_to_keep: () => new Tensor('int64', [0], []),
    };
    const known = this.#inputs.filter(({ name }) => Object.hasOwn(makers, name));
    return Object.fromEntries(known.map(({ name, type }) => [name, makers[name]?.(type) as Tensor]));
  }

  files(changes: TokenizerConfig): Files {
    return { 'tokenizer.json': this.#file, 'tokenizer_config.json': jsonFile({ ...this.config, ...changes }) };
  }
}
