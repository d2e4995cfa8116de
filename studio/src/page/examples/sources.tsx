// Where whole sets of examples come in.
import { useRef, useState } from 'preact/hooks';
import { type Explanation, explain } from '../../common/problems.ts';
import type { Kind } from '../../project/schema.ts';
import { Field } from '../parts/fields.tsx';
import { DropZone, FileButton, type OnFiles } from '../parts/files.tsx';
import { Form } from '../parts/form.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';

const HINTS: Record<Kind, string> = {
  pictures: 'Drop folders of pictures or a zip here. Each folder becomes a class.',
  texts: 'Drop a spreadsheet here, with a column of texts and one of classes. Folders of .txt files work too.',
  table: 'Drop an Excel, CSV, JSON or Parquet file here, with a row for each example.',
  chat: 'Drop a spreadsheet here, with a column of questions and one of answers. JSON Lines of messages work too.',
  own: 'Drop a NumPy .npz file here, or folders of pictures. Each folder becomes a class.',
};

function Paste({ onClose }: { onClose(): void }) {
  const { additions } = useWork();
  const area = useRef<HTMLTextAreaElement>(null);
  const [problem, setProblem] = useState<Explanation>();
  const read = () =>
    additions
      .addPasted(area.current?.value ?? '')
      .then(onClose, (error) => setProblem(explain(error, 'These rows could not be read.')));
  return (
    <Form title="Paste rows" action="Read them" onSubmit={read} onClose={onClose}>
      <Field label="Copy cells in a spreadsheet, and paste them here">
        {(id) => <textarea id={id} ref={area} rows={10} required />}
      </Field>
      {problem && <Message level="stop" {...problem} />}
    </Form>
  );
}

export function Sources() {
  const { open, additions } = useWork();
  const { kind } = open.project.value;
  const [isPasting, setPasting] = useState(false);
  const add: OnFiles = (files) => additions.addFiles(files);
  return (
    <>
      <DropZone class="drop row" onFiles={add}>
        <p class="grow">{HINTS[kind]}</p>
        <FileButton label="Choose files" onFiles={add} />
        {kind !== 'table' && kind !== 'chat' && <FileButton label="Choose a folder" takes="folder" onFiles={add} />}
        {kind !== 'pictures' && kind !== 'own' && (
          <button type="button" onClick={() => setPasting(true)}>
            Paste rows
          </button>
        )}
      </DropZone>
      {isPasting && <Paste onClose={() => setPasting(false)} />}
    </>
  );
}
