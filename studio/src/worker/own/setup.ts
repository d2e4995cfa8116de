// Joins a user's model to its data, and decides what the user has left open.
import type { ValueDescription } from 'gradlet';
import type { OwnReview } from '../../common/messages.ts';
import { Problem } from '../../common/problems.ts';
import { quoted } from '../../common/words.ts';
import type { OwnChoices, Recipe } from '../../project/schema.ts';
import type { Holdings } from '../coach.ts';
import { type Column, fromOneHot, isBinary, isWhole, rowSizeOf } from './column.ts';
import { isScalable } from './feeder.ts';
import { guessHead, guessLoss, type Loss } from './guesses.ts';
import type { Model } from './model-files.ts';
import { type Arrays, guessArrays } from './npz.ts';
import { imageLayoutFor } from './pixels.ts';
import { releasedOrder } from './released-order.ts';
import { arraySource, type Columns, pictureSource, type Source } from './sources.ts';

/** The label that a loss leaves out. */
export const IGNORED = -100;
const MOST_CLASSES = 1 << 20;
const DEFAULT_IMAGE_SIZE = 128;

export interface Setup {
  model: Model;
  choices: Required<OwnChoices>;
  /** Those that the data feeds, beside the target. */
  inputs: ValueDescription[];
  source: Source;
  /** Set if each example has one class. */
  classNames?: string[];
  /** How many outputs a new head needs. */
  outputCount: number;
  /** The targets were given as a 1 among zeros. */
  wasOneHot: boolean;
}

function signatureOf({ inspection, artifacts }: Model): { inputs: ValueDescription[]; ownTarget?: ValueDescription } {
  const inputs = inspection.inputs.filter(({ optional }) => !optional);
  return artifacts && inputs.length > 1 ? { inputs: inputs.slice(0, -1), ownTarget: inputs.at(-1) } : { inputs };
}

/** Artifacts have a loss of their own, of which only the type of the target tells. */
const lossOfArtifacts = (target: ValueDescription | undefined): Loss =>
  !target ? 'output' : target.type.includes('int') ? 'crossEntropy' : 'mse';

function classesOf(targets: readonly Column[], loss: Loss): string[] | undefined {
  const [first] = targets;
  if (!first || rowSizeOf(first) > 1) return undefined;
  if (loss === 'bceWithLogits') return targets.every(isBinary) ? (first.classNames ?? ['0', '1']) : undefined;
  if (loss !== 'crossEntropy') return undefined;
  if (first.classNames) return first.classNames;
  let highest = 1;
  for (const { label, values } of targets) {
    for (const value of values) {
      if (value !== IGNORED && !(Number.isInteger(value) && value >= 0 && value < MOST_CLASSES))
        throw new Problem(
          `${label} holds ${value}, but classes are numbered 0, 1, 2 and so on. To predict amounts, choose the loss “Squared error”.`,
        );
      highest = Math.max(highest, value);
    }
  }
  return Array.from({ length: highest + 1 }, (_, index) => String(index));
}

function chooseArrays(model: Model, arrays: Arrays, given: readonly string[] = []): string[] {
  const { inputs, ownTarget } = signatureOf(model);
  const guessed = guessArrays(
    arrays,
    inputs.map(({ name }) => name),
    ownTarget?.name,
  );
  const names = guessed.map((guess, at) => (arrays.columns.has(given[at] ?? '') ? (given[at] as string) : guess));
  // A language model's labels are its own first input.
  const first = arrays.columns.get(names[0] ?? '');
  const mayPredictItself =
    first && isWhole(first) && inputs[0]?.type.includes('int') && model.inspection.outputs[0]?.dims?.length === 3;
  return names.with(-1, names.at(-1) || (mayPredictItself ? (names[0] as string) : ''));
}

