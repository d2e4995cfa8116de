// What a round's configuration asks of the node.
import { excerpt, misfit } from './failures.js';
import type { RoundConfig } from './options.js';

export type Settings = Record<
  'round' | 'epochs' | 'batchSize' | 'learningRate' | 'proximalMu' | 'clippingNorm',
  number | undefined
>;

const COUNT = {
  wanted: 'a whole number of at least 1',
  allows: (value: number) => Number.isInteger(value) && value >= 1,
};
const AMOUNT = {
  wanted: 'a finite number of at least 0',
  allows: (value: number) => value >= 0 && Number.isFinite(Math.fround(value)),
};

export function readSettings(config: RoundConfig): Settings {
  /** Flower itself writes some keys with hyphens and some with underscores. */
  function read(kind: typeof COUNT, ...keys: string[]): number | undefined {
    const key = keys.flatMap((name) => [name, name.replace('-', '_')]).find((name) => name in config);
    if (key === undefined) return undefined;
    const value = config[key];
    if (typeof value === 'number' && kind.allows(value)) return value;
    const shown = typeof value === 'number' ? value : `the ${typeof value} '${excerpt(value)}'`;
    throw misfit(`The round's '${key}' must be ${kind.wanted}, but it is ${shown}.`);
  }
  return {
    round: read(AMOUNT, 'server-round'),
    epochs: read(COUNT, 'local-epochs', 'epochs'),
    batchSize: read(COUNT, 'batch-size'),
    learningRate: read(AMOUNT, 'learning-rate', 'lr'),
    proximalMu: read(AMOUNT, 'proximal-mu'),
    clippingNorm: read(AMOUNT, 'clipping-norm'),
  };
}
