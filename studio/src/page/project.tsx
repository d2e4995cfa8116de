// An open project: its name, its four steps, and the one that is shown.
import type { FunctionComponent } from 'preact';
import { fileNameFor } from '../common/files.ts';
import { ExamplesStep } from './examples/step.tsx';
import { download } from './parts/download.ts';
import { NameField } from './parts/fields.tsx';
import { Message } from './parts/messages.tsx';
import { useWork } from './parts/work.ts';
import { HOME, linkTo, route, STEPS, type Step } from './state/route.ts';
import { TakeStep } from './take.tsx';
import { TrainStep } from './train/step.tsx';
import { TryStep } from './try/step.tsx';

const SCREENS: Record<Step, { name: string; View: FunctionComponent }> = {
  examples: { name: 'Examples', View: ExamplesStep },
  train: { name: 'Train', View: TrainStep },
  try: { name: 'Try', View: TryStep },
  take: { name: 'Take away', View: TakeStep },
};

const UNSAVED = 'Your latest changes are only in this tab. Export the project before you close it.';

export function ProjectScreen() {
  const { open } = useWork();
  const { name } = open.project.value;
  const { step } = route.value;
  const { View } = SCREENS[step];
  const unsaved = open.saver.problem.value;
  const exportIt = () =>
    download(`${fileNameFor(name)}.gradlet.zip`, () => open.ask((worker) => worker.exportProject(open.project.peek())));
  return (
    <>
      <div class="row project-bar">
        <a href={HOME}>‹ Projects</a>
        <h1 class="grow">
          <NameField label="Project name" value={name} onChange={(typed) => open.update({ name: typed })} />
        </h1>
        <button type="button" disabled={open.undoable.value.length === 0} onClick={() => open.undo()}>
          Undo
        </button>
        <button type="button" onClick={exportIt}>
          Export
        </button>
      </div>
      <nav aria-label="Steps" class="steps">
        {STEPS.map((one, at) => (
          <a key={one} href={linkTo(open.id, one)} aria-current={one === step ? 'step' : undefined}>
            <b aria-hidden="true">{at + 1}</b>
            {SCREENS[one].name}
          </a>
        ))}
      </nav>
      {unsaved && <Message level="warning" {...unsaved} text={`${unsaved.text} ${UNSAVED}`} />}
      <View />
    </>
  );
}
