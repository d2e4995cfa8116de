// What is wrong with the examples, or could be better.
import { useMemo, useState } from 'preact/hooks';
import { explain } from '../../common/problems.ts';
import { listed } from '../../common/words.ts';
import { labelOf } from '../../project/project.ts';
import { Dialog } from '../parts/layout.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';
import { removeExamples } from '../state/edits.ts';
import { ExampleList } from './list.tsx';

/** The worker knows classes only from their examples, so it cannot see these. */
function EmptyClasses() {
  const { open } = useWork();
  const [{ classes, own }, examples] = [open.project.value, open.examples.value];
  const used = useMemo(() => new Set(examples.map(labelOf)), [examples]);
  const empty = classes.filter((name) => name && !used.has(name));
  if (empty.length === 0 || examples.length === 0 || own?.data) return null;
  const [verb, them] = empty.length === 1 ? ['has', 'it'] : ['have', 'them'];
  const text = `${listed(empty)} ${verb} no examples, so the model will not know ${them}. Add some, or remove ${them}.`;
  return <Message level="warning" text={text} />;
}

export function AdviceList() {
  const { open } = useWork();
  const [shown, setShown] = useState<ReadonlySet<number>>();
  const { value, error } = open.review.result.value ?? {};
  const { exampleCount, own } = open.project.value;
  if (error)
    return <Message level="stop" {...explain(error, 'The examples could not be checked. Undo your last change.')} />;
  // In a project that is still empty, what is lacking is no fault.
  const isEmpty = exampleCount === 0 && !own?.data;
  // What stopped the project before its latest change may well be cured.
  const advice = value?.advice.filter(({ level }) => level !== 'stop' || !open.review.isWorking.value);
  return (
    <>
      {advice?.map(({ ids, offersRemoval, level, ...words }) => (
        <Message key={words.text} level={isEmpty ? 'note' : level} {...words}>
          {ids && (
            <button type="button" onClick={() => setShown(new Set(ids))}>
              Show them
            </button>
          )}
          {ids && offersRemoval && (
            <button type="button" onClick={() => removeExamples(open, ids)}>
              Remove them
            </button>
          )}
        </Message>
      ))}
      <EmptyClasses />
      {shown && (
        <Dialog title="Examples to check" onClose={() => setShown(undefined)}>
          <ExampleList examples={open.examples.value.filter(({ id }) => shown.has(id))} showsLabels />
          <div class="row end">
            <button type="button" onClick={() => setShown(undefined)}>
              Close
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
