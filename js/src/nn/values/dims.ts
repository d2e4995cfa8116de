// Arithmetic on sizes, of which some are known only by name until the model runs.
import { isCount } from '../arguments.js';
import { check, demand } from '../mistakes.js';

/** A size, or the name of one that may change from run to run. A product of names reads as `batch*time*4`. */
export type Dim = number | string;
export type Dims = readonly Dim[];

let unknownCount = 0;

/** A size that is not known to equal any other. */
export const unknownDim = (): string => `?${++unknownCount}`;
export const isKnown = (dim: Dim | undefined): dim is number => typeof dim === 'number';
export const showDims = (dims: Dims): string => `[${dims.join(', ').replace(/\?\d+/g, '?')}]`;

export function checkedDims(given: unknown, least = 0): Dim[] {
  const isDim = (dim: unknown): boolean => isCount(dim, least) || (typeof dim === 'string' && /^\D/.test(dim));
  demand(Array.isArray(given) && given.every(isDim), 'shape', 'an array of sizes or their names', given);
  return [...given];
}

/** The product of the numbers in `dims`, and the names in them, sorted. */
export function factorsOf(dims: Dims): [number, string[]] {
  const parts = dims.flatMap((dim) => String(dim).split('*'));
  const isNumber = (part: string): boolean => /^\d/.test(part);
  return [
    parts.filter(isNumber).reduce((product, part) => product * Number(part), 1),
    parts.filter((part) => !isNumber(part)).sort(),
  ];
}

export function product(dims: Dims): Dim {
  const [number, names] = factorsOf(dims);
  return names.length === 0 ? number : [...names, ...(number === 1 ? [] : [number])].join('*');
}

/** How often the elements of `part` go into those of `whole`, or undefined if they are known not to divide them. */
export function quotient(whole: Dims, part: Dims): Dim | undefined {
  const [[dividend, names], [divisor, divisorNames]] = [factorsOf(whole), factorsOf(part)];
  for (const name of divisorNames) {
    if (!names.includes(name)) return unknownDim();
    names.splice(names.indexOf(name), 1);
  }
  if (dividend % divisor === 0) return product([dividend / divisor, ...names]);
  return names.length > 0 ? unknownDim() : undefined;
}

/** False only where they are known to differ. */
export const mayEqual = (a: Dim | undefined, b: Dim | undefined): boolean =>
  a === b || typeof a === 'string' || typeof b === 'string';

export const mayMatch = (a: Dims, b: Dims): boolean =>
  a.length === b.length && a.every((dim, axis) => mayEqual(dim, b[axis]));

export function broadcast(a: Dims, b: Dims): Dim[] {
  return (a.length > b.length ? a : b).map((_, axis, { length }) => {
    const [left = 1, right = 1] = [a.at(axis - length), b.at(axis - length)];
    if (left === 1 || left === right) return right;
    if (right === 1) return left;
    check(mayEqual(left, right), `Cannot broadcast ${showDims(a)} with ${showDims(b)}.`);
    // Of two different names, either may turn out to be 1.
    return [left, right].find(isKnown) ?? unknownDim();
  });
}

export const replaced = (dims: Dims, axis: number, ...others: Dims): Dim[] => [
  ...dims.slice(0, axis),
  ...others,
  ...dims.slice(axis + 1),
];
