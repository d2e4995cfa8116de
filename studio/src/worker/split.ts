// Chooses the examples that a model is tested on. They have no part in its training, not even in when that stops.
import { holdOut } from '../../../js/src/tasks/training/sampling.ts';
import type { Advice } from '../common/messages.ts';
import { counted, listed } from '../common/words.ts';
import { adviseOnClasses } from './balance.ts';
import { stop, warning } from './coach.ts';
import { adviseOnChanceLeaks, adviseOnCopies, type Identified } from './copies.ts';

/** A class needs so many different examples to spare one. */
const LEAST_TO_SPARE = 3;

export interface Split<Item> {
  training: Item[];
  heldOut: Item[];
  hasOwnSplit: boolean;
  advice: Advice[];
}

interface Splitting {
  share: number;
  most?: number;
  isByClass: boolean;
  /** Rows of a few coarse values are often equal by chance, and each then counts by itself. */
  repeatsByChance?: boolean;
}

/** Unless some items were given for testing, it holds out `share` of them, and no more than about `most`. */
export function splitItems<Item extends Identified>(
  items: readonly Item[],
  { share, most = Infinity, isByClass, repeatsByChance }: Splitting,
): Split<Item> {
  const hasOwnSplit = items.some(({ isTest }) => isTest);
  const { training, validation } = hasOwnSplit
    ? { training: items.filter(({ isTest }) => !isTest), validation: items.filter(({ isTest }) => isTest) }
    : holdOut(items, Math.min(share, most / items.length), {
        least: LEAST_TO_SPARE,
        seed: 0,
        stratumOf: ({ label }) => isByClass && label,
        identityOf: ({ id, identity }) => (repeatsByChance ? String(id) : identity),
      });
  if (training.length === 0 && validation.length > 0)
    return {
      training,
      heldOut: [],
      hasOwnSplit,
      advice: [stop('All the examples are for testing. Add some to train on.')],
    };

  const learned = new Set(training.map(({ label }) => label));
  const isLearnable = ({ label }: Item): boolean => !isByClass || learned.has(label);
  const [heldOut, strays] = [validation.filter(isLearnable), validation.filter((item) => !isLearnable(item))];
  const advice = isByClass ? adviseOnClasses((learned.size < 2 ? training : items).map(({ label }) => label)) : [];
  if (advice.some(({ level }) => level === 'stop')) return { training, heldOut, hasOwnSplit, advice };
  if (strays.length > 0) {
    const names = listed([...new Set(strays.map(({ label }) => label))]);
    const text = `There is nothing to learn ${names} from, so ${counted(strays.length, 'test example')} will not be used.`;
    advice.push(warning(text, { ids: strays.map(({ id }) => id) }));
  }
  if (!repeatsByChance) advice.push(...adviseOnCopies(training, heldOut));
  else if (hasOwnSplit) advice.push(...adviseOnChanceLeaks(training, heldOut));
  if (heldOut.length === 0)
    advice.push(warning('No examples are set aside to test on, so the model will get no score.'));
  return { training, heldOut, hasOwnSplit, advice };
}
