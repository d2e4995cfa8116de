// Which project this tab has open. It follows the address, and hands a project over to a tab that asks for it.
import { computed, signal } from '@preact/signals';
import { type Explanation, explain } from '../../common/problems.ts';
import { loadContents } from '../../project/store.ts';
import { Additions } from './additions.ts';
import { notice, tell } from './notices.ts';
import { OpenProject } from './open-project.ts';
import { route } from './route.ts';
import { Runs } from './runs.ts';
import { claim, hearOtherTabs, type Release } from './tabs.ts';

export interface Work {
  open: OpenProject;
  runs: Runs;
  additions: Additions;
}

/** Why the project in the address is not shown. */
export type Obstacle = { type: 'missing' | 'elsewhere' | 'occupied' } | { type: 'failed'; problem: Explanation };

/** It stays open behind the list of projects while it trains, or has changes that could not be saved. */
export const work = signal<Work | undefined>();
export const obstacle = signal<Obstacle | undefined>();

let release: Release | undefined;
let waiting = new AbortController();
let turns: Promise<unknown> = Promise.resolve();

/** Opening, closing and deleting each need the one before to have ended. */
export function inTurn<Result>(job: () => Promise<Result>): Promise<Result> {
  const result = turns.then(job);
  turns = result.catch(() => undefined);
  return result;
}

async function close(): Promise<void> {
  const { open, runs, additions } = work.peek() ?? {};
  await additions?.pending.keepAll();
  if (runs?.live.peek()) await runs.stop();
  await open?.close();
  work.value = undefined;
  release?.();
  release = undefined;
  if (open && !notice.peek()?.outlastsProject) tell(undefined);
}

async function openWith(id: string, lock: Release): Promise<void> {
  release = lock;
  try {
    const contents = await loadContents(id);
    obstacle.value = contents && !contents.project.isDeleted ? undefined : { type: 'missing' };
    if (!contents || obstacle.peek()) return await close();
    const open = new OpenProject(contents);
    work.value = { open, runs: new Runs(open), additions: new Additions(open) };
    void open.tidy().catch(() => undefined);
  } catch (error) {
    obstacle.value = {
      type: 'failed',
      problem: explain(error, 'The browser could not read this project. Reload the page.'),
    };
    await close();
  }
}

async function follow(mayDiscard = false): Promise<void> {
  const { id } = route.peek();
  waiting.abort();
  obstacle.value = undefined;
  const held = work.peek();
  if (held?.open.id === id) return;
  await held?.additions.pending.keepAll();
  await held?.open.saver.settled();
  if (!mayDiscard && (held?.runs.live.peek() || held?.open.saver.problem.peek())) {
    if (id) obstacle.value = { type: 'occupied' };
    return;
  }
  await close();
  if (!id) return;
  const lock = await claim(id);
  if (lock) return openWith(id, lock);
  obstacle.value = { type: 'elsewhere' };
  waiting = new AbortController();
  const mine = waiting.signal;
  void claim(id, mine).then((later) => later && inTurn(async () => (mine.aborted ? later() : openWith(id, later))));
}

/** Resolves to the project in the address, once that has been opened. With `mayDiscard`, the one before gives way. */
export const followAddress = (mayDiscard = false): Promise<Work | undefined> =>
  inTurn(async () => {
    await follow(mayDiscard);
    return work.peek()?.open.id === route.peek().id ? work.peek() : undefined;
  });

export function startDesk(): void {
  const id = computed(() => route.value.id ?? '');
  id.subscribe(() => void followAddress());
  route.subscribe(() => void work.peek()?.additions.pending.keepAll());
  // A project that stayed open only for its run gives way once that has ended.
  const isTraining = computed(() => Boolean(work.value?.runs.live.value));
  isTraining.subscribe((isOn) => {
    const held = work.peek();
    if (!isOn && held && held.open.id !== route.peek().id) void followAddress();
  });
  hearOtherTabs((heard) => {
    const { open } = work.peek() ?? {};
    if (heard.type !== 'wanted' || heard.id !== open?.id || open.saver.problem.peek()) return;
    void inTurn(async () => {
      await close();
      await follow();
    });
  });
  addEventListener('beforeunload', (event) => {
    const held = work.peek();
    if (!held) return;
    const { isSaving, problem } = held.open.saver;
    if (isSaving.peek() || problem.peek() || !held.additions.pending.isEmpty) event.preventDefault();
  });
}
