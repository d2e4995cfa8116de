// Python's way of passing arguments: by position, and then the rest by name in an object.
import { check, demand, isRecord, show } from './mistakes.js';

/** Checks one argument, and gives it its default. */
export type Parser<Given, Parsed = Given> = (given: Given | undefined, name: string) => Parsed;
/** A function's parameters, in PyTorch's order. */
export type Signature = Record<string, Parser<never, unknown>>;

export type Options<S extends Signature> = { [Name in keyof S]?: Parameters<S[Name]>[0] };
/** Arguments in the order of the signature. The last may be an object that gives the others by name. */
export type Arguments<S extends Signature> = (Options<S>[keyof S] | null | Options<S>)[];
export type Bound<S extends Signature> = { [Name in keyof S]: ReturnType<S[Name]> };

export function bind<S extends Signature>(signature: S, args: readonly unknown[]): Bound<S> {
  const names = Object.keys(signature);
  const positional = [...args];
  const given: Record<string, unknown> = isRecord(args.at(-1)) ? { ...(positional.pop() as object) } : {};
  for (const name of Object.keys(given)) demand(names.includes(name), 'option', `one of ${show(names)}`, name);
  for (const [index, value] of positional.entries()) {
    const name = names[index] ?? '';
    check(value === undefined || (name && !(name in given)), `The argument ${show(value)} is one too many.`);
    given[name] ??= value;
  }
  return Object.fromEntries(
    Object.entries(signature).map(([name, parse]) => [name, parse((given[name] ?? undefined) as undefined, name)]),
  ) as Bound<S>;
}

/** A kind of argument. One that is given no default is required. */
export function kind<Given>(expected: string, test: (given: Given) => boolean): (fallback?: Given) => Parser<Given> {
  return (fallback) =>
    (given = fallback, name) => {
      demand(given !== undefined && test(given), name, expected, given);
      return given;
    };
}

export const isCount = (given: unknown, least = 1): given is number =>
  Number.isSafeInteger(given) && (given as number) >= least;

export const count = kind<number>('a whole number of at least 1', isCount);
export const integer = kind<number>('a whole number', Number.isSafeInteger);
export const integers = kind<number | readonly number[]>('a whole number or an array of them', (given) =>
  [given].flat().every(Number.isSafeInteger),
);
export const real = kind<number>('a finite number', Number.isFinite);
export const positive = kind<number>('a number above 0', (given) => Number.isFinite(given) && given > 0);
export const fraction = kind<number>('from 0 to 1', (given) => Number.isFinite(given) && given >= 0 && given <= 1);
export const flag = kind<boolean>('true or false', (given) => typeof given === 'boolean');
export const text = kind<string>('a line of text', (given) => typeof given === 'string' && /^.+$/.test(given));

/** The first is the default. */
export const choice = <const Choice>(...choices: Choice[]): Parser<Choice> =>
  kind<Choice>(`one of ${choices.map(show).join(', ')}`, (given) => choices.includes(given))(choices[0]);

export const optional =
  <Given, Parsed>(parse: Parser<Given, Parsed>): Parser<Given, Parsed | undefined> =>
  (given, name) =>
    given === undefined ? undefined : parse(given, name);

/** One size for all of `rank` axes, or one for each. */
export const perAxis =
  (rank: number, fallback?: number, least = 1): Parser<number | readonly number[], number[]> =>
  (given = fallback, name) => {
    const sizes = Array.isArray(given) ? [...given] : Array(rank).fill(given);
    const fits = sizes.length === rank && sizes.every((size) => isCount(size, least));
    demand(fits, name, `a whole number of at least ${least}, or an array of ${rank} such`, given);
    return sizes;
  };
