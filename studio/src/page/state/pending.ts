// Examples that were typed or photographed, and not yet added. Leaving adds them, since adding can be undone.
import { signal } from '@preact/signals';
import { tidyName } from '../../../../js/src/tasks/data/labels.ts';
import type { NamedFile } from '../../common/files.ts';
import type { Additions } from './additions.ts';
import type { OpenProject } from './open-project.ts';

const NO_PAIR = ['', ''];

export class Pending {
  /** A chat's question and its answer. */
  readonly pair = signal(NO_PAIR);
  /** Set while the camera is open. */
  readonly shooting = signal<{ label: string; shots: NamedFile[] } | undefined>();
  /** By class. A name that is gone keeps its texts, for when an undoing brings it back. */
  readonly #texts = signal<ReadonlyMap<string, string>>(new Map());
  readonly #open: OpenProject;
  readonly #additions: Additions;
  #readingShots: Promise<unknown> | undefined;

  constructor(open: OpenProject, additions: Additions) {
    this.#open = open;
    this.#additions = additions;
  }

  get isEmpty(): boolean {
    return !this.shooting.peek()?.shots.length && !this.pair.peek().some(Boolean) && this.typedClasses.length === 0;
  }

  get typedClasses(): string[] {
    return this.#open.project.peek().classes.filter((name) => this.textsOf(name).trim());
  }

  textsOf(name: string): string {
    return this.#texts.value.get(name) ?? '';
  }

  type(name: string, texts: string): void {
    this.#texts.value = new Map(this.#texts.peek()).set(name, texts);
  }

  /** Call it before the class gets its new name. */
  followRenaming(old: string, typed: string): void {
    const name = tidyName(typed);
    if (name === old) return;
    const joined = this.typedClasses.filter((other) => other === old || other === name);
    this.type(name, joined.map((other) => this.textsOf(other)).join('\n'));
  }

  /** A new class may get the name of one that is gone. */
  forgetGoneClasses(): void {
    this.#texts.value = new Map(this.typedClasses.map((name) => [name, this.textsOf(name)]));
  }

  keepTexts(names = this.typedClasses): void {
    const linesOf = (name: string): string[] => this.textsOf(name).split(/[\r\n]+/);
    const rows = names.flatMap((name) => linesOf(name).flatMap((line) => (line.trim() ? [[line.trim(), name]] : [])));
    for (const name of names) this.type(name, '');
    if (rows.length > 0) this.#additions.addTyped(rows);
  }

  keepPair(): void {
    if (!this.pair.peek().every((cell) => cell.trim())) return;
    this.#additions.addTyped([this.pair.peek()]);
    this.pair.value = NO_PAIR;
  }

  addShot(blob: Blob): void {
    const shooting = this.shooting.peek();
    if (!shooting) return;
    const shot = { path: `camera-${Date.now()}-${shooting.shots.length}.jpg`, blob };
    this.shooting.value = { ...shooting, shots: [...shooting.shots, shot] };
  }

  keepShots(): void {
    const { label, shots = [] } = this.shooting.peek() ?? {};
    this.shooting.value = undefined;
    if (shots.length > 0)
      this.#readingShots = Promise.all([this.#readingShots, this.#additions.addFiles(shots, label)]);
  }

  /** Resolves once all of them are in the project. */
  async keepAll(): Promise<void> {
    this.keepTexts();
    this.keepPair();
    this.keepShots();
    await this.#readingShots;
  }
}
