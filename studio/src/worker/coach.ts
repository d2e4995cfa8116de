import type { Advice, Answer, Estimate, Outcome, Question, Review } from '../common/messages.ts';
import type { Blobs } from '../project/project.ts';
import type { Example, Recipe, Run } from '../project/schema.ts';
import type { Monitor } from './monitor.ts';

/** The worker's copy of the open project's data. */
export interface Holdings {
  examples: Example[];
  readonly blobs: Blobs;
}

/** What the worker does for a project, by way of gradlet/tasks or on the user's own model. */
export interface Coach {
  review(recipe: Recipe): Promise<Review>;
  estimate(recipe: Recipe): Promise<Estimate>;
  train(run: Run, monitor: Monitor): Promise<Outcome>;
  answer(run: Run, question: Question): Promise<Answer>;
  release(): Promise<void>;
}

export const stop = (text: string): Advice => ({ level: 'stop', text });
export const note = (text: string): Advice => ({ level: 'note', text });
export const warning = (text: string, about: Pick<Advice, 'ids' | 'offersRemoval'> = {}): Advice => ({
  level: 'warning',
  text,
  ...about,
});
