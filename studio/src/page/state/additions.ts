// Files on their way into the open project. Nothing changes until they have been read whole.
import { signal } from '@preact/signals';
import { proxy } from 'comlink';
import { tidyName } from '../../../../js/src/tasks/data/labels.ts';
import { keyOf } from '../../../../js/src/tasks/data/table.ts';
import type { NamedFile } from '../../common/files.ts';
import type { Draft, PicturesDraft, RowsDraft } from '../../common/messages.ts';
import { messageOf, Problem } from '../../common/problems.ts';
import { counted, sentence } from '../../common/words.ts';
import { HISTORY, inputOf, labelOf } from '../../project/project.ts';
import type { Example, Kind, TableLayout } from '../../project/schema.ts';
import { attempt, refuse } from './notices.ts';
import type { Edit, OpenProject } from './open-project.ts';
import { OwnFiles } from './own-files.ts';
import { Pending } from './pending.ts';
import { workshop } from './workshop.ts';

export const FIRST_CLASSES = ['Class 1', 'Class 2'];

/** Pasted rows are read as a file of this name, which would mean nothing to the user. */
const PASTED = 'pasted.tsv';

const NOUNS: Record<Kind, string> = {
  pictures: 'picture',
  texts: 'text',
  table: 'row',
  chat: 'example',
  own: 'picture',
};

export interface RowChoices {
  input: number;
  output: number;
  /** The class of all the rows. */
  label?: string;
  /** The file has no header, so what was taken for one is a row. */
  isHeaderless?: boolean;
  isTest?: boolean;
}

export const columnsOf = ({ columns }: RowsDraft, { isHeaderless }: RowChoices): string[] =>
  isHeaderless ? columns.map((_, at) => `Column ${at + 1}`) : columns;

export const rowsOf = ({ rows, header }: RowsDraft, { isHeaderless }: RowChoices): string[][] =>
  isHeaderless && header ? [header.cells, ...rows] : rows;

/** Where each of the table's columns is in the draft, if the two have the same ones. */
export function placesIn(
  draft: RowsDraft,
  { isHeaderless }: RowChoices,
  table: TableLayout | undefined,
): number[] | undefined {
  if (table?.columns.length !== draft.columns.length) return undefined;
  if (isHeaderless) return [...table.columns.keys()];
  const placeOf = (name: string): number =>
    draft.columns.includes(name)
      ? draft.columns.indexOf(name)
      : draft.columns.findIndex((other) => keyOf(other) === keyOf(name));
  const places = table.columns.map(placeOf);
  return places.includes(-1) ? undefined : places;
}

export class Additions {
  /** What has been read, while the user is asked about it. `label` is the class that it was given to. */
  readonly question = signal<{ draft: Draft; label?: string } | undefined>();
  readonly ownFiles: OwnFiles;
  readonly pending: Pending;
  readonly #open: OpenProject;

  constructor(open: OpenProject) {
    this.#open = open;
    this.ownFiles = new OwnFiles(open);
    this.pending = new Pending(open, this);
  }

  /** With `label`, they are all of that class. */
  async addFiles(given: Promise<NamedFile[]> | NamedFile[], label?: string): Promise<void> {
    const { kind } = this.#open.project.peek();
    await attempt('Reading the files…', async (show) => {
      const files = await given;
      if (files.length === 0) throw new Problem('There are no files in that folder.');
      if (kind === 'own' && label === undefined && (await this.ownFiles.addIfArrays(files))) return;
      if (kind === 'pictures' || kind === 'own') {
        const draft = await workshop.readPictures(files, kind === 'pictures', proxy(show));
        const labels = new Set(draft.examples.map(labelOf));
        // One folder with folders in it may hold the classes, or be a class that is sorted by year.
        const isPlain = !labels.has('') && (!draft.source || (labels.size === 1 && labels.has(tidyName(draft.source))));
        if (label !== undefined || isPlain) this.keepPictures(draft, label);
        else this.question.value = { draft };
      } else {
        const draft = await workshop.readRows(kind, files, label !== undefined);
        if (draft.isFixed) this.keepRows(draft, { ...draft.guess, label });
        else this.question.value = { draft, label };
      }
    });
  }

