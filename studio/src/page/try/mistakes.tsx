// The test examples that a model got most wrong, each ready to be corrected.
import { useMemo, useState } from 'preact/hooks';
import { tidyName } from '../../../../js/src/tasks/data/labels.ts';
import { percent, quoted, shortened } from '../../common/words.ts';
import type { Case, Example, Run, Score } from '../../project/schema.ts';
import { Editor } from '../examples/editor.tsx';
import { SingleClickButton } from '../parts/fields.tsx';
import { ExamplePicture } from '../parts/picture.tsx';
import { useWork } from '../parts/work.ts';
import { answerColumn, relabel } from '../state/edits.ts';
import { isOutdated } from '../state/runs.ts';

const MOST_LETTERS = 200;

interface MistakeProps {
  mistake: Case;
  /** Unless it has been removed, or is a row of an array. */
  example: Example | undefined;
  canRelabel: boolean;
  onEdit(example: Example): void;
}

function Mistake({ mistake, example, canRelabel, onEdit }: MistakeProps) {
  const { open } = useWork();
  const { input, thumbnail, expected, predicted, confidence } = mistake;
  const isRelabelled = canRelabel && example && tidyName(example.cells[answerColumn(open.project.value)]) === predicted;
  return (
    <li class="row">
      {example?.picture && <ExamplePicture example={example} />}
      {thumbnail && <img class="picture pixels" src={thumbnail} alt={input} />}
      <div class="grow stack tight">
        {!example?.picture && !thumbnail && <p>{shortened(input, MOST_LETTERS)}</p>}
        <p class="faint">
          You said <b>{shortened(expected, MOST_LETTERS)}</b>
          {predicted !== undefined && (
            <>
              <br />
              It said <b>{shortened(predicted, MOST_LETTERS)}</b>
            </>
          )}
          {confidence !== undefined && `, ${percent(confidence)} sure`}
        </p>
        {example && (
          <div class="row">
            {canRelabel && predicted !== undefined && (
              <button type="button" disabled={Boolean(isRelabelled)} onClick={() => relabel(open, example, predicted)}>
                {isRelabelled ? 'Relabelled' : 'Relabel'} as {quoted(predicted)}
              </button>
            )}
            <button type="button" onClick={() => onEdit(example)}>
              Edit
            </button>
          </div>
        )}
      </div>
    </li>
  );
}

export function Mistakes({ run, score: { mistakes, measure } }: { run: Run; score: Score }) {
  const { open, runs } = useWork();
  const [project, examples] = [open.project.value, open.examples.value];
  const [edited, setEdited] = useState<Example>();
  const found = useMemo(
    () => mistakes.map((mistake) => examples.find(({ id }) => id === mistake.id)),
    [mistakes, examples],
  );
  // A table may predict another column by now.
  const canRelabel = measure === 'accuracy' && run.recipe.table?.target === project.table?.target;
  return (
    <section class="card stack" aria-label="Worst mistakes">
      <div class="row">
        <h3 class="grow">{measure === 'perplexity' ? 'The answers that surprise it most' : 'Its worst mistakes'}</h3>
        {isOutdated(run, project) && (
          <SingleClickButton class="primary" onClick={() => runs.start()}>
            Train with these changes
          </SingleClickButton>
        )}
      </div>
      {found.some(Boolean) && (
        <p class="faint">Where your example is wrong, correct it. Where the model is, add more examples like it.</p>
      )}
      <ul class="plain mistakes">
        {mistakes.map((mistake, at) => (
          <Mistake key={mistake} mistake={mistake} example={found[at]} canRelabel={canRelabel} onEdit={setEdited} />
        ))}
      </ul>
      {edited && <Editor example={edited} onClose={() => setEdited(undefined)} />}
    </section>
  );
}
