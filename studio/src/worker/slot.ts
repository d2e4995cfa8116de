/** Holds one thing that is costly to make, and frees it when another is asked for. */
export class Slot<Held extends object> {
  #key: unknown;
  #held: Promise<Held> | undefined;

  get(key: unknown, make: () => Promise<Held>): Promise<Held> {
    if (this.#held && key === this.#key) return this.#held;
    const held = this.clear().then(make);
    [this.#key, this.#held] = [key, held];
    // A failure, such as of a download, may pass.
    held.catch(() => {
      if (this.#held === held) this.#held = undefined;
    });
    return held;
  }

  peek(): Promise<Held> | undefined {
    return this.#held;
  }

  async clear(): Promise<void> {
    const held = this.#held;
    this.#held = undefined;
    await held?.then((value) => (value as { release?(): unknown }).release?.()).catch(() => undefined);
  }
}
