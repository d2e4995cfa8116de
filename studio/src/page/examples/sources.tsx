// Where whole sets of examples come in.
import { useRef, useState } from 'preact/hooks';
import type { Kind } from '../../project/schema.ts';
import { Field } from '../parts/fields.tsx';
import { DropZone, FileButton, type OnFiles } from '../parts/files.tsx';
import { Form } from '../parts/form.tsx';
import { useWork } from '../parts/work.ts';

const HINTS: Record<Kind, string> = {
  pictures: 'Drop folders of pictures or a zip here. Each folder becomes a class.',
  texts: 'Drop a spreadsheet here, with a column of texts and one of classes. Folders of .txt files work too.',
  table: 'Drop an Excel, CSV, JSON or Parquet file here, with a row for each example.',
  chat: 'Drop a spreadsheet here, with a column of questions and one of answers. JSON Lines of messages work too.',
  own: 'Drop a NumPy .npz file here, or folders of pictures. Each folder becomes a class.',
};

function Paste({ onFiles, onClose }: { onFiles: OnFiles; onClose(): void }) {
  const area = useRef<HTMLTextAreaElement>(null);
  const read = () => {
    onClose();
    onFiles([{ path: 'pasted rows.tsv', blob: new Blob([area.current?.value ?? '']) }]);
  };
  return (
    <Form title="Paste rows" action="Read them" onSubmit={read} onClose={onClose}>
      <Field label="Copy cells in a spreadsheet, and paste them here">
        {(id) => <textarea id={id} ref={area} rows={10} required />}
      </Field>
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
      {isPasting && <Paste onFiles={add} onClose={() => setPasting(false)} />}
    </>
  );
}
