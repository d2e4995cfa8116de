// A table as a lesson: what each column is used for, and which rows can be learned.
import { type ColumnDescription, describeColumns } from 'gradlet/tasks';
import { tidyName } from '../../../../js/src/tasks/data/labels.ts';
import { categoryKeyOf, MOST_CATEGORIES } from '../../../../js/src/tasks/tables/schema.ts';
import { groupBy } from '../../../../js/src/tasks/training/sampling.ts';
import type { Advice } from '../../common/messages.ts';
import { counted, quoted } from '../../common/words.ts';
import type { Example, Field, Recipe, TableLayout, Use } from '../../project/schema.ts';
import { type Holdings, stop, warning } from '../coach.ts';
import { hasFewCombinations } from '../combinations.ts';
import { adviseOnNumbers, explainUnused } from './column-advice.ts';
import type { Item, Lesson } from './lesson.ts';

/** A target of so few different whole numbers is more likely a grade or a code than an amount. */
const MOST_NUMBERED_CLASSES = 10;
const ENOUGH_ROWS = 50;

const TOTALS = /^\s*((grand |sub)?totals?|sum|summe|gesamt)\W*$/i;

const NO_TABLE: TableLayout = { columns: [], target: 0, uses: [] };

function guessTargetUse({ numbers, distinct }: ColumnDescription): Use {
  const isGrade = distinct <= MOST_NUMBERED_CLASSES && numbers?.every((value) => !(value % 1));
  return numbers && !isGrade ? 'number' : 'category';
}

/** A spreadsheet often ends in a row that sums the others up, which a model would learn as one more example. */
function adviseOnTotals(items: readonly Item[]): Advice[] {
  const sum = items.reduce((total, { value = 0 }) => total + value, 0);
  const isSum = ({ value }: Item): boolean =>
    items.length > 3 && Boolean(value) && Math.abs(sum / (value as number) - 2) < 1e-4;
  const isNamedSo = ({ example }: Item): boolean => TOTALS.test(example.cells.find((cell) => cell.trim()) ?? '');
  const ids = items.filter((item) => isSum(item) || isNamedSo(item)).map(({ id }) => id);
  const text = `${counted(ids.length, 'row looks', 'rows look')} like totals of the others, which would mislead the model.`;
  return ids.length > 0 ? [warning(text, { ids, offersRemoval: true })] : [];
}

