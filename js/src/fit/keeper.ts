// Saves the checkpoints of `fit`, and resumes from them.
import { requireCount, requireOptions, requireTypes } from '../base/checks.js';
import { invalidArgument } from '../base/errors.js';
import { checkpointStore } from '../storage/store.js';
import type { CheckpointOptions } from '../types/fit-options.js';
import { type Position, readPosition, startOfFit, writePosition } from './position.js';
import type { Trainee } from './trainee.js';

export class Keeper {
  readonly #trainee: Trainee;
  readonly #options: Required<CheckpointOptions>;
  #unsavedSteps = 0;
  #savedAt = performance.now();

  constructor(trainee: Trainee, given: string | CheckpointOptions) {
    const options = typeof given === 'string' ? { name: given } : given;
    requireOptions(options, 'checkpoint', ['name', 'everySteps', 'everySeconds', 'trainableOnly']);
    requireCount(options.everySteps, 'checkpoint.everySteps');
    requireTypes(options, 'boolean', 'trainableOnly');
    const { name, everySteps = Infinity, everySeconds = 30, trainableOnly = trainee.modelHoldsWeights } = options;
    if (typeof everySeconds !== 'number' || !(everySeconds >= 0)) {
      throw invalidArgument(
        `The option 'checkpoint.everySeconds' must be a number from 0 up, but it is ${everySeconds}.`,
      );
    }
    this.#trainee = trainee;
    this.#options = { name, everySteps, everySeconds, trainableOnly };
  }

  /** Finds out before any training whether the checkpoint can be kept. */
  async start(resumes: boolean): Promise<Position> {
    const { name } = this.#options;
    await checkpointStore.prepare(name);
    const progress = resumes ? await this.#trainee.takeUpCheckpoint(name) : undefined;
    return progress === undefined ? startOfFit() : readPosition(String(progress), name);
  }

  async afterStep(position: Position): Promise<void> {
    const { everySteps, everySeconds } = this.#options;
    const isDue = ++this.#unsavedSteps >= everySteps || performance.now() - this.#savedAt >= 1000 * everySeconds;
    if (isDue) await this.save(position);
  }

  async saveIfBehind(position: Position): Promise<void> {
    if (this.#unsavedSteps > 0) await this.save(position);
  }

  async save(position: Position): Promise<void> {
    await this.#trainee.keepCheckpoint(this.#options.name, this.#options.trainableOnly, writePosition(position));
    this.#unsavedSteps = 0;
    this.#savedAt = performance.now();
  }
}
