// A card for each class, with its pictures or texts.
import { useMemo, useState } from 'preact/hooks';
import { groupBy } from '../../../../js/src/tasks/training/sampling.ts';
import { counted, quoted } from '../../common/words.ts';
import { labelOf } from '../../project/project.ts';
import type { Example } from '../../project/schema.ts';
import { NameField, SingleClickButton } from '../parts/fields.tsx';
import { DropZone, FileButton, type OnFiles } from '../parts/files.tsx';
import { submitting } from '../parts/form.tsx';
import { Pages } from '../parts/layout.tsx';
import { useWork } from '../parts/work.ts';
import { addClass, removeClass, renameClass } from '../state/edits.ts';
import { ExampleList } from './list.tsx';
import { Shooting } from './shooting.tsx';

const CLASSES_ON_A_PAGE = 12;

interface AdderProps {
  name: string;
  onFiles: OnFiles;
}

function PictureAdder({ name, onFiles }: AdderProps) {
  const { shooting } = useWork().additions.pending;
  const openCamera = () => {
    shooting.value = { label: name, shots: [] };
  };
  return (
    <div class="row">
      <FileButton label="Add pictures" onFiles={onFiles} />
      <button type="button" onClick={openCamera}>
        Use the camera
      </button>
      {shooting.value?.label === name && <Shooting {...shooting.value} />}
    </div>
  );
}

function TextAdder({ name, onFiles }: AdderProps) {
  const { pending } = useWork().additions;
  return (
    <form class="stack tight" onSubmit={submitting(() => pending.keepTexts([name]))}>
      <textarea
        value={pending.textsOf(name)}
        onInput={({ currentTarget }) => pending.type(name, currentTarget.value)}
        rows={2}
        aria-label={`New texts of ${quoted(name)}`}
        placeholder="Type or paste texts, one on each line"
      />
      <div class="row">
        <button type="submit">Add these texts</button>
        <FileButton label="Add from files" onFiles={onFiles} />
      </div>
    </form>
  );
}

function ClassCard({ name, members }: { name: string; members: readonly Example[] }) {
  const { open, additions } = useWork();
  const isTexts = open.project.value.kind === 'texts';
  const Adder = isTexts ? TextAdder : PictureAdder;
  const add: OnFiles = (files) => additions.addFiles(files, name);
  const rename = (typed: string) => {
    additions.pending.followRenaming(name, typed);
    renameClass(open, name, typed);
  };
  return (
    <DropZone class="card stack class" onFiles={add}>
      <div class="row unbroken">
        <NameField label="Class name" value={name} onChange={rename} />
        <span class="faint count">{counted(members.length, isTexts ? 'text' : 'picture')}</span>
        <SingleClickButton
          class="quiet"
          aria-label={`Remove the class ${quoted(name)}`}
          onClick={() => removeClass(open, name)}
        >
          ✕
        </SingleClickButton>
      </div>
      {name ? (
        <Adder name={name} onFiles={add} />
      ) : (
        <p class="faint">These have no class yet. Name them all above, or edit each.</p>
      )}
      <ExampleList examples={members} />
    </DropZone>
  );
}

export function Classes() {
  const { open, additions } = useWork();
  const [{ classes }, examples] = [open.project.value, open.examples.value];
  const members = useMemo(() => groupBy(examples.toReversed(), labelOf), [examples]);
  const [added, setAdded] = useState<number>();
  const add = () => {
    setAdded(classes.length);
    additions.pending.forgetGoneClasses();
    addClass(open);
  };
  return (
    <>
      <Pages items={[...classes.entries()]} size={CLASSES_ON_A_PAGE} noun="classes" turnTo={added}>
        {(shown) => (
          <div class="columns">
            {/* A card that is keyed by its place keeps the focus when it is renamed. */}
            {shown.map(([at, name]) => (
              <ClassCard key={at} name={name} members={members.get(name) ?? []} />
            ))}
          </div>
        )}
      </Pages>
      <div class="row">
        <button type="button" onClick={add}>
          Add a class
        </button>
      </div>
    </>
  );
}