export function tableLesson({ examples }: Holdings, { table = NO_TABLE }: Recipe): Lesson {
  const { columns, target, delimiter, decimal } = table;
  const described = describeColumns(
    { columns, delimiter, rows: examples.map(({ cells }) => cells) },
    { decimal, columns: { features: columns.filter((_, at) => table.uses[at] === 'number') } },
  );
  const uses = described.map((column, at): Use => {
    const chosen = table.uses[at];
    return at !== target ? (chosen ?? column.kind) : chosen && chosen !== 'unused' ? chosen : guessTargetUse(column);
  });
  const inputs = [...columns.keys()].filter((at) => at !== target && uses[at] !== 'unused');
  const rowOf = new Map(examples.map(({ id }, row) => [id, row]));
  const valueAt = (example: Example, column: number): number | string | null => {
    if (uses[column] !== 'number') return tidyName(example.cells[column] ?? '') || null;
    const value = described[column]?.numbers?.[rowOf.get(example.id) as number];
    return value === undefined || Number.isNaN(value) ? null : value;
  };

  const tooVaried = inputs.filter((at) => uses[at] === 'category' && described[at]?.kind === 'unused');
  const learnedFrom = inputs.filter((at) => !tooVaried.includes(at));
  const keyAt = (example: Example, column: number): unknown =>
    uses[column] === 'number' ? valueAt(example, column) : categoryKeyOf(example.cells[column] ?? '');
  const items: Item[] = [];
  const unanswered: number[] = [];
  for (const example of examples) {
    const [{ id, cells, isTest }, answer] = [example, valueAt(example, target)];
    const value = typeof answer === 'number' ? answer : undefined;
    if (answer === null) unanswered.push(id);
    else
      items.push({
        id,
        example,
        identity: learnedFrom.map((at) => keyAt(example, at)).join('\t'),
        whole: JSON.stringify(cells),
        label: String(answer),
        value,
        isTest,
      });
  }
  function* keysUnder(places: Iterable<number>): Generator<unknown[]> {
    for (const at of places) yield items.map(({ example }) => keyAt(example, at));
  }
  const hasCoarseInputs = hasFewCombinations(keysUnder(learnedFrom));
  const repeatsByChance = hasCoarseInputs && hasFewCombinations(keysUnder(columns.keys()));
  // The other columns may still tell a copy from a row that has the same inputs by chance.
  if (hasCoarseInputs && !repeatsByChance) for (const item of items) item.identity = item.whole as string;

  const numeric = [...columns.keys()].filter((at) => uses[at] === 'number');
  const advice = numeric.flatMap((at) => adviseOnNumbers(described[at] as ColumnDescription, examples, at));
  advice.push(...adviseOnTotals(items));
  const [doubtfulCell] = numeric.flatMap((at) => examples[described[at]?.doubtfulRow ?? -1]?.cells[at] ?? []);
  const targetName = quoted(columns[target] ?? '');
  if (doubtfulCell)
    advice.push(stop(`${quoted(doubtfulCell)} can be read in two ways. Say how your numbers are written.`));
  if (examples.length === 0) advice.push(stop('Add a table, with a row for each example.'));
  else if (items.length < 2)
    advice.push(stop(`Too few rows have a value under ${targetName}. Is it the column to predict?`));
  else if (inputs.length === 0) advice.push(stop(`Use at least one other column to predict ${targetName} from.`));
  else if (items.length < ENOUGH_ROWS)
    advice.push(warning(`With fewer than ${ENOUGH_ROWS} rows there is little to learn from.`));
  if (unanswered.length > 0 && items.length > 0) {
    const text = `${counted(unanswered.length, 'row has', 'rows have')} nothing under ${targetName}, and will not be used.`;
    advice.push(warning(text, { ids: unanswered, offersRemoval: true }));
  }
  for (const at of tooVaried)
    advice.push(warning(`${quoted(columns[at] ?? '')} has too many different values to learn from.`));
  const leftOut = [...columns.keys()].filter((at) => uses[at] === 'unused' && !table.uses[at]);
  if (examples.length > 0) advice.push(...explainUnused(leftOut, columns, examples));

  function fieldOf(column: number): Field {
    const name = columns[column] as string;
    const sample = String((items[0] && valueAt(items[0].example, column)) ?? '');
    if (uses[column] === 'number') return { name, type: 'number', sample };
    const groups = [...groupBy(examples, ({ cells }) => cells[column] ?? '')].sort((a, b) => b[1].length - a[1].length);
    const choices = new Set(groups.slice(0, MOST_CATEGORIES).map(([cell]) => tidyName(cell)));
    return { name, type: 'category', choices: [...choices].filter(Boolean).sort(), sample };
  }
  const nameOf = (column: number): string => columns[column] as string;
  return {
    task: uses[target] === 'number' ? 'tabular-regression' : 'tabular-classification',
    items,
    repeatsByChance,
    advice,
    header: columns,
    recordOf: ({ example }) => Object.fromEntries([...inputs, target].map((at) => [nameOf(at), valueAt(example, at)])),
    describe: ({ example }) =>
      inputs
        .slice(0, 8)
        .map((at) => `${nameOf(at)}: ${example.cells[at] || '–'}`)
        .join(' · '),
    tryOut: { type: 'fields', fields: inputs.map(fieldOf) },
    columns: {
      target: nameOf(target),
      features: inputs.map(nameOf),
      categories: inputs.filter((at) => uses[at] === 'category').map(nameOf),
    },
    table: { uses, doubtfulCell },
  };
}
