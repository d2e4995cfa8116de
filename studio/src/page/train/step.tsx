// The second step: one button that trains, and the runs so far.
import { useEffect, useRef } from 'preact/hooks';
import { explain } from '../../common/problems.ts';
import { byteSize, counted, duration } from '../../common/words.ts';
import { recipeOf } from '../../project/project.ts';
import { AdviceList } from '../examples/advice.tsx';
import { SingleClickButton } from '../parts/fields.tsx';
import { submitting } from '../parts/form.tsx';
import { Title } from '../parts/layout.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';
import { Figures } from './figures.tsx';
import { History } from './history.tsx';
import { LiveRun } from './live.tsx';
import { Settings } from './settings.tsx';

const OFFLINE =
  'The pretrained model is out of reach, so a small one will learn from your pictures alone. That needs many more of them.';

function Forecast() {
  const { open } = useWork();
  const review = open.review.result.value?.value;
  const isReady = review?.advice.every(({ level }) => level !== 'stop');
  const recipe = JSON.stringify(recipeOf(open.project.value));
  useEffect(() => {
    if (isReady) open.estimate.ask(JSON.parse(recipe));
  }, [open, isReady, recipe]);
  if (!review || !isReady) return null;
  const { value, error } = open.estimate.isWorking.value ? {} : (open.estimate.result.value ?? {});
  const [learned, tested] = [counted(review.trainingCount, 'example'), review.heldOutCount.toLocaleString('en')];
  return (
    <>
      <p>
        It will learn from {learned}
        {review.heldOutCount > 0 &&
          `, and be tested on ${review.hasOwnSplit ? `the ${tested} that you gave for that` : `${tested} more that it has never seen`}`}
        .
      </p>
      {error ? (
        <Message level="warning" {...explain(error, 'There is no estimate for this run.')} />
      ) : (
        <Figures
          figures={{
            Download:
              value &&
              (value.downloadBytes > 0 ? byteSize(value.downloadBytes) : value.isDownloaded ? 'Already here' : 'None'),
            Time: value && `About ${duration(value.seconds)}`,
            Memory: value && `About ${byteSize(value.memoryBytes)}`,
          }}
        />
      )}
      {value?.isOffline && <Message level="note" text={OFFLINE} />}
    </>
  );
}

export function TrainStep() {
  const { runs } = useWork();
  const form = useRef<HTMLFormElement>(null);
  const live = runs.live.value;
  /** A setting that is not valid has not been taken, so no run may begin while one is shown. */
  const checked = (begin: () => void) => {
    if (form.current?.checkValidity() !== false) return begin();
    form.current.querySelector('details')?.setAttribute('open', '');
    form.current.reportValidity();
  };
  return (
    <>
      <Title key={Boolean(live)}>{live ? `Run ${live.number} is training` : 'Train the model'}</Title>
      {live ? (
        <LiveRun live={live} />
      ) : (
        <>
          <AdviceList />
          <form ref={form} class="card stack" onSubmit={submitting(() => undefined)}>
            <Forecast />
            <div class="row">
              <SingleClickButton class="primary large" onClick={() => checked(() => runs.start())}>
                Train
              </SingleClickButton>
            </div>
            <Settings />
          </form>
          <History onResume={(run) => checked(() => runs.resume(run))} />
        </>
      )}
    </>
  );
}
