// Writes an open project's changes as they come. What could not be written is tried again with the next change.
import { signal } from '@preact/signals';
import { type Explanation, explain } from '../../common/problems.ts';
import { type Contents, keysInUse, keysOfData } from '../../project/project.ts';
import { saveBlob, saveProject } from '../../project/store.ts';
import { Latest } from './latest.ts';
import { tellOtherTabs } from './tabs.ts';

const CANNOT_SAVE = 'This browser will not keep the project.';

export class Saver {
  /** Set while some of the project is only in this tab. */
  readonly problem = signal<Explanation | undefined>();
  readonly #turns = new Latest((contents: Contents) => this.#write(contents));
  readonly isSaving = this.#turns.isWorking;
  #ids = new Set<number>();
  readonly #keys = new Set<string>();
  #saves: number;

  constructor(saves: number) {
    this.#saves = saves;
  }

  /** `ids` and `keys` name the examples and the blobs that are new or changed. */
  save(contents: Contents, ids: Iterable<number> = [], keys: Iterable<string> = []): void {
    for (const id of ids) this.#ids.add(id);
    for (const key of keys) this.#keys.add(key);
    this.#turns.ask(contents);
  }

  async settled(): Promise<void> {
    await this.#turns.settled();
  }

  async #write(contents: Contents): Promise<void> {
    const { project, examples, blobs } = contents;
    const ids = this.#ids;
    this.#ids = new Set();
    let failure: unknown;
    try {
      const used = this.#keys.size > 0 ? keysInUse(contents) : undefined;
      for (const key of [...this.#keys].filter((key) => used?.has(key))) {
        await saveBlob(project.id, key, blobs.get(key) as Blob).then(
          () => this.#keys.delete(key),
          (error) => {
            // A result that does not fit must not hold back the examples.
            failure = error;
            if (keysOfData(contents).has(key)) throw error;
          },
        );
      }
      await saveProject({ ...project, saves: this.#saves }, examples, ids);
      this.#saves++;
      tellOtherTabs({ type: 'changed' });
    } catch (error) {
      failure = error;
      for (const id of ids) this.#ids.add(id);
    }
    this.problem.value = failure === undefined ? undefined : explain(failure, CANNOT_SAVE);
  }
}
