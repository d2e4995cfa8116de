// The tuned model and the untuned one, answering the same questions.
import { useEffect, useState } from 'preact/hooks';
import type { Run } from '../../project/schema.ts';
import { typedCells } from '../examples/editor.tsx';
import { submitting } from '../parts/form.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';
import { Conversation } from '../state/conversation.ts';

export function Chat({ run }: { run: Run }) {
  const { open } = useWork();
  const [conversation] = useState(() => new Conversation(open, run));
  useEffect(() => () => conversation.stop(), [conversation]);
  const [turns, isAnswering, problem] = [
    conversation.turns.value,
    conversation.isAnswering.value,
    conversation.problem.value,
  ];
  const send = (form: HTMLFormElement) => {
    if (isAnswering) return;
    void conversation.ask(typedCells(form)[0] ?? '');
    form.reset();
  };
  return (
    <section class="card stack" aria-label="Try-out">
      <h3>Chat with it, beside the model before tuning</h3>
      <div class="stack" role="log" aria-label="Conversation" aria-busy={isAnswering}>
        {[...turns.entries()].map(([at, { question, tuned, untuned }]) => (
          <div key={at} class="turn">
            <p class="bubble asked">{question}</p>
            <p class="bubble tuned">
              <b>Your model</b>
              <span>{tuned ?? '…'}</span>
            </p>
            <p class="bubble untuned">
              <b>Before tuning</b>
              <span>{untuned ?? '…'}</span>
            </p>
          </div>
        ))}
      </div>
      {problem && <Message level="stop" {...problem} />}
      <form class="row" onSubmit={submitting(send)}>
        <input
          class="grow"
          name="cell"
          aria-label="Your message"
          placeholder="Ask something"
          required
          pattern=".*\S.*"
          autocomplete="off"
        />
        <button type="submit" class="primary" disabled={isAnswering}>
          Send
        </button>
        <button
          type="button"
          disabled={turns.length === 0}
          onClick={() => (isAnswering ? conversation.stop() : conversation.clear())}
        >
          {isAnswering ? 'Stop' : 'New conversation'}
        </button>
      </form>
    </section>
  );
}
