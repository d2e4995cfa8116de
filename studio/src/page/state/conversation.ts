// A chat with a run's model and with the one that it started from. Each sees only its own answers.
import { signal } from '@preact/signals';
import { proxy } from 'comlink';
import type { Message } from 'gradlet/tasks';
import { type Explanation, explain } from '../../common/problems.ts';
import type { Run } from '../../project/schema.ts';
import type { OpenProject } from './open-project.ts';
import { workshop } from './workshop.ts';

type Side = 'tuned' | 'untuned';
type Turn = { question: string } & Partial<Record<Side, string>>;

export class Conversation {
  readonly turns = signal<Turn[]>([]);
  readonly isAnswering = signal(false);
  readonly problem = signal<Explanation | undefined>();
  readonly #open: OpenProject;
  readonly #run: Run;
  #isStopped = false;

  constructor(open: OpenProject, run: Run) {
    this.#open = open;
    this.#run = run;
  }

  async ask(question: string): Promise<void> {
    this.#isStopped = false;
    this.problem.value = undefined;
    this.isAnswering.value = true;
    this.turns.value = [...this.turns.peek(), { question }];
    try {
      await this.#answer('tuned');
      if (!this.#isStopped) await this.#answer('untuned');
    } catch (error) {
      this.problem.value = explain(error, 'The model could not answer. Start a new conversation.');
    }
    this.isAnswering.value = false;
  }

  stop(): void {
    this.#isStopped = true;
    void workshop.stopChat();
  }

  clear(): void {
    this.turns.value = [];
    this.problem.value = undefined;
  }

  async #answer(side: Side): Promise<void> {
    const messages = this.turns.peek().flatMap((turn): Message[] => [
      { role: 'user', content: turn.question },
      { role: 'assistant', content: turn[side] ?? '' },
    ]);
    let hasEnded = false;
    const show = (text: string): void => {
      const turns = this.turns.peek();
      // Pieces come by a channel of their own, so one may arrive after the whole.
      if (!hasEnded) this.turns.value = turns.with(-1, { ...(turns.at(-1) as Turn), [side]: text });
    };
    try {
      show(
        await this.#open.ask((worker) => worker.chat(this.#run, side === 'tuned', messages.slice(0, -1), proxy(show))),
      );
    } finally {
      hasEnded = true;
    }
  }
}
