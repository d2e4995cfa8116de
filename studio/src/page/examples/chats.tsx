// The questions and answers of a chat project.
import { useMemo } from 'preact/hooks';
import { counted } from '../../common/words.ts';
import { submitting } from '../parts/form.tsx';
import { useWork } from '../parts/work.ts';
import { TextField, typedCells } from './editor.tsx';
import { ExampleList } from './list.tsx';

export function Chats() {
  const { open, additions } = useWork();
  const examples = open.examples.value;
  const newestFirst = useMemo(() => examples.toReversed(), [examples]);
  const add = (form: HTMLFormElement) => {
    additions.addTyped([typedCells(form)]);
    form.reset();
    form.querySelector('textarea')?.focus();
  };
  return (
    <div class="columns">
      <form class="card stack" onSubmit={submitting(add)}>
        <h3>Write one</h3>
        <TextField label="If someone asks" />
        <TextField label="It should answer" />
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
