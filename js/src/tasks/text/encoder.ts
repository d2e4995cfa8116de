// Texts as the inputs of an encoder.
import type { Encoder, Example } from '../classes/encoder.js';
import { shown } from '../data/files.js';
import { labelAt } from '../data/labels.js';
import { readTable } from '../data/read-table.js';
import { mapRows, requirePair, type Table, textAt } from '../data/table.js';
import { hashOf } from '../training/sampling.js';
import type { ReadOptions } from '../types.js';
import { mapInTurns, type TextModel, type Tokens } from './tokenizer.js';

/** Beyond this, a larger batch is no faster for each token. */
const TOKENS_IN_A_RUN = 768;
/** Sizes for each doubling of the length. A plan for training takes longer to compile, so it gets fewer. */
const [RUNNING_STEPS, TRAINING_STEPS] = [4, 2];

export function labelledTexts(text: TextModel, table: Table, { signal }: ReadOptions): Promise<Example<Tokens>[]> {
  const [textColumn, labelColumn] = requirePair(table, 'text', 'label');
  // Every row is checked before the slow part begins.
  const rows = mapRows(table, (row) => ({
    input: textAt(table, row, textColumn).trim(),
    ...labelAt(table, row, labelColumn),
  }));
  return mapInTurns(rows, (row) => ({ ...row, input: text.encode(row.input) }), signal);
}

export function textEncoder(text: TextModel): Encoder<Tokens> {
  function inputOf(given: unknown, index: number): Tokens {
    if (typeof given !== 'string')
      throw new TypeError(`Input ${index + 1} must be a string, but it is ${shown(given)}.`);
    return text.encode(given);
  }
  return {
    read: async (data, options) => ({
      training: await labelledTexts(text, await readTable(data, ['text', 'label'], options), options),
    }),
    inputsOf: (given) => mapInTurns(given, inputOf),
    ofLabel(label) {
      const words = label.replace(/[_-]+/g, ' ').replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2');
      // A code such as 'LABEL_3' or 'B' means nothing to a model.
      return /\d/.test(words) || !/\p{L}{2}/u.test(words) ? undefined : text.encode(words);
    },
    keyOf: hashOf,
    lengthOf: (tokens) => text.lengthFor([tokens], RUNNING_STEPS),
    rowsInRun: (length) => Math.ceil(TOKENS_IN_A_RUN / length),
    feeds: async (rows, { isTraining, isExact } = {}) =>
      text.feeds(
        rows,
        isExact ? (rows[0] as Tokens).length : text.lengthFor(rows, isTraining ? TRAINING_STEPS : RUNNING_STEPS),
      ),
    files: () => text.files({ model_max_length: text.maxLength, padding_side: 'right' }),
    maxLength: text.maxLength,
  };
}
