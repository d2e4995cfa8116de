// The examples that a classifier has learned, with their features. With these it learns more without forgetting, and
// runs each example through the model once.
import { invalidArgument, messageOf } from '../../base/errors.js';
import { bytesIn, jsonFile, MEGABYTE } from '../data/files.js';
import type { Labelled } from '../data/labels.js';
import type { Repository } from '../models/repository.js';
import { groupBy, seededRandom, shuffled } from '../training/sampling.js';
import type { Files } from '../types.js';
import { stratumOf } from './classes.js';

const [INDEX, FEATURES] = ['training/examples.json', 'training/features.bin'];
const SAVED_BYTES = 8 * MEGABYTE;
const LEAST_SAVED_OF_A_CLASS = 16;

export interface Remembered<Input> extends Labelled {
  key: string;
  /** An example from a saved folder has only its features. */
  input?: Input;
}

interface Index {
  width: number;
  examples: Pick<Remembered<never>, 'key' | 'label'>[];
}

export class Memory<Input> {
  examples: Remembered<Input>[] = [];
  readonly features = new Map<string, Float32Array>();

  async load(repository: Repository): Promise<void> {
    const { width, examples } = await repository.json<Index>(INDEX);
    const bytes = await bytesIn(await repository.file(FEATURES));
    try {
      if (bytes.length !== 4 * width * examples.length) throw new Error('its size is wrong');
      this.examples = examples.map(({ key, label }, row) => ({
        key,
        label,
        place: `example ${row + 1} of '${INDEX}'`,
      }));
      for (const [row, { key }] of examples.entries())
        this.features.set(key, new Float32Array(bytes.buffer, 4 * width * row, width));
    } catch (error) {
      throw invalidArgument(`The model's ${FEATURES} does not go with its ${INDEX}: ${messageOf(error)}.`);
    }
  }

  /** The earlier examples that `given` does not hold again, perhaps with another label. */
  without(given: readonly Remembered<Input>[]): Remembered<Input>[] {
    const keys = new Set(given.map(({ key }) => key));
    return this.examples.filter(({ key }) => !keys.has(key));
  }

  /** Of a large set, an even sample of each class is saved. */
  files(): Files {
    const known = this.examples.filter(({ key }) => this.features.has(key));
    const width = this.features.get(known[0]?.key ?? '')?.length;
    if (width === undefined) return {};
    const classes = [...groupBy(shuffled(known, seededRandom(0)), stratumOf).values()];
    const room = SAVED_BYTES / (4 * width);
    const most = Math.max(LEAST_SAVED_OF_A_CLASS, Math.floor(room / classes.length));
    const kept = known.length <= room ? known : classes.flatMap((members) => members.slice(0, most));
    return {
      [INDEX]: jsonFile({ width, examples: kept.map(({ key, label }) => ({ key, label })) } satisfies Index),
      [FEATURES]: new Blob(kept.map(({ key }) => this.features.get(key) as BlobPart)),
    };
  }
}
