// A form for one row.
import { useEffect, useRef } from 'preact/hooks';
import type { Field as Column } from '../../project/schema.ts';
import { typedCells } from '../examples/editor.tsx';
import { Field } from '../parts/fields.tsx';
import { submitting } from '../parts/form.tsx';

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
  // What is no number would be sent as an empty cell, and get the answer for one.
  const ask = () => form.current && onAsk(form.current.checkValidity() ? typedCells(form.current) : undefined);
  useEffect(() => void ask(), []);
  return (
    <form ref={form} class="fields" onInput={ask} onSubmit={submitting(ask)}>
      {fields.map((column) => (
        <Field key={column.name} label={column.name}>
          {(id) => <Control id={id} column={column} />}
        </Field>
      ))}
    </form>
  );
}
