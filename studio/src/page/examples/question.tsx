// Asks what a file's columns or a folder's pictures are, before they join the project.
import { useMemo, useState } from 'preact/hooks';
import { tidyName } from '../../../../js/src/tasks/data/labels.ts';
import type { Draft, PicturesDraft, RowsDraft } from '../../common/messages.ts';
import { counted, listed, quoted } from '../../common/words.ts';
import { labelOf } from '../../project/project.ts';
import { Checkbox, numbered, Select } from '../parts/fields.tsx';
import { Form } from '../parts/form.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';
import { columnsOf, placesIn, type RowChoices, rowsOf } from '../state/additions.ts';
import { ClassField } from './editor.tsx';
import { Grid } from './grid.tsx';

const ROWS_SHOWN = 4;

function PicturesQuestion({ draft }: { draft: PicturesDraft }) {
  const { additions } = useWork();
  const folders = useMemo(() => [...new Set(draft.examples.map(labelOf))].filter(Boolean), [draft]);
  const [isOneClass, setOneClass] = useState(folders.length === 0);
  const options = [
    [false, `One for each folder: ${listed(folders)}`],
    [true, 'All are of one class'],
  ] as const;
  const keep = (form: HTMLFormElement) =>
    additions.keepPictures(draft, isOneClass ? tidyName(new FormData(form).get('cell')) : undefined);
  return (
    <Form
      title={`Add ${counted(draft.examples.length, 'picture')}`}
      action="Add"
      onSubmit={keep}
      onClose={() => additions.cancel()}
    >
      {folders.length > 0 && (
        <Select<boolean> label="Classes" value={isOneClass} options={options} onChange={setOneClass} />
      )}
      {isOneClass && <ClassField label="Their class" value={draft.source} />}
    </Form>
  );
}

function RowsQuestion({ draft, label }: { draft: RowsDraft; label?: string }) {
  const { open, additions } = useWork();
  const { kind, table, exampleCount } = open.project.value;
  const [choices, setChoices] = useState<RowChoices>({ ...draft.guess, label, isHeaderless: draft.header?.isExample });
  const choose = (more: Partial<RowChoices>) => setChoices({ ...choices, ...more });
  const [columns, rows] = [columnsOf(draft, choices), rowsOf(draft, choices)];
  const isNewTable = kind === 'table' && !placesIn(draft, choices, table);
  const replaces = isNewTable && exampleCount > 0;
  const [inputName, outputName] =
    kind === 'chat' ? ['Questions', 'Answers'] : ['Texts', kind === 'table' ? 'Column to predict' : 'Classes'];
  const asksOutput = isNewTable || (kind !== 'table' && label === undefined);
  const isSame = kind !== 'table' && asksOutput && choices.input === choices.output;
  return (
    <Form
      title={`${counted(rows.length, 'row')}${draft.source && ` from ${quoted(draft.source)}`}`}
      action={replaces ? 'Replace the table' : 'Add'}
      onSubmit={() => isSame || additions.keepRows(draft, choices)}
      onClose={() => additions.cancel()}
    >
      <Grid label="The first rows" columns={columns} rows={rows.slice(0, ROWS_SHOWN)} />
      <div class="fields">
        {kind !== 'table' && (
          <Select
            label={inputName}
            value={choices.input}
            options={numbered(columns)}
            onChange={(input) => choose({ input })}
          />
        )}
        {asksOutput && (
          <Select
            label={outputName}
            value={choices.output}
            options={numbered(columns)}
            onChange={(output) => choose({ output })}
          />
        )}
      </div>
      {draft.header && (
        <Checkbox
          label="The first row is an example, not the names of the columns"
          value={Boolean(choices.isHeaderless)}
          onChange={(isHeaderless) => choose({ isHeaderless })}
        />
      )}
      {exampleCount > 0 && !replaces && (
        <Checkbox
          label="Use these only to test the model"
          value={Boolean(choices.isTest)}
          onChange={(isTest) => choose({ isTest })}
        />
      )}
      {isSame && <Message level="stop" text="Choose two different columns." />}
      {replaces && (
        <Message level="warning" text="These columns are not those of your table, so the rows cannot be added to it." />
      )}
    </Form>
  );
}

export function DraftQuestion({ draft, label }: { draft: Draft; label?: string }) {
  return draft.type === 'pictures' ? <PicturesQuestion draft={draft} /> : <RowsQuestion draft={draft} label={label} />;
}
