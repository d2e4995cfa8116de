// The loss and the head that a model and its targets call for.
import type { ModelInspection } from 'gradlet';
import { isTooVaried } from '../../../../js/src/tasks/tables/schema.ts';
import type { OwnChoices } from '../../project/schema.ts';
import { type Column, fromOneHot, isBinary, isWhole, rowSizeOf } from './column.ts';

export type Loss = NonNullable<OwnChoices['loss']>;

/** `isOwnInput` says that the target is the first input again, as a language model's is. */
export function guessLoss(
  { outputs: [output] }: ModelInspection,
  target: Column | undefined,
  isOwnInput: boolean,
): Loss {
  const dims = output?.dims;
  if (!target || dims?.length === 0) return 'output';
  if (isOwnInput) return isWhole(target) && dims?.length === 3 ? 'causalLanguageModel' : 'mse';
  const hasOneOutput = dims?.slice(1).every((size) => size === 1) ?? false;
  if (hasOneOutput && isBinary(target) && rowSizeOf(target) === 1) return 'bceWithLogits';
  if (target.classNames || fromOneHot(target)) return 'crossEntropy';
  if (hasOneOutput || !isWhole(target)) return 'mse';
  if (rowSizeOf(target) === 1)
    return isTooVaried(new Set(target.values).size, target.values.length) ? 'mse' : 'crossEntropy';
  // A class for each token or pixel has an axis fewer than the output.
  if (dims && target.dims.length < dims.length) return 'crossEntropy';
  return isBinary(target) ? 'bceWithLogits' : 'mse';
}

/** `width` is the number of outputs that one example needs. `maySpare` says that the model may have more. */
export function guessHead(
  { outputs: [output], linearLayers }: ModelInspection,
  width: number,
  maySpare: boolean,
): string {
  const dims = output?.dims;
  const given = dims?.length === 1 ? 1 : dims?.length === 2 ? dims[1] : undefined;
  if (!dims || typeof given === 'string' || given === width || (maySpare && Number(given) > width)) return 'none';
  return given !== undefined && linearLayers.length > 0 ? 'last' : '0';
}
