// Advice on examples that occur more than once.
import { groupBy } from '../../../js/src/tasks/training/sampling.ts';
import type { Advice } from '../common/messages.ts';
import { counted } from '../common/words.ts';
import { warning } from './coach.ts';

export interface Identified {
  id: number;
  /** Examples with the same input have the same identity. */
  identity: string;
  /** All the cells of a table's row. Rows with the same input may differ in others, and are then no copies. */
  whole?: string;
  label: string;
  /** The user gave it to test on. */
  isTest?: boolean;
}

const idsOf = (items: readonly Identified[]): number[] => items.map(({ id }) => id);

const identityOf = ({ identity }: Identified): string => identity;
const wholeOf = ({ whole, identity }: Identified): string => whole ?? identity;
/** A table seldom holds all that decides its answers, so rows with other answers are no contradiction. */
const likenessOf = ({ whole, identity, label }: Identified): string => (whole ? `${identity}\n${label}` : identity);

function among(items: readonly Identified[], others: readonly Identified[], keyOf = identityOf): Identified[] {
  const keys = new Set(others.map(keyOf));
  return items.filter((item) => keys.has(keyOf(item)));
}

const without = (items: readonly Identified[], others: readonly Identified[]): Identified[] => {
  const left = new Set(others);
  return items.filter((item) => !left.has(item));
};

const laterOnes = (items: readonly Identified[], keyOf: typeof identityOf): Identified[] =>
  [...groupBy(items, keyOf).values()].flatMap((group) => group.slice(1));

const about = (items: readonly Identified[], text: string, offersRemoval = false): Advice[] =>
  items.length > 0 ? [warning(text, { ids: idsOf(items), offersRemoval })] : [];

export function adviseOnCopies(training: readonly Identified[], heldOut: readonly Identified[]): Advice[] {
  const leaked = among(training, heldOut);
  const leakedCopies = among(leaked, heldOut, wholeOf);
  const leakedTwins = without(leaked, leakedCopies);
  const groups = [...groupBy([...heldOut, ...training], likenessOf).values()].filter(({ length }) => length > 1);
  const conflicts = groups.filter((group) => group.some(({ label }) => label !== group[0]?.label)).flat();
  const agreeing = without(groups.flat(), conflicts);
  const copies = without(laterOnes(agreeing, wholeOf), leaked);
  const twins = without(laterOnes(agreeing, likenessOf), [...leaked, ...copies]);
  const tooEasy = ({ length }: Identified[]): string =>
    `The test would be too easy: ${counted(length, 'training example is', 'training examples are')}`;
  return [
    ...about(leakedCopies, `${tooEasy(leakedCopies)} also among the test examples.`, true),
    ...about(leakedTwins, `${tooEasy(leakedTwins)} like a test example in every column that is predicted from.`),
    ...about(
      conflicts,
      `${counted(conflicts.length, 'example')} are alike but have different answers. Check which is right.`,
    ),
    ...about(
      copies,
      `${counted(copies.length, 'example is a copy', 'examples are copies')} of others, and will add nothing.`,
      true,
    ),
    ...about(
      twins,
      `${counted(twins.length, 'row differs', 'rows differ')} from others only in columns that are not used.`,
    ),
  ];
}

/** Where rows repeat by chance, removing those that are also tested on might leave none to learn from. */
export function adviseOnChanceLeaks(training: readonly Identified[], heldOut: readonly Identified[]): Advice[] {
  const known = among(heldOut, training);
  const count = counted(known.length, 'test example is', 'test examples are');
  return about(
    known,
    `${count} also among the training examples. With so few different values that may be chance, but if they were copied, the test is too easy.`,
  );
}
