import { useState } from 'preact/hooks';
import type { Question } from '../../common/messages.ts';
import { named, Select } from '../parts/fields.tsx';
import { useWork } from '../parts/work.ts';

/** Makes an example of a text or a picture that was just tried. */
export function Teaching({ question }: { question: Question }) {
  const { open, additions } = useWork();
  const { kind, classes } = open.project.value;
  const names = classes.filter(Boolean);
  const [chosen, setChosen] = useState<string>();
  const label = chosen ?? names[0];
  if (label === undefined || (kind !== 'texts' && kind !== 'pictures')) return null;
  const add = () =>
    question instanceof Blob
      ? additions.addFiles([{ path: 'tried.jpg', blob: question }], label)
      : additions.addTyped([[String(question), label]]);
  return (
    <div class="row bottom">
      <Select label="Wrong? It should be" value={label} options={named(names)} onChange={setChosen} />
      <button type="button" onClick={add}>
        Add as an example
      </button>
    </div>
  );
}
