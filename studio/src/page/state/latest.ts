import { signal } from '@preact/signals';

/** Answers the newest of a run of requests. Those that come while it works share the next turn. */
export class Latest<Request, Result> {
  readonly result = signal<{ value?: Result; error?: unknown } | undefined>();
  readonly isWorking = signal(false);
  readonly #work: (request: Request) => Promise<Result>;
  #next: [Request] | undefined;
  #working: Promise<void> | undefined;

  constructor(work: (request: Request) => Promise<Result>) {
    this.#work = work;
  }

  ask(request: Request): void {
    this.#next = [request];
    this.#working ??= this.#drain();
  }

  /** Resolves once the result is that of the newest request. */
  async settled(): Promise<Result | undefined> {
    await this.#working;
    return this.result.peek()?.value;
  }

  async #drain(): Promise<void> {
    this.isWorking.value = true;
    while (this.#next) {
      const [request] = this.#next;
      this.#next = undefined;
      this.result.value = await this.#work(request).then(
        (value) => ({ value }),
        (error) => ({ error }),
      );
    }
    this.#working = undefined;
    this.isWorking.value = false;
  }
}
