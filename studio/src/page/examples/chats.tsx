// The questions and answers of a chat project.
import { useMemo } from 'preact/hooks';
import { counted } from '../../common/words.ts';
import { Field } from '../parts/fields.tsx';
import { submitting } from '../parts/form.tsx';
import { useWork } from '../parts/work.ts';
import { ExampleList } from './list.tsx';

export function Chats() {
  const { open, additions } = useWork();
  const { pair } = additions.pending;
  const examples = open.examples.value;
  const newestFirst = useMemo(() => examples.toReversed(), [examples]);
  const add = (form: HTMLFormElement) => {
    additions.pending.keepPair();
    // Otherwise the emptied fields would be marked as faulty.
    if (!pair.peek().some(Boolean)) form.reset();
    form.querySelector('textarea')?.focus();
  };
  const fieldFor = (label: string, at: number) => (
    <Field label={label}>
      {(id) => (
        <textarea
          id={id}
          rows={3}
          required
          value={pair.value[at]}
          onInput={({ currentTarget }) => {
            pair.value = pair.peek().with(at, currentTarget.value);
          }}
        />
      )}
    </Field>
  );
  return (
    <div class="columns">
      <form class="card stack" onSubmit={submitting(add)}>
        <h3>Write one</h3>
        {fieldFor('If someone asks', 0)}
        {fieldFor('It should answer', 1)}
        <div class="row">
          <button type="submit">Add this example</button>
        </div>
      </form>
      <section class="card stack">
        <h3>{counted(examples.length, 'example')}</h3>
        <ExampleList examples={newestFirst} showsLabels />
      </section>
    </div>
  );
}
