// Examples a page at a time, each a click from its editor.
import { useState } from 'preact/hooks';
import { shortened } from '../../common/words.ts';
import { inputOf, labelOf } from '../../project/project.ts';
import type { Example } from '../../project/schema.ts';
import { Pages } from '../parts/layout.tsx';
import { ExamplePicture } from '../parts/picture.tsx';
import { useWork } from '../parts/work.ts';
import { Editor } from './editor.tsx';
import { Grid } from './grid.tsx';

const [PICTURES_ON_A_PAGE, LINES_ON_A_PAGE, MOST_LETTERS] = [18, 6, 200];

interface ViewProps {
  shown: readonly Example[];
  showsLabels?: boolean;
  onEdit(example: Example): void;
}

function Tiles({ shown, showsLabels, onEdit }: ViewProps) {
  return (
    <ul class={shown[0]?.picture ? 'plain tiles' : 'plain texts'}>
      {shown.map((example) => (
        <li key={example.id}>
          <button type="button" class="example" title="Edit" onClick={() => onEdit(example)}>
            {example.picture ? (
              <ExamplePicture example={example} />
            ) : (
              <span>{shortened(inputOf(example), MOST_LETTERS) || 'No text'}</span>
            )}
            {showsLabels && <span class="faint">{shortened(labelOf(example), MOST_LETTERS)}</span>}
            {example.isTest && <span class="tag">test</span>}
          </button>
        </li>
      ))}
    </ul>
  );
}

export function ExampleList({ examples, showsLabels }: { examples: readonly Example[]; showsLabels?: boolean }) {
  const { table } = useWork().open.project.value;
  const [edited, setEdited] = useState<Example>();
  const [noun, size] = examples[0]?.picture
    ? ['pictures', PICTURES_ON_A_PAGE]
    : [table ? 'rows' : 'examples', LINES_ON_A_PAGE];
  const editButton = (example: Example | undefined) => (
    <button type="button" class="quiet" onClick={() => setEdited(example)}>
      Edit{example?.isTest && <span class="tag">test</span>}
    </button>
  );
  return (
    <>
      <Pages items={examples} size={size} noun={noun}>
        {(shown) =>
          table ? (
            <Grid
              label="Rows"
              columns={table.columns}
              rows={shown.map(({ cells }) => cells)}
              lead={(row) => editButton(shown[row])}
            />
          ) : (
            <Tiles shown={shown} showsLabels={showsLabels} onEdit={setEdited} />
          )
        }
      </Pages>
      {edited && <Editor example={edited} onClose={() => setEdited(undefined)} />}
    </>
  );
}
