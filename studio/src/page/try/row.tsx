// A form for one row.
import { useEffect, useRef, useState } from 'preact/hooks';
import { listed } from '../../common/words.ts';
import type { Field as Column } from '../../project/schema.ts';
import { typedCells } from '../examples/editor.tsx';
import { Field } from '../parts/fields.tsx';
import { submitting } from '../parts/form.tsx';
import { Message } from '../parts/messages.tsx';

function Control({ id, column: { type, choices = [], sample } }: { id: string; column: Column }) {
  if (type === 'number')
    return <input id={id} name="cell" type="number" step="any" placeholder="Unknown" defaultValue={sample} />;
  if (type === 'numbers') return <textarea id={id} name="cell" rows={3} defaultValue={sample} />;
  return (
    <select id={id} name="cell">
      {['', ...choices].map((choice) => (
        <option key={choice} value={choice} selected={choice === sample}>
          {choice || 'Unknown'}
        </option>
      ))}
    </select>
  );
}

export function RowQuestion({
  fields,
  onAsk,
}: {
  fields: readonly Column[];
  onAsk(cells: string[] | undefined): unknown;
}) {
  const form = useRef<HTMLFormElement>(null);
  const [faulty, setFaulty] = useState<string[]>([]);
  const ask = () => {
    if (!form.current) return;
    const controls = form.current.querySelectorAll('[name=cell]');
    const names = fields.filter((_, at) => controls[at]?.matches(':invalid')).map(({ name }) => name);
    setFaulty(names);
    // What is no number would be sent as an empty cell, and get the answer for one.
    onAsk(names.length === 0 ? typedCells(form.current) : undefined);
  };
  useEffect(ask, []);
  return (
    <>
      <form ref={form} class="fields" onInput={ask} onSubmit={submitting(ask)}>
        {fields.map((column) => (
          <Field key={column.name} label={column.name}>
            {(id) => <Control id={id} column={column} />}
          </Field>
        ))}
      </form>
      {faulty.length > 0 && (
        <Message level="stop" text={`Type a number under ${listed(faulty)}, or nothing if it is unknown.`} />
      )}
    </>
  );
}
