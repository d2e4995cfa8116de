import type { Answer } from '../../common/messages.ts';
import { explain } from '../../common/problems.ts';
import { amount, counted, percent } from '../../common/words.ts';
import { Message } from '../parts/messages.tsx';

const CLASSES_SHOWN = 5;

interface AnswerProps {
  answer: Answer | undefined;
  error: unknown;
  isWaiting: boolean;
  /** Of what is predicted. */
  name?: string;
}

export function AnswerView({ answer, error, isWaiting, name = 'The model says' }: AnswerProps) {
  if (error)
    return <Message level="stop" {...explain(error, 'The model could not answer that. Try something else.')} />;
  if (!answer) return isWaiting ? <p class="faint">Thinking…</p> : null;
  const classes = 'classes' in answer ? answer.classes : [];
  const numbers = 'numbers' in answer && [
    ...answer.numbers.map((value) => amount(value, 5)),
    ...(answer.more ? [`and ${counted(answer.more, 'more number')}`] : []),
  ];
  return (
    <div class="stack tight" aria-busy={isWaiting}>
      <p class="answer">
        <span class="faint">{name}:</span>{' '}
        <output aria-label="Answer">{numbers ? numbers.join('; ') : classes[0]?.label}</output>
      </p>
      {classes.slice(0, CLASSES_SHOWN).map(({ label, score }) => (
        <div key={label} class="chance" style={{ '--share': percent(score) }}>
          <span class="grow">{label}</span> <span>{percent(score)}</span>
        </div>
      ))}
    </div>
  );
}
