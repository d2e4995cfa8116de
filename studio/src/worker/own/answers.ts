// Tries a user's own model on something new, knowing only what is shipped with it.
import type { Feeds, Tensor, TrainingSession } from 'gradlet';
import type { Answer, Question } from '../../common/messages.ts';
import { NOT_A_PICTURE, Problem } from '../../common/problems.ts';
import { counted, quoted } from '../../common/words.ts';
import type { About } from './about.ts';
import { sizeOf } from './column.ts';
import { feederFor } from './feeder.ts';
import { chancesOf, predictRows } from './outputs.ts';
import { pixelReader } from './pixels.ts';

const MOST_SHOWN = 10;

type Input = About['inputs'][0];

function numbersIn(text: string, { name, shape, codes }: Input): Float64Array {
  if (codes?.includes(text)) return Float64Array.of(codes.indexOf(text));
  const words = text.split(/[\s,;[\]]+/).filter(Boolean);
  const wrong = words.find((word) => !Number.isFinite(Number(word)));
  if (wrong) throw new Problem(`${quoted(wrong)} is no number.`);
  const size = sizeOf(shape.slice(1));
  if (words.length === size) return Float64Array.from(words, Number);
  throw new Problem(
    `${quoted(name)} takes ${counted(size, 'number')}, and there are ${words.length}. Write decimals with a point.`,
  );
}

async function tensorFor(input: Input, given: Blob | string): Promise<Tensor> {
  const { name, type, picture, scaling } = input;
  const [batchSize = 1, ...dims] = input.shape;
  const values = typeof given === 'string' ? numbersIn(given, input) : new Uint8Array(sizeOf(dims));
  if (picture && given instanceof Blob)
    await pixelReader(picture)(given, values as Uint8Array).catch(() => Promise.reject(new Problem(NOT_A_PICTURE)));
  const column = { label: 'What you typed', values, dims: [1, ...dims] };
  return feederFor(column, { name, type }, scaling?.name)(new Array(batchSize).fill(0));
}

export async function answerWith(
  session: TrainingSession,
  { inputs, output }: About,
  question: Question,
): Promise<Answer> {
  const given = question instanceof Blob || typeof question === 'string' ? [question] : question;
  const tensors = await Promise.all(
    inputs.map(async (input, at) => [input.name, await tensorFor(input, given[at] ?? '')]),
  );
  const [row = []] = (await predictRows(session, Object.fromEntries(tensors) as Feeds)).rows;
  if (!output.classes) return { numbers: row.slice(0, MOST_SHOWN), more: Math.max(0, row.length - MOST_SHOWN) };
  const classes = chancesOf(row, output.meaning).map((score, at) => ({
    label: output.classes?.[at] ?? String(at),
    score,
  }));
  return { classes: classes.sort((a, b) => b.score - a.score).slice(0, MOST_SHOWN) };
}
