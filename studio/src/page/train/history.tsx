// The runs of a project.
import { dateText, duration } from '../../common/words.ts';
import { subjectOf } from '../../project/project.ts';
import type { Run } from '../../project/schema.ts';
import { SingleClickButton } from '../parts/fields.tsx';
import { Message } from '../parts/messages.tsx';
import { Trash } from '../parts/trash.tsx';
import { useWork } from '../parts/work.ts';
import { attempt } from '../state/notices.ts';
import { canResume, isOutdated } from '../state/runs.ts';
import { scoreText } from '../try/score.tsx';
import { Charts } from './charts.tsx';

interface Resuming {
  onResume(run: Run): void;
}

function RunItem({ run, isNewest, onResume }: Resuming & { run: Run; isNewest: boolean }) {
  const { open, runs } = useWork();
  const project = open.project.value;
  const { number, status, progress, score, problem, files, curves } = run;
  const isOld = isOutdated(run, project);
  const ending = { done: 'Done', failed: 'Failed', stopped: `Stopped at ${Math.floor(100 * progress)}%` }[status];
  const facts = [
    subjectOf(run.recipe),
    dateText(run.startedAt),
    run.seconds > 0 && duration(run.seconds),
    run.isOnGpu && 'on the graphics card',
    isOld && 'before your later changes',
  ];
  return (
    <li class="stack tight">
      <div class="row">
        <div class="grow">
          <p>
            <b>Run {number}:</b> {ending}
            {score && `, ${scoreText(score)}`}
          </p>
          <p class="faint">{facts.filter(Boolean).join(' · ')}</p>
        </div>
        {canResume(run, project) && (
          <SingleClickButton onClick={() => onResume(run)}>
            {status === 'done' ? 'Train further' : 'Resume'}
          </SingleClickButton>
        )}
        {files && <SingleClickButton onClick={() => runs.tryOut(run)}>Try it</SingleClickButton>}
        <SingleClickButton class="quiet" aria-label={`Delete run ${number}`} onClick={() => runs.setDeleted(run, true)}>
          Delete
        </SingleClickButton>
      </div>
      {problem && <Message level={isNewest && !isOld ? 'stop' : 'note'} {...problem} />}
      {curves.loss.length > 0 && (
        <details open={isNewest}>
          <summary>Curves</summary>
          <Charts curves={curves} />
        </details>
      )}
    </li>
  );
}

export function History({ onResume }: Resuming) {
  const { open, runs } = useWork();
  const project = open.project.value;
  if (project.runs.length === 0) return null;
  return (
    <section class="card stack" aria-label="Runs">
      <h3>Runs</h3>
      {runs.listed.value.some((run) => canResume(run, project)) && (
        <p class="faint">
          A resumed run takes the epochs, the learning rate and the device from the settings above, and keeps its
          others.
        </p>
      )}
      <ul class="plain lines">
        {runs.listed.value.map((run, at) => (
          <RunItem key={run.number} run={run} isNewest={at === 0} onResume={onResume} />
        ))}
      </ul>
      <Trash
        title="Deleted runs"
        items={project.runs.filter(({ isDeleted }) => isDeleted)}
        nameOf={({ number }) => `Run ${number}`}
        onRestore={(run) => runs.setDeleted(run, false)}
        onErase={(run) => attempt('Deleting the run…', () => runs.erase(run))}
      />
    </section>
  );
}
