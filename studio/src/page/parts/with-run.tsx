// The choice of the run that is tried or taken away.
import type { FunctionComponent } from 'preact';
import { dateText } from '../../common/words.ts';
import { subjectOf } from '../../project/project.ts';
import type { Run } from '../../project/schema.ts';
import { linkTo } from '../state/route.ts';
import { isOutdated } from '../state/runs.ts';
import { Select, SingleClickButton } from './fields.tsx';
import { Message } from './messages.tsx';
import { useWork } from './work.ts';

export function WithRun({ View }: { View: FunctionComponent<{ run: Run }> }) {
  const { open, runs } = useWork();
  const [run, live] = [runs.chosen.value, runs.live.value];
  if (!run || live) {
    return (
      <Message level="note" text={live ? 'The model is training.' : 'There is no trained model yet.'}>
        <a class="button primary" href={linkTo(open.id, 'train')}>
          {live ? 'Watch it' : 'Go to training'}
        </a>
      </Message>
    );
  }
  const options = runs.withModel.value.map(
    ({ number, startedAt }) => [number, `Run ${number}, ${dateText(startedAt)}`] as const,
  );
  const subject = subjectOf(run.recipe);
  const choose = (number: number) => {
    runs.chosenNumber.value = number;
  };
  return (
    <>
      {options.length > 1 && (
        <div class="fields">
          <Select label="Run" value={run.number} options={options} onChange={choose} />
        </div>
      )}
      {isOutdated(run, open.project.value) && (
        <Message
          level="warning"
          text={`This is run ${run.number}${subject ? `, of ${subject}` : ''}. It does not have your later changes.`}
        >
          <SingleClickButton class="primary" onClick={() => runs.start()}>
            Train again
          </SingleClickButton>
        </Message>
      )}
      {run.status !== 'done' && (
        <Message level="note" text={`Run ${run.number} did not finish. This is its model so far.`} />
      )}
      <View key={run.files?.[0]?.key} run={run} />
    </>
  );
}
