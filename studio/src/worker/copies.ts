// Advice on examples that occur more than once.
import { groupBy } from '../../../js/src/tasks/training/sampling.ts';
import type { Advice } from '../common/messages.ts';
import { counted } from '../common/words.ts';
import { warning } from './coach.ts';

export interface Identified {
  id: number;
  /** Examples with the same input have the same identity. */
  identity: string;
  label: string;
  /** The user gave it to test on. */
  isTest?: boolean;
}

const idsOf = (items: readonly Identified[]): number[] => items.map(({ id }) => id);

export function adviseOnCopies(training: readonly Identified[], heldOut: readonly Identified[]): Advice[] {
  const tested = new Set(heldOut.map(({ identity }) => identity));
  const leaked = new Set(training.filter(({ identity }) => tested.has(identity)));
  const groups = [...groupBy([...heldOut, ...training], ({ identity }) => identity).values()].filter(
    ({ length }) => length > 1,
  );
  const disagrees = (group: Identified[]): boolean => group.some(({ label }) => label !== group[0]?.label);
  const conflicts = groups.filter(disagrees).flat();
  const repeats = groups
    .flatMap((group) => (disagrees(group) ? [] : group.slice(1)))
    .filter((item) => !leaked.has(item));
  const advice: Advice[] = [];
  const add = (items: Identified[], text: string, offersRemoval: boolean): void => {
    if (items.length > 0) advice.push(warning(text, { ids: idsOf(items), offersRemoval }));
  };
  const leak = `The test would be too easy: ${counted(leaked.size, 'training example is', 'training examples are')} also among the test examples.`;
  add([...leaked], leak, true);
  add(
    conflicts,
    `${counted(conflicts.length, 'example')} are alike but have different answers. Check which is right.`,
    false,
  );
  add(
    repeats,
    `${counted(repeats.length, 'example is a copy', 'examples are copies')} of others, and will add nothing.`,
    true,
  );
  return advice;
}