/** It writes what it knows to `view` as it goes, so that after a failure the page can show the choice to change. */
export function setUp(
  model: Model,
  arrays: Arrays | undefined,
  holdings: Holdings,
  recipe: Recipe,
  view: OwnReview = {},
): Setup {
  const given = recipe.own?.choices ?? {};
  const { inspection } = model;
  const { inputs, ownTarget } = signatureOf(model);
  const choices: Required<OwnChoices> = {
    loss: model.artifacts ? lossOfArtifacts(ownTarget) : (given.loss ?? 'crossEntropy'),
    head: given.head ?? 'none',
    scope: given.scope ?? 'ticked',
    optimizer: given.optimizer ?? 'adamw',
    // An array is fed as it is stored, as by the gradlet command.
    normalisation: given.normalisation ?? (arrays ? 'raw' : 'unit'),
    imageSize: given.imageSize ?? DEFAULT_IMAGE_SIZE,
    ticked: given.ticked ?? inspection.parameters.filter(({ trainable }) => trainable).map(({ name }) => name),
    arrays: arrays ? chooseArrays(model, arrays, given.arrays) : [],
  };
  Object.assign(view, { choices, inputs: inputs.map(({ name }) => name) });
  if (!arrays && holdings.examples.length === 0)
    throw new Problem('Add data for the model: folders of pictures, or an .npz file.');
  const layout = imageLayoutFor(inputs, choices.imageSize);
  if (arrays && typeof layout === 'string') view.pictureMisfit = layout;
  view.hasFreeSize = !arrays && inputs[0]?.dims?.slice(1).some((size) => typeof size !== 'number');

  const pictures = arrays ? undefined : pictureSource(holdings, layout, recipe.isReleased ? releasedOrder : undefined);
  const targetName = choices.arrays.at(-1) ?? '';
  const isOwnInput = Boolean(targetName) && targetName === choices.arrays[0];
  const isLacking = arrays && !targetName && inspection.outputs[0]?.dims?.some((size) => size !== 1);
  if (!model.artifacts && !given.loss && !isLacking)
    choices.loss = guessLoss(inspection, pictures?.target ?? arrays?.columns.get(targetName), isOwnInput);
  const names = choices.loss === 'output' ? choices.arrays.slice(0, -1) : choices.arrays;
  const unfed = names.indexOf('');
  if (unfed >= 0)
    throw new Problem(`Choose an array for ${inputs[unfed] ? quoted(inputs[unfed].name) : 'the answers'}.`);
  const source = pictures ?? arraySource(arrays as Arrays, names, inputs.length);
  view.canScale = source.inputs.some((column, at) => isScalable(column, inputs[at] as ValueDescription));

  const parts: Columns[] = [source, ...(source.test ? [source.test] : [])];
  const takesNumbers =
    choices.loss === 'crossEntropy' &&
    (ownTarget?.dims?.length ?? 1) === 1 &&
    (inspection.outputs[0]?.dims?.length ?? 2) <= 2 + Number(choices.head !== 'none');
  const numbered = parts.map(({ target }) => (target && takesNumbers ? fromOneHot(target) : undefined));
  const wasOneHot = numbered.every(Boolean);
  if (wasOneHot) for (const [at, part] of parts.entries()) part.target = numbered[at];
  const { target } = source;
  const classNames = classesOf(
    parts.flatMap((part) => part.target ?? []),
    choices.loss,
  );
  if (target?.classNames && !classNames && rowSizeOf(target) === 1)
    throw new Problem('The answers are classes. In the settings, choose the loss “Cross-entropy”.');

  const outputCount =
    choices.loss === 'crossEntropy' && classNames ? classNames.length : target ? rowSizeOf(target) : 0;
  const isPerExample =
    classNames ||
    (target &&
      target.dims.length <= 2 &&
      !/^(crossEntropy|causalLanguageModel|output)$/.test(choices.loss) &&
      (inspection.outputs[0]?.dims?.length === 2 || outputCount === 1));
  if (!model.artifacts && !given.head && isPerExample) {
    // Numbered classes may just not all occur.
    const maySpare =
      choices.loss === 'crossEntropy' && Boolean(classNames?.every((name, at) => name === String(at))) && !wasOneHot;
    choices.head = guessHead(inspection, outputCount, maySpare);
  }
  if (!given.scope && choices.head !== 'none') choices.scope = 'head';
  return { model, choices, inputs, source, classNames, outputCount, wasOneHot };
}
