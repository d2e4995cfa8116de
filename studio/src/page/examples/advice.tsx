// What is wrong with the examples, or could be better.
import { useState } from 'preact/hooks';
import { explain } from '../../common/problems.ts';
import { Dialog } from '../parts/layout.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';
import { removeExamples } from '../state/edits.ts';
import { ExampleList } from './list.tsx';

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
