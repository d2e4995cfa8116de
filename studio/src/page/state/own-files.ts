// A user's own model and .npz file on their way into the open project.
import { signal } from '@preact/signals';
import { baseName, isGraphFile, type NamedFile } from '../../common/files.ts';
import type { ModelDraft, Review } from '../../common/messages.ts';
import { Problem } from '../../common/problems.ts';
import { listed, quoted } from '../../common/words.ts';
import { type Blobs, opened, recipeOf, stored } from '../../project/project.ts';
import type { OwnChoices, OwnSetup } from '../../project/schema.ts';
import { attempt, refuse } from './notices.ts';
import type { OpenProject } from './open-project.ts';
import { workshop } from './workshop.ts';

const blockerOf = (review: Review | undefined) => review?.advice.find(({ level }) => level === 'stop');
const isArrays = ({ path }: NamedFile): boolean => /^[^.].*\.np[yz]$/i.test(baseName(path));

export class OwnFiles {
  /** The files of a model that still lacks some. The project keeps its earlier model meanwhile. */
  readonly unfinished = signal<ModelDraft | undefined>();
  readonly #open: OpenProject;
  #turns: Promise<unknown> = Promise.resolve();

  constructor(open: OpenProject) {
    this.#open = open;
  }

  get #own(): OwnSetup {
    return this.#open.project.peek().own as OwnSetup;
  }

  /** The user's choices, with the worker's guesses for the rest. Reading them subscribes a view to both. */
  get choices(): Required<OwnChoices> | undefined {
    const guessed = this.#open.review.result.value?.value?.own?.choices;
    const { arrays, ...given } = this.#open.project.value.own?.choices ?? {};
    const defined = Object.entries(given).filter(([, value]) => value !== undefined);
    return guessed && { ...guessed, ...Object.fromEntries(defined) };
  }

  dropUnfinished(): void {
    this.unfinished.value = undefined;
  }

  choose(choices: OwnChoices): void {
    this.#open.update({ own: { ...this.#own, choices: { ...this.#own.choices, ...choices } } });
  }

  /** Each drop waits for the one before, since it may complete that. */
  addModel(given: Promise<NamedFile[]> | NamedFile[]): void {
    this.#turns = this.#turns.then(() => attempt('Reading the model…', async () => this.#addModel(await given)));
  }

  /** Resolves to whether the files were arrays, and not pictures. */
  async addIfArrays(files: NamedFile[]): Promise<boolean> {
    const [file, ...others] = files.filter(isArrays).filter(({ path }) => files.length === 1 || !path.includes('/'));
    if (!file && files.every(isGraphFile)) throw new Problem('That is a model. Add it under “Your model”.');
    if (!file) return false;
    if (others.length > 0) throw new Problem('Add one .npz file, with all the arrays in it.');
    const blobs: Blobs = new Map();
    const [data] = stored([await workshop.checkedArrays(file)], blobs);
    // The choices of arrays stay, and hold where the new file has the same names.
    await this.#propose(`Added ${quoted(file.path)}.`, (own) => ({ ...own, data }), blobs);
    return true;
  }

  removeArrays(): void {
    this.#open.edit(`Removed ${quoted(this.#own.data?.path ?? '')}.`, {
      fields: { own: { ...this.#own, data: undefined } },
    });
  }

  async #addModel(given: NamedFile[]): Promise<void> {
    if (given.length === 0) throw new Problem('There are no files in that folder.');
    const current = opened(this.#own.model, this.#open.blobs);
    const draft = await workshop.joinModelFiles(current, this.unfinished.peek()?.files ?? [], given);
    this.unfinished.value = draft.lack ? draft : undefined;
    if (draft.lack) return;
    const blobs: Blobs = new Map();
    const model = stored(draft.files, blobs);
    const withModel = (own: OwnSetup): OwnSetup => {
      // These name parts of the earlier model.
      const { ticked, head, scope, ...others } = own.choices;
      return { ...own, model, choices: draft.isNew ? others : own.choices };
    };
    await this.#propose(
      `The model is now ${listed(
        draft.files.map(({ path }) => baseName(path)),
        4,
      )}.`,
      withModel,
      blobs,
    );
  }

  /** A file that would stop a project that can train is used only if the user insists. */
  async #propose(text: string, change: (own: OwnSetup) => OwnSetup, blobs: Blobs): Promise<void> {
    const open = this.#open;
    const accept = (): void => open.edit(text, { fields: { own: change(this.#own) }, blobs });
    if (blockerOf(await open.review.settled())) return accept();
    const recipe = { ...recipeOf(open.project.peek()), own: change(this.#own) };
    const blocker = blockerOf(
      await open.ask((worker) => worker.take(undefined, blobs).then(() => worker.review(recipe))),
    );
    if (blocker) refuse(blocker, accept);
    else accept();
  }
}
