// One example, to be changed or removed.
import { historyOf, INPUT, inputOf, labelOf, OUTPUT } from '../../project/project.ts';
import type { Example } from '../../project/schema.ts';
import { Field } from '../parts/fields.tsx';
import { Form } from '../parts/form.tsx';
import { ExamplePicture } from '../parts/picture.tsx';
import { useWork } from '../parts/work.ts';
import { changeExample, removeExamples } from '../state/edits.ts';

interface CellProps {
  label: string;
  value?: string;
}

/** It offers the project's classes, and takes a new one too. */
export function ClassField({ label, value }: CellProps) {
  const { classes } = useWork().open.project.value;
  return (
    <Field label={label}>
      {(id) => (
        <>
          <input
            id={id}
            name="cell"
            list={`${id}-classes`}
            defaultValue={value}
            required
            pattern=".*\S.*"
            autocomplete="off"
          />
          <datalist id={`${id}-classes`}>
            {classes.filter(Boolean).map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
        </>
      )}
    </Field>
  );
}

function TextField({ label, value, rows = 3 }: CellProps & { rows?: number }) {
  return (
    <Field label={label}>
      {(id) => <textarea id={id} name="cell" rows={rows} defaultValue={value} required={rows > 1} />}
    </Field>
  );
}

/** What was typed into the fields above, in their order. */
export const typedCells = (form: HTMLFormElement): string[] => new FormData(form).getAll('cell').map(String);

function ClassChoice({ value }: { value: string }) {
  const { classes } = useWork().open.project.value;
  return (
    <Field label="Class">
      {(id) => (
        <select id={id} name="cell">
          {classes.map((name) => (
            <option key={name} value={name} selected={name === value}>
              {name || 'No class'}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

const SPEAKERS: Record<string, string> = {
  system: 'System prompt',
  user: 'Earlier question',
  assistant: 'Earlier answer',
};

/** What a chat model reads before the question. */
function History({ example }: { example: Example }) {
  return historyOf(example).map(({ role, content }, at) => (
    <p key={at} class="bubble">
      <b>{SPEAKERS[role] ?? role}</b>
      {content}
    </p>
  ));
}

export function Editor({ example, onClose }: { example: Example; onClose(): void }) {
  const { open } = useWork();
  const { kind, table } = open.project.value;
  const save = (form: HTMLFormElement) => {
    const typed = typedCells(form);
    const [input = '', output = ''] = example.picture ? [inputOf(example), ...typed] : typed;
    const cells = table ? typed : example.cells.with(INPUT, input).with(OUTPUT, output);
    onClose();
    changeExample(open, example, cells);
  };
  const remove = () => {
    onClose();
    removeExamples(open, [example.id]);
  };
  const removal = (
    <button type="button" class="danger apart" onClick={remove}>
      Remove
    </button>
  );
  return (
    <Form
      title={example.isTest ? 'Edit this test example' : 'Edit this example'}
      action="Save"
      others={removal}
      onSubmit={save}
      onClose={onClose}
    >
      {table ? (
        <div class="fields">
          {table.columns.map((name, at) => (
            <TextField key={name} label={name} value={example.cells[at]} rows={1} />
          ))}
        </div>
      ) : (
        <>
          {kind === 'chat' && <History example={example} />}
          {example.picture ? (
            <div class="preview">
              <ExamplePicture example={example} />
            </div>
          ) : (
            <TextField label={kind === 'chat' ? 'Question' : 'Text'} value={inputOf(example)} />
          )}
          {kind === 'chat' ? (
            <TextField label="Answer" value={labelOf(example)} />
          ) : (
            <ClassChoice value={labelOf(example)} />
          )}
        </>
      )}
    </Form>
  );
}
