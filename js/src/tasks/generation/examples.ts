// Conversations, completions and plain texts as token ids, with the positions that are to be learned.
import { Template } from '@huggingface/jinja';
import { invalidArgument, messageOf } from '../../base/errors.js';
import { readTable } from '../data/read-table.js';
import { findColumn, isBlank, mapRows, rowError, textAt } from '../data/table.js';
import { mapInTurns, type TextModel, type Tokens } from '../text/tokenizer.js';
import { chunks } from '../training/sampling.js';
import type { Data, Message, ReadOptions } from '../types.js';
import { messagesOf } from './messages.js';

export const IGNORED = -100;

export interface Sequence {
  ids: Tokens;
  /** The ids again, or `IGNORED` where they are a prompt. */
  labels: Tokens;
}

function sharedLength(one: Tokens, other: Tokens): number {
  const first = one.findIndex((id, at) => id !== other[at]);
  return first < 0 ? one.length : first;
}

export class Prompts {
  readonly #text: TextModel;
  readonly #end: Tokens;
  readonly #source: string | undefined;
  #template: Template | undefined;

  /** `end` is the token that closes a text, if the model has one. */
  constructor(text: TextModel, template: string | undefined, end: number | undefined) {
    this.#text = text;
    this.#source = template;
    this.#end = end === undefined ? [] : [end];
  }

  ofText(text: string): Tokens {
    const start = this.#text.config.add_bos_token ? this.#text.idOf('bos_token') : undefined;
    return [...(start === undefined ? [] : [start]), ...this.#plain(text)];
  }

  ofMessages(messages: readonly Message[], place: string, awaitsAnswer = true): Tokens {
    if (this.#source === undefined)
      throw invalidArgument(
        'This model has no chat template, so it takes no messages. Use { prompt, completion } or { text }.',
      );
    const names = ['bos', 'eos', 'unk', 'sep', 'pad', 'cls', 'mask'].map((kind) => `${kind}_token`);
    const specials = Object.fromEntries(names.map((name) => [name, this.#text.special(name)]));
    try {
      this.#template ??= new Template(this.#source);
      return this.#plain(this.#template.render({ ...specials, messages, add_generation_prompt: awaitsAnswer }));
    } catch (error) {
      throw rowError(place, `the model's chat template refuses the messages: ${messageOf(error)}`);
    }
  }

  async read(data: Data, options: ReadOptions): Promise<{ sequences: Sequence[]; isChat: boolean }> {
    const roles = ['messages', 'prompt', 'completion', 'text'] as const;
    const table = await readTable(data, roles, options);
    const isNamed = roles.some((role) => table.named?.[role] !== undefined);
    const [messages, prompt, completion, text] = roles.map((role) =>
      isNamed && !table.named?.[role] && /messages|text/.test(role) ? undefined : findColumn(table, role),
    );
    const has = (row: number, column: number | undefined): column is number =>
      column !== undefined && !isBlank(table.cell(row, column));
    let isChat = false;
    const sequencesAt = (row: number): Sequence[] => {
      const place = table.placeOf(row);
      isChat ||= has(row, messages);
      if (has(row, messages)) return [this.#conversation(messagesOf(table.cell(row, messages), place), place)];
      if (
        !table.named?.text &&
        prompt !== undefined &&
        completion !== undefined &&
        (has(row, prompt) || !has(row, text))
      )
        return [this.#completed(textAt(table, row, prompt), textAt(table, row, completion))];
      if (text !== undefined) return this.#pieces(textAt(table, row, text));
      throw rowError(
        place,
        "there are no 'messages', no 'prompt' with a 'completion', and no 'text'. Name the columns in the option 'columns'",
      );
    };
    const sequences = (await mapInTurns(mapRows(table, Number), sequencesAt, options.signal)).flat();
    if (sequences.length === 0) throw rowError(table.name, 'no text has the two tokens that it takes to predict one');
    return { sequences, isChat };
  }

  #plain(text: string): Tokens {
    return this.#text.tokenizer.encode(text, { add_special_tokens: false }).ids;
  }

  /** The two are tokenized apart, since the prompt will be alone when the model is used. */
  #completed(prompt: string, completion: string): Sequence {
    const [given, answer] = [this.ofText(prompt), [...this.#plain(completion), ...this.#end]];
    return this.#cut({ ids: [...given, ...answer], labels: [...given.map(() => IGNORED), ...answer] });
  }

  /** An answer is what the template adds to the prompt for it. Only answers are learned. */
  #conversation(messages: readonly Message[], place: string): Sequence {
    const ids = this.ofMessages(messages, place, false);
    const labels = ids.map(() => IGNORED);
    let first = Infinity;
    for (const [turn, { role }] of messages.entries()) {
      if (role !== 'assistant' || turn === 0) continue;
      const start = sharedLength(this.ofMessages(messages.slice(0, turn), place), ids);
      const end = sharedLength(this.ofMessages(messages.slice(0, turn + 1), place, false), ids);
      for (let at = start; at < end; at++) labels[at] = ids[at] as number;
      if (start < end) first = Math.min(first, start);
      if (end > first + this.#text.maxLength) break;
    }
    if (first === Infinity)
      throw rowError(place, "no message of the role 'assistant' answers another, so there is nothing to learn");
    return this.#cut({ ids, labels });
  }

  /** A prompt that would leave the answer less than half of the room loses its start. */
  #cut({ ids, labels }: Sequence): Sequence {
    const { maxLength } = this.#text;
    const answer = labels.findIndex((label) => label !== IGNORED);
    const start = Math.max(0, Math.min(ids.length - maxLength, answer - Math.floor(maxLength / 2)));
    return { ids: ids.slice(start, start + maxLength), labels: labels.slice(start, start + maxLength) };
  }

  #pieces(text: string): Sequence[] {
    const pieces = chunks([...this.ofText(text), ...this.#end], this.#text.maxLength);
    return pieces.filter(({ length }) => length > 1).map((ids) => ({ ids, labels: ids }));
  }
}
