// A live try-out for the kind of data that a run learned.
import { useState } from 'preact/hooks';
import type { Answer, Question } from '../../common/messages.ts';
import type { Run } from '../../project/schema.ts';
import { Field } from '../parts/fields.tsx';
import { useLatest } from '../parts/latest.ts';
import { useWork } from '../parts/work.ts';
import { AnswerView } from './answer.tsx';
import { Chat } from './chat.tsx';
import { PictureQuestion } from './picture.tsx';
import { RowQuestion } from './row.tsx';
import { Teaching } from './teaching.tsx';

export function TryOut({ run }: { run: Run }) {
  const { open } = useWork();
  const { tryOut } = run;
  const [question, setQuestion] = useState<Question>();
  const answers = useLatest(
    async (asked: Question | undefined) => asked && open.ask<Answer>((worker) => worker.answer(run, asked)),
  );
  const ask = async (asked: Question | undefined) => {
    setQuestion(asked);
    answers.ask(asked);
    await answers.settled();
  };
  if (tryOut?.type === 'chat') return <Chat run={run} />;
  const { value, error } = answers.result.value ?? {};
  return (
    <section class="card stack" aria-label="Try-out">
      <h3>Try it</h3>
      {tryOut?.type === 'text' && (
        <Field label="Type a text">
          {(id) => (
            <textarea id={id} rows={3} onInput={({ currentTarget }) => ask(currentTarget.value.trim() || undefined)} />
          )}
        </Field>
      )}
      {tryOut?.type === 'picture' && (
        <PictureQuestion pad={tryOut.pad} samples={run.score?.samples ?? []} onAsk={ask} />
      )}
      {tryOut?.type === 'fields' && <RowQuestion fields={tryOut.fields} onAsk={ask} />}
      <AnswerView
        answer={value || undefined}
        error={error}
        isWaiting={answers.isWorking.value}
        name={run.recipe.table?.columns[run.recipe.table.target]}
      />
      {value && question && <Teaching question={question} />}
    </section>
  );
}
