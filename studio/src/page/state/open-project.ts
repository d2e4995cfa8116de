// The project that this tab has open. Every change passes through here to the screen, the store and the worker.
import { batch, computed, type Signal, signal } from '@preact/signals';
import { chunks } from '../../../../js/src/tasks/training/sampling.ts';
import type { Estimate, Review } from '../../common/messages.ts';
import { Problem } from '../../common/problems.ts';
import { quoted } from '../../common/words.ts';
import { applyChange, type Change, idsIn, inverseOf, repack } from '../../project/changes.ts';
import { type Blobs, type Contents, keysInUse, labelOf, newKey, recipeOf } from '../../project/project.ts';
import type { Example, Project, Recipe } from '../../project/schema.ts';
import { deleteBlobs } from '../../project/store.ts';
import { Latest } from './latest.ts';
import { tell } from './notices.ts';
import { Saver } from './saver.ts';
import { hub, type RemoteWorkshop, workshop } from './workshop.ts';

/** Copying more examples at once to the worker would hold the page up. */
const SENT_AT_ONCE = 5000;

export interface Edit {
  change?: Change;
  fields?: Partial<Project>;
  blobs?: Blobs;
}

export const hasClasses = ({ kind }: Pick<Project, 'kind'>): boolean => kind !== 'table' && kind !== 'chat';

export class OpenProject {
  readonly id: string;
  readonly project: Signal<Project>;
  readonly examples: Signal<Example[]>;
  readonly blobs: Blobs;
  readonly saver: Saver;
  readonly review = new Latest((recipe: Recipe): Promise<Review> => this.ask((worker) => worker.review(recipe)));
  readonly estimate = new Latest((recipe: Recipe): Promise<Estimate> => this.ask((worker) => worker.estimate(recipe)));
  /** The newest last. */
  readonly undoable = signal<(Edit & { text: string })[]>([]);
  /** The worker has every change once this resolves. */
  #sent: Promise<unknown>;
  #isClosed = false;
  readonly #stopReviewing: () => void;

  constructor({ project, examples, blobs }: Contents) {
    this.id = project.id;
    this.project = signal(project);
    this.examples = signal(examples);
    this.blobs = blobs;
    this.saver = new Saver(project.saves);
    this.#sent = workshop.open(project.id, hub);
    const reviewed = computed(() => {
      const { revision, table, own, settings } = this.project.value;
      return JSON.stringify([revision, table, own, settings.heldOut]);
    });
    this.#stopReviewing = reviewed.subscribe(() => this.review.ask(recipeOf(this.project.peek())));
  }

  async ask<Result>(request: (worker: RemoteWorkshop) => Promise<Result>): Promise<Result> {
    await this.#sent;
    return request(workshop);
  }

  /** For what needs no undoing, such as a setting. */
  update(fields: Partial<Project>, blobs?: Blobs): void {
    this.#apply({ fields, blobs });
  }

  /** `text` says what was done. */
  edit(text: string, { change, blobs, fields = {} }: Edit): void {
    const project = this.project.peek();
    const labels = hasClasses(project) ? (change?.put ?? []).map(labelOf) : [];
    const classes = [...new Set([...(fields.classes ?? project.classes), ...labels])];
    const changed: Partial<Project> = { ...fields, classes, ...(change && { revision: newKey() }) };
    const before = Object.fromEntries(Object.keys(changed).map((name) => [name, project[name as keyof Project]]));
    this.undoable.value = [
      ...this.undoable.peek(),
      { text, fields: before, change: change && inverseOf(this.examples.peek(), change) },
    ];
    this.#apply({ change, blobs, fields: changed });
    tell({ level: 'done', text, action: { name: 'Undo', run: () => this.undo() } });
  }

  undo(): void {
    const last = this.undoable.peek().at(-1);
    if (!last) return;
    this.undoable.value = this.undoable.peek().slice(0, -1);
    this.#apply(last);
    tell({ level: 'done', text: `Undone: ${last.text}` });
  }

  /** Gives new examples their ids. */
  numbered(examples: readonly Omit<Example, 'id'>[]): Example[] {
    const { nextId } = this.project.peek();
    this.project.value = { ...this.project.peek(), nextId: nextId + examples.length };
    return examples.map((example, at) => ({ ...example, id: nextId + at }));
  }

  /** Frees the room of files that nothing needs any more, and that no undoing would bring back. */
  async dropBlobs(keys: readonly string[]): Promise<void> {
    for (const key of keys) this.blobs.delete(key);
    this.#sent = this.#sent.then(() => workshop.take(undefined, new Map(), keys));
    await deleteBlobs(this.id, keys);
    // What found no room before may fit now.
    if (!this.#isClosed) this.#apply({});
  }

  /** Erases what was removed in an earlier visit, which can no longer be undone. */
  async tidy(): Promise<void> {
    const { change, packs } = repack(this.examples.peek(), this.blobs);
    // The worker may still be reading the old blobs from the store.
    await this.#sent;
    if (this.undoable.peek().length > 0) return;
    if (packs.size > 0) this.#apply({ change, blobs: packs });
    await this.saver.settled();
    const used = keysInUse({ project: this.project.peek(), examples: this.examples.peek() });
    const unused = [...this.blobs.keys()].filter((key) => !used.has(key));
    if (unused.length > 0 && !this.saver.problem.peek() && this.undoable.peek().length === 0)
      await this.dropBlobs(unused);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stopReviewing();
    await this.saver.settled();
    this.#sent = this.#sent.then(() => workshop.open(undefined));
    await this.#sent;
  }

  #apply({ change, fields, blobs = new Map() }: Edit): void {
    // The worker may hold another project by now, and another tab this one.
    if (this.#isClosed)
      throw new Problem(
        `You left ${quoted(this.project.peek().name)} before the files were read. Open it, and add them again.`,
      );
    for (const [key, blob] of blobs) this.blobs.set(key, blob);
    if (change || blobs.size > 0) this.#sent = this.#sent.then(() => this.#send(change, blobs));
    const examples = change ? applyChange(this.examples.peek(), change) : this.examples.peek();
    const project = { ...this.project.peek(), ...fields, exampleCount: examples.length, changedAt: Date.now() };
    batch(() => {
      this.examples.value = examples;
      this.project.value = project;
    });
    this.saver.save({ project, examples, blobs: this.blobs }, change && idsIn(change), blobs.keys());
  }

  async #send(change: Change | undefined, blobs: Blobs): Promise<void> {
    const [first, ...rest] = chunks(change?.put ?? [], SENT_AT_ONCE);
    await workshop.take(change && { put: first, remove: change.remove }, blobs);
    for (const put of rest) await workshop.take({ put }, new Map());
  }
}
