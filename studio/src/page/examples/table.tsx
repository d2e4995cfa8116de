// A table's rows, and what each of its columns is used for.
import { counted } from '../../common/words.ts';
import type { TableLayout, Use } from '../../project/schema.ts';
import { numbered, type Options, optionsOf, Select } from '../parts/fields.tsx';
import { Pages } from '../parts/layout.tsx';
import { useWork } from '../parts/work.ts';
import { ExampleList } from './list.tsx';

const COLUMNS_ON_A_PAGE = 20;
const USES = optionsOf<Use>({ number: 'A number', category: 'A category', unused: 'Not used' });
const DECIMALS: Options<TableLayout['decimal']> = [
  [undefined, 'Choose…'],
  ['.', '1,234.5 (a point before decimals)'],
  [',', '1.234,5 (a comma before decimals)'],
];

function Columns({ table }: { table: TableLayout }) {
  const { open } = useWork();
  const { columns, target, decimal } = table;
  const guessed = open.review.result.value?.value?.table;
  const change = (fields: Partial<TableLayout>) => open.update({ table: { ...table, ...fields } });
  const choiceFor = (at: number, label: string, options: Options<Use>) => (
    <Select
      key={at}
      label={label}
      value={options.find(([use]) => use === table.uses[at])?.[0] ?? guessed?.uses[at] ?? 'unused'}
      options={options}
      onChange={(use) => change({ uses: table.uses.with(at, use) })}
    />
  );
  return (
    <section class="card stack">
      <h3>What to predict</h3>
      <div class="fields">
        <Select
          label="Column to predict"
          value={target}
          options={numbered(columns)}
          onChange={(at) => change({ target: at })}
        />
        {choiceFor(target, 'Predict it as', USES.slice(0, 2))}
        {(guessed?.doubtfulCell || decimal) && (
          <Select
            label="Numbers are written as"
            value={decimal}
            options={DECIMALS}
            onChange={(mark) => change({ decimal: mark })}
          />
        )}
      </div>
      <h3>What to predict it from</h3>
      <Pages items={[...columns.entries()].filter(([at]) => at !== target)} size={COLUMNS_ON_A_PAGE} noun="columns">
        {(shown) => <div class="fields">{shown.map(([at, name]) => choiceFor(at, name, USES))}</div>}
      </Pages>
    </section>
  );
}

export function Table() {
  const { open } = useWork();
  const [{ table }, examples] = [open.project.value, open.examples.value];
  if (!table) return null;
  return (
    <>
      <Columns table={table} />
      <section class="card stack">
        <h3>{counted(examples.length, 'row')}</h3>
        <ExampleList examples={examples} />
      </section>
    </>
  );
}
