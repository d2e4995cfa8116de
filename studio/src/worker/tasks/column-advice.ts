// Advice on the columns of a table that cannot be learned from as they are.
import type { ColumnDescription } from 'gradlet/tasks';
import { isNumeric } from '../../../../js/src/tasks/tables/numbers.ts';
import { groupBy } from '../../../../js/src/tasks/training/sampling.ts';
import type { Advice } from '../../common/messages.ts';
import { counted, listed, quoted } from '../../common/words.ts';
import type { Example } from '../../project/schema.ts';
import { note, stop, warning } from '../coach.ts';

const DATE = /^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2})(?!\d)/;
const CURE_FOR_DATES = 'To learn from dates, give the year, the month or the weekday a column of its own.';

/** For a column that is used as numbers. */
export function adviseOnNumbers(
  { name, numbers, badRows }: ColumnDescription,
  examples: readonly Example[],
  column: number,
): Advice[] {
  const [first] = badRows;
  if (first === undefined) return [];
  const cell = examples[first]?.cells[column] ?? '';
  if (numbers?.every(Number.isNaN)) {
    const text = `${quoted(name)} cannot be used as a number, since it holds only cells such as ${quoted(cell)}. Change its use.`;
    return [stop(DATE.test(cell) ? `${text} ${CURE_FOR_DATES}` : text)];
  }
  const cells = counted(badRows.length, 'cell is no number', 'cells are no numbers');
  const text = `Under ${quoted(name)}, ${cells}, such as ${quoted(cell)}. Such cells count as empty.`;
  return [warning(text, { ids: badRows.map((row) => examples[row]?.id as number) })];
}

function reasonAgainst(cell: string | undefined): string {
  if (cell === undefined) return 'all the cells are empty.';
  if (DATE.test(cell)) return `the cells are dates. ${CURE_FOR_DATES}`;
  return isNumeric(cell) ? 'the cells only number the rows.' : 'most cells differ, as names or remarks do.';
}

/** Says why the studio has left out the columns at `places`. */
export function explainUnused(
  places: readonly number[],
  names: readonly string[],
  examples: readonly Example[],
): Advice[] {
  const firstCellAt = (at: number) => examples.find(({ cells }) => cells[at]?.trim())?.cells[at];
  return [...groupBy(places, (at) => reasonAgainst(firstCellAt(at)))].map(([reason, group]) =>
    note(
      `${listed(group.map((at) => names[at] ?? ''))} ${group.length === 1 ? 'is' : 'are'} not used, because ${reason}`,
    ),
  );
}
