// The third step: trying the model, and seeing where it fails.
import type { Run } from '../../project/schema.ts';
import { Title } from '../parts/layout.tsx';
import { Message } from '../parts/messages.tsx';
import { WithRun } from '../parts/with-run.tsx';
import { useWork } from '../parts/work.ts';
import { linkTo } from '../state/route.ts';
import { Mistakes } from './mistakes.tsx';
import { ScoreCard } from './score.tsx';
import { TryOut } from './try-out.tsx';

const UNSCORED = 'This run has no score, as no examples were set aside to test it on.';

const FROM_NOTHING =
  'The pretrained model was out of reach, so this one learned from your pictures alone. Train again online for a better one.';

function Result({ run }: { run: Run }) {
  const { open } = useWork();
  const { score, tryOut } = run;
  return (
    <>
      {run.recipe.settings.model === 'scratch' && !open.project.value.settings.model && (
        <Message level="note" text={FROM_NOTHING} />
      )}
      <div class={tryOut?.type === 'chat' ? 'stack' : 'columns'}>
        <TryOut run={run} />
        {score ? <ScoreCard score={score} /> : <Message level="note" text={UNSCORED} />}
      </div>
      {score && score.mistakes.length > 0 && <Mistakes run={run} score={score} />}
      <div class="row end">
        <a class="button primary" href={linkTo(open.id, 'take')}>
          Next: take it away
        </a>
      </div>
    </>
  );
}

export function TryStep() {
  return (
    <>
      <Title>Try it and improve it</Title>
      <WithRun View={Result} />
    </>
  );
}
