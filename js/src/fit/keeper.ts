// Where `fit` keeps its checkpoint. The cursor says when.
import { requireOptions, requireTypes } from '../base/checks.js';
import { checkpointStore } from '../storage/store.js';
import type { CheckpointOptions } from '../types/fit-options.js';
import type { CallEngine } from './driving.js';

export class Keeper {
  /** The cursor's option `checkpoint`. */
  readonly timing: Pick<CheckpointOptions, 'everySteps' | 'everySeconds'>;
  readonly #call: CallEngine;
  readonly #name: string;
  readonly #trainableOnly: boolean;
  readonly #allowMismatch: CheckpointOptions['allowMismatch'];

  /** `modelHoldsWeights` says whether frozen weights can be had again without a checkpoint. */
  constructor(call: CallEngine, given: string | CheckpointOptions, modelHoldsWeights: boolean) {
    const options = typeof given === 'string' ? { name: given } : given;
    requireOptions(options, 'checkpoint', ['name', 'everySteps', 'everySeconds', 'trainableOnly', 'allowMismatch']);
    requireTypes(options, 'boolean', 'trainableOnly');
    const { name, everySteps, everySeconds, trainableOnly = modelHoldsWeights } = options;
    this.timing = { everySteps, everySeconds: everySeconds === Infinity ? Number.MAX_VALUE : everySeconds };
    this.#call = call;
    this.#name = name;
    this.#trainableOnly = trainableOnly;
    this.#allowMismatch = options.allowMismatch;
  }

  /** Finds out before any training whether the checkpoint can be kept. */
  async start(cursor: number, resumes: boolean): Promise<void> {
    const size = await this.#call('checkpointSize', { trainableOnly: this.#trainableOnly });
    await checkpointStore.prepare(this.#name, size);
    if (resumes && (await this.#call('loadCheckpointFrom', this.#name, { allowMismatch: this.#allowMismatch })))
      await this.#call('fitTakeUp', cursor);
  }

  async save(cursor: number): Promise<void> {
    const position = await this.#call('fitPosition', cursor);
    await this.#call('saveCheckpointAs', this.#name, { trainableOnly: this.#trainableOnly }, position);
  }
}
