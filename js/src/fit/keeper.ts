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

  /** `modelHoldsWeights` says whether frozen weights can be had again without a checkpoint. */
  constructor(call: CallEngine, given: string | CheckpointOptions, modelHoldsWeights: boolean) {
    const options = typeof given === 'string' ? { name: given } : given;
    requireOptions(options, 'checkpoint', ['name', 'everySteps', 'everySeconds', 'trainableOnly']);
    requireTypes(options, 'boolean', 'trainableOnly');
    const { name, everySteps, everySeconds, trainableOnly = modelHoldsWeights } = options;
    this.timing = { everySteps, everySeconds: everySeconds === Infinity ? Number.MAX_VALUE : everySeconds };
    this.#call = call;
    this.#name = name;
    this.#trainableOnly = trainableOnly;
  }

  /** Finds out before any training whether the checkpoint can be kept. */
  async start(cursor: number, resumes: boolean): Promise<void> {
    await checkpointStore.prepare(this.#name);
    if (resumes && (await this.#call('fitResume', this.#name)) !== undefined) await this.#call('fitTakeUp', cursor);
  }

  async save(cursor: number): Promise<void> {
    await this.#call('fitSave', this.#name, this.#trainableOnly, await this.#call('fitPosition', cursor));
  }
}