  /** It throws what is wrong with them, so that they can be corrected where they were pasted. */
  async addPasted(text: string): Promise<void> {
    const files = [{ path: PASTED, blob: new Blob([text]) }];
    const draft = await workshop.readRows(this.#open.project.peek().kind, files).catch((error) => {
      if (error?.name !== 'Problem') throw error;
      throw new Problem(sentence(messageOf(error).replace(new RegExp(`[“']?${PASTED}[”']?`, 'g'), 'what you pasted')));
    });
    if (draft.isFixed) this.keepRows(draft, draft.guess);
    else this.question.value = { draft: { ...draft, source: '' } };
  }

  cancel(): void {
    this.question.value = undefined;
  }

  keepPictures({ examples, packs, notes }: PicturesDraft, label?: string): void {
    const labelled = examples.map((example) => ({ ...example, cells: [inputOf(example), label ?? labelOf(example)] }));
    const keep = (): void => {
      const { own } = this.#open.project.peek();
      const instead = own?.data ? [`They take the place of ${own.data.path}.`] : [];
      const fields = own?.data && { own: { ...own, data: undefined, choices: { ...own.choices, arrays: undefined } } };
      this.#keep(labelled, [...instead, ...notes], { blobs: packs, fields }, label === undefined);
    };
    this.cancel();
    const misfit = this.#open.review.result.peek()?.value?.own?.pictureMisfit;
    if (misfit) refuse({ text: misfit }, keep);
    else keep();
  }

  keepRows(draft: RowsDraft, choices: RowChoices): void {
    const { kind, table } = this.#open.project.peek();
    const { input, output, label } = choices;
    const places = placesIn(draft, choices, table);
    const cellsOf = (row: string[]): string[] => {
      const [given = '', wanted = ''] = [row[input], row[output]];
      if (kind === 'texts') return [given, label ?? tidyName(wanted)];
      if (kind === 'chat') return [given, wanted, (draft.isFixed && row[HISTORY]) || ''];
      return places?.map((place) => row[place] ?? '') ?? row;
    };
    const examples = rowsOf(draft, choices).map((row, at) => ({
      cells: cellsOf(row),
      isTest: choices.isTest || draft.areTests?.[at] || undefined,
    }));
    if (kind !== 'table' || places) {
      this.#keep(examples, draft.notes, {}, label === undefined);
      return;
    }
    const columns = columnsOf(draft, choices);
    const layout = { columns, target: output, uses: columns.map(() => null), delimiter: draft.delimiter };
    const remove = this.#open.examples.peek().map(({ id }) => id);
    const notes = [...(remove.length > 0 ? ['They take the place of the old table.'] : []), ...draft.notes];
    this.#keep(examples, notes, { fields: { table: layout }, change: { remove } });
  }

  /** For what was typed, or tried on the model. */
  addTyped(rows: readonly string[][]): void {
    const examples = rows.map((cells) => ({ cells }));
    this.#keep(examples, []);
  }

  /** Files that bring their own classes make the empty first ones needless. */
  #keep(added: readonly Omit<Example, 'id'>[], notes: readonly string[], edit: Edit = {}, bringsClasses = false): void {
    const open = this.#open;
    const used = new Set(
      bringsClasses ? [...open.examples.peek().map(labelOf), ...this.pending.typedClasses] : FIRST_CLASSES,
    );
    const classes = open.project.peek().classes.filter((name) => used.has(name) || !FIRST_CLASSES.includes(name));
    const tests = added.filter(({ isTest }) => isTest).length;
    const text = `Added ${counted(added.length, NOUNS[open.project.peek().kind])}${tests > 0 ? `, ${tests.toLocaleString('en')} of them to test on` : ''}.`;
    this.question.value = undefined;
    open.edit([text, ...notes].join(' '), {
      ...edit,
      fields: { ...edit.fields, classes },
      change: { ...edit.change, put: open.numbered(added) },
    });
  }
}
