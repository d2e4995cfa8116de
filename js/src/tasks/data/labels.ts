// Class names as users write them.
import { warnOnce } from '../../base/env.js';
import { invalidArgument } from '../../base/errors.js';
import { shown } from './files.js';
import { isBlank, rowError, type Table } from './table.js';

export const MOST_CLASSES = 5000;

export interface Labelled {
  /** An array, even of one label or none, means that an example may have several. */
  label: string | string[];
  place: string;
}

export const labelsOf = ({ label }: Pick<Labelled, 'label'>): string[] => (Array.isArray(label) ? label : [label]);

export const tidyName = (value: unknown): string =>
  String(value)
    .normalize('NFC')
    .replace(/[！-～]/g, (fullWidth) => fullWidth.normalize('NFKC'))
    .replace(/[\u200b\ufeff]/g, '')
    .replace(/\s+/g, ' ')
    .trim();

/** A list in a cell, as JSON or pandas writes it. */
export function listIn(cell: string): string[] | undefined {
  const item = /"([^"]*)"|'([^']*)'/g;
  const isList = /^\[[\s,]*\]$/.test(cell.trim().replace(item, ''));
  return isList ? [...cell.matchAll(item)].map(([, double, single]) => (double ?? single) as string) : undefined;
}

export function labelAt(table: Table, row: number, column: number): Labelled {
  const place = table.placeOf(row);
  const name = (value: unknown): string => {
    if (isBlank(value) || Number.isNaN(value)) throw rowError(place, `the label '${table.columns[column]}' is empty`);
    if (typeof value === 'object') throw rowError(place, `the label is ${shown(value)}`);
    return tidyName(value);
  };
  const cell = table.cell(row, column);
  const list = typeof cell === 'string' ? listIn(cell) : cell;
  return { label: Array.isArray(list) ? [...new Set(list.map(name))] : name(cell), place };
}

const isWord = (label: string): number => Number(Number.isNaN(Number(label)));

/** Numbers come first, by their value, and the rest by code point, so that the order is the same in every locale. */
export const compareLabels = (a: string, b: string): number =>
  isWord(a) - isWord(b) || Number(a) - Number(b) || (a < b ? -1 : Number(a > b));

/** Known classes keep their places, and new ones follow in order. */
export function extendLabels(known: readonly string[], examples: readonly Pick<Labelled, 'label'>[]): string[] {
  const labels = [...new Set([...known, ...[...new Set(examples.flatMap(labelsOf))].sort(compareLabels)])];
  if (labels.length < 2)
    throw invalidArgument(`There must be two classes or more, but there is only ${shown(labels[0])}.`);
  if (labels.length > MOST_CLASSES)
    throw invalidArgument(
      `There are ${labels.length} classes, above the limit of ${MOST_CLASSES}. Is the label's column right?`,
    );
  const spellings = new Map<string, string>();
  for (const label of labels) {
    const plain = label.toLowerCase().replace(/[.,;:]$/, '');
    const other = spellings.get(plain);
    if (other)
      warnOnce(
        `The labels ${shown(other)} and ${shown(label)} differ only in case or punctuation, and are two classes.`,
      );
    spellings.set(plain, label);
  }
  return labels;
}

/** The numbers of each example's classes. */
export function classesOf(examples: readonly Labelled[], labels: readonly string[]): number[][] {
  const numbers = new Map(labels.map((label, index) => [label, index]));
  return examples.map((example) =>
    labelsOf(example).map((label) => {
      const number = numbers.get(label);
      if (number === undefined) throw rowError(example.place, `the label ${shown(label)} is none that was trained on`);
      return number;
    }),
  );
}
