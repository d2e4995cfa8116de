// Short texts by topic, from Debian's package fortunes, and the tokenizer of the model.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import { Tensor } from 'gradlet';
import { dataFolder, modelFolder } from './fine-tune.ts';

export function readFortunes(topic: string): string[] {
  const texts = readFileSync(join(dataFolder, 'usr/share/games/fortunes', topic), 'utf8').split(/^%$/m);
  return [...new Set(texts.map((text) => text.replace(/\s+/g, ' ').trim()))].filter(Boolean);
}

const readJson = (name: string): object => JSON.parse(readFileSync(join(modelFolder, name), 'utf8'));
const tokenizer = new Tokenizer(readJson('tokenizer.json'), readJson('tokenizer_config.json'));

export const tokenize = (text: string): number[] => tokenizer.encode(text).ids;

/** Each row is cut to `length`, or padded with zeros. */
export function int64Rows(rows: readonly (readonly number[])[], length: number): Tensor {
  const values = rows.flatMap((row) => Array.from({ length }, (_, index) => row[index] ?? 0));
  return new Tensor('int64', values, [rows.length, length]);
}
