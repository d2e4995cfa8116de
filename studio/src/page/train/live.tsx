// A run while it trains.
import { fileNameFor, RUN_FILES } from '../../common/files.ts';
import { amount, duration, percent } from '../../common/words.ts';
import { download, downloadFolder } from '../parts/download.ts';
import { SingleClickButton } from '../parts/fields.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';
import type { Live } from '../state/runs.ts';
import { workshop } from '../state/workshop.ts';
import { TryOut } from '../try/try-out.tsx';
import { Charts } from './charts.tsx';
import { Figures } from './figures.tsx';

const STAGES: Record<Live['stage'], string> = {
  starting: 'Getting ready',
  downloading: 'Downloading the model to start from',
  reading: 'Looking at your examples',
  training: 'Learning',
  finishing: 'Learning a last time, from all the training examples',
  scoring: 'Testing',
};

const UNSAVED =
  'This browser has no room to save the run, so it goes on unsaved. Keep this tab open, and download the model at the end.';

function statusOf({ stage, isPaused, isStopping, isOnGpu }: Live): string {
  if (isStopping) return 'Stopping…';
  return isPaused ? 'Paused.' : `${STAGES[stage]}${isOnGpu && stage === 'training' ? ', on the graphics card' : ''}…`;
}

function Snapshots() {
  const name = fileNameFor(useWork().open.project.value.name);
  return (
    <div class="row">
      <button type="button" onClick={() => downloadFolder(name, () => workshop.modelSoFar())}>
        Download the model so far
      </button>
      <button
        type="button"
        onClick={() => download(`${name}-${RUN_FILES.checkpoint}`, () => workshop.checkpointSoFar())}
      >
        Download the checkpoint so far
      </button>
    </div>
  );
}

export function LiveRun({ live }: { live: Live }) {
  const { runs } = useWork();
  const { stage, share, secondsLeft, loss, epoch, epochs, examplesPerSecond, curves, tryOut, isPaused, isStopping } =
    live;
  const accuracy = curves?.accuracy.at(-1)?.[1];
  const run = runs.listed.value.find(({ number }) => number === live.number);
  const figures = {
    'Time left': secondsLeft === undefined ? undefined : duration(secondsLeft),
    Epoch: epoch === undefined ? undefined : `${epoch} of ${epochs}`,
    Loss: loss === undefined ? undefined : amount(loss, 3),
    ...(accuracy !== undefined && { Accuracy: percent(accuracy) }),
    'Examples/s': examplesPerSecond === undefined ? undefined : amount(examplesPerSecond, 3),
  };
  return (
    <>
      <section class="card stack">
        <div class="row">
          <output class="grow status">{statusOf(live)}</output>
          <SingleClickButton disabled={stage !== 'training' || isStopping} onClick={() => runs.setPaused(!isPaused)}>
            {isPaused ? 'Continue' : 'Pause'}
          </SingleClickButton>
          <SingleClickButton disabled={isStopping} onClick={() => runs.stop()}>
            Stop
          </SingleClickButton>
        </div>
        <progress key={share === undefined} aria-label="Progress" value={share} />
        {live.isUnsaved && <Message level="warning" text={UNSAVED} />}
        <Figures figures={figures} />
        {curves && <Charts curves={curves} />}
        {tryOut && <Snapshots />}
      </section>
      {run && tryOut && <TryOut run={{ ...run, tryOut }} />}
    </>
  );
}
