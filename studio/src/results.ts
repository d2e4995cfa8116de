// The confusion matrix and the worst mistakes.
import { likeliest, predictChances } from './chances.ts';
import type { Part } from './data/examples.ts';
import { byId, element, scrolling } from './dom.ts';
import type { Run } from './run.ts';
import { percent } from './words.ts';

const MISTAKES_SHOWN = 12;
const CLASSES_SHOWN = 40;

interface Verdict {
  row: number;
  label: number;
  predicted: number;
  chance: number;
}

type NameOf = (label: number) => string;

/** Of very many classes, those in the most mistakes. */
function classesToShow(verdicts: readonly Verdict[]): number[] {
  const mistakes = new Map<number, number>();
  for (const { label, predicted } of verdicts) {
    for (const member of [label, predicted])
      mistakes.set(member, (mistakes.get(member) ?? 0) + Number(label !== predicted));
  }
  const worstFirst = [...mistakes].sort((a, b) => b[1] - a[1]).map(([label]) => label);
  return worstFirst.slice(0, CLASSES_SHOWN).sort((a, b) => a - b);
}

function confusionMatrix(verdicts: readonly Verdict[], nameOf: NameOf): HTMLElement {
  const classes = classesToShow(verdicts);
  const heading = (scope: string, label: number): HTMLElement =>
    element('th', { scope, title: nameOf(label) }, nameOf(label));
  const byLabel = Map.groupBy(verdicts, ({ label }) => label);
  const rows = classes.map((label) => {
    const own = byLabel.get(label) ?? [];
    const cells = classes.map((other) => {
      const count = own.filter(({ predicted }) => predicted === other).length;
      const cell = element('td', { className: other === label ? 'right' : '' }, String(count));
      cell.style.setProperty('--strength', `${45 * Math.sqrt(count / (own.length || 1))}%`);
      return cell;
    });
    return element('tr', {}, heading('row', label), ...cells);
  });
  const cut = classes.length === CLASSES_SHOWN ? ` These are the ${CLASSES_SHOWN} classes in the most mistakes.` : '';
  return element(
    'table',
    { className: 'matrix' },
    element('caption', {}, `Rows are the true classes, and columns the predicted ones.${cut}`),
    element('tr', {}, element('th'), ...classes.map((label) => heading('col', label))),
    ...rows,
  );
}

function mistakeItem({ row, label, predicted, chance }: Verdict, part: Part, nameOf: NameOf): HTMLElement {
  const picture = part.picture(row);
  const canvas = picture && element('canvas', { width: picture.width, height: picture.height });
  if (picture) canvas?.getContext('2d')?.putImageData(picture, 0, 0);
  const guess = element('span', {}, `as ${nameOf(predicted)}, ${percent(chance)}`);
  return element('li', {}, canvas ?? element('div', {}, `Row ${row}`), `${nameOf(label)} `, guess);
}

/** Does nothing unless each example has one class. */
export async function showResults({ session, examples, heldOutGroups }: Run): Promise<void> {
  const { classNames, heldOut } = examples;
  if (classNames === undefined || heldOutGroups.length === 0) return;
  const verdicts: Verdict[] = [];
  for (const rows of heldOutGroups) {
    for (const [index, chances] of (await predictChances(session, heldOut.batch(rows))).entries()) {
      const [row, predicted] = [rows[index] as number, likeliest(chances)];
      if (heldOut.label(row) >= 0)
        verdicts.push({ row, label: heldOut.label(row), predicted, chance: chances[predicted] as number });
    }
  }
  const nameOf: NameOf = (label) => classNames[label] ?? `class ${label}`;
  const mistakes = verdicts.filter(({ label, predicted }) => label !== predicted).sort((a, b) => b.chance - a.chance);
  const items = mistakes.slice(0, MISTAKES_SHOWN).map((verdict) => mistakeItem(verdict, heldOut, nameOf));
  byId('confusion').replaceChildren(scrolling(confusionMatrix(verdicts, nameOf)));
  byId('mistakes').replaceChildren(...(items.length > 0 ? items : [element('li', {}, 'None.')]));
  byId('results').hidden = false;
}
