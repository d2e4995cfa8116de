// Changes to examples and classes that can be undone.
import { tidyName } from '../../../../js/src/tasks/data/labels.ts';
import { counted, quoted } from '../../common/words.ts';
import { labelOf, OUTPUT } from '../../project/project.ts';
import type { Example, Project } from '../../project/schema.ts';
import type { OpenProject } from './open-project.ts';

/** The cell of an example that is to be learned. */
export const answerColumn = ({ table }: Project): number => table?.target ?? OUTPUT;

export function relabel(open: OpenProject, example: Example, label: string): void {
  const cells = example.cells.with(answerColumn(open.project.peek()), label);
  open.edit(`Relabelled the example as ${quoted(label)}.`, { change: { put: [{ ...example, cells }] } });
}

export function changeExample(open: OpenProject, example: Example, cells: string[]): void {
  if (cells.every((cell, at) => cell === example.cells[at])) return;
  open.edit('Changed the example.', { change: { put: [{ ...example, cells }] } });
}

export function removeExamples(open: OpenProject, ids: readonly number[]): void {
  open.edit(`Removed ${counted(ids.length, 'example')}.`, { change: { remove: ids } });
}

export function addClass(open: OpenProject): void {
  const { classes } = open.project.peek();
  let number = classes.length + 1;
  while (classes.includes(`Class ${number}`)) number++;
  open.edit('Added a class.', { fields: { classes: [...classes, `Class ${number}`] } });
}

const membersOf = (open: OpenProject, name: string): Example[] =>
  open.examples.peek().filter((example) => labelOf(example) === name);

/** The name of another class joins the two. */
export function renameClass(open: OpenProject, old: string, typed: string): void {
  const name = tidyName(typed);
  if (!name || name === old) return;
  const { classes } = open.project.peek();
  const put = membersOf(open, old).map((example) => ({ ...example, cells: example.cells.with(OUTPUT, name) }));
  const text = classes.includes(name)
    ? `Joined ${quoted(old)} with ${quoted(name)}.`
    : `Named the class ${quoted(name)}.`;
  open.edit(text, {
    change: put.length > 0 ? { put } : undefined,
    fields: { classes: classes.map((other) => (other === old ? name : other)) },
  });
}

export function removeClass(open: OpenProject, name: string): void {
  const remove = membersOf(open, name).map(({ id }) => id);
  const classes = open.project.peek().classes.filter((other) => other !== name);
  const text = `Removed ${quoted(name)}${remove.length > 0 ? ` and its ${counted(remove.length, 'example')}` : ''}.`;
  open.edit(text, { change: remove.length > 0 ? { remove } : undefined, fields: { classes } });
}
