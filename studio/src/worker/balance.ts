// Advice on how many examples each class has.
import { MOST_CLASSES } from '../../../js/src/tasks/data/labels.ts';
import { groupBy } from '../../../js/src/tasks/training/sampling.ts';
import type { Advice } from '../common/messages.ts';
import { counted, listed, quoted } from '../common/words.ts';
import { stop, warning } from './coach.ts';

const ENOUGH_IN_A_CLASS = 10;
const UNEVEN_RATIO = 5;

export function adviseOnClasses(labels: readonly string[]): Advice[] {
  const sizes = [...groupBy(labels, String)].map(([name, { length }]) => ({ name, length }));
  sizes.sort((a, b) => a.length - b.length);
  const [smallest, largest] = [sizes[0], sizes.at(-1)];
  if (!smallest || !largest || sizes.length < 2)
    return [stop('Add examples of at least two classes, so that there is something to tell apart.')];
  if (sizes.length > MOST_CLASSES)
    return [
      stop(`There are ${counted(sizes.length, 'class', 'classes')}, which is too many. Is the right column the class?`),
    ];
  const advice: Advice[] = [];
  const small = sizes.filter(({ length }) => length < ENOUGH_IN_A_CLASS).map(({ name }) => name);
  if (small.length > 0) {
    const verb = small.length === 1 ? 'has' : 'have';
    advice.push(warning(`${listed(small)} ${verb} fewer than ${ENOUGH_IN_A_CLASS} examples. More will help a lot.`));
  }
  if (largest.length >= UNEVEN_RATIO * smallest.length) {
    const counts = `${quoted(largest.name)} has ${counted(largest.length, 'example')}, and ${quoted(smallest.name)} has ${smallest.length}`;
    advice.push(warning(`The classes are uneven: ${counts}. The model will be weaker on the rare ones.`));
  }
  const [alike] = [...groupBy(sizes, ({ name }) => name.toLowerCase()).values()].filter(({ length }) => length > 1);
  if (alike) {
    const names = listed(alike.map(({ name }) => name));
    advice.push(warning(`${names} count as different classes. If they are one, give them the same name.`));
  }
  return advice;
}
