// What the examples share: their arguments, and how they report.
import { parseArgs } from 'node:util';
import { type EpochReport, env } from 'gradlet';
import type { Trainer } from 'gradlet/tasks';

const text = { type: 'string', default: '' } as const;

/** `./dev example` fills these. `data` is an unpacked Debian package. */
export const { model, data, output, threads } = parseArgs({
  options: { model: text, data: text, output: text, threads: text },
}).values;
env.wasm.numThreads = Number(threads);

export function onEpoch({ epoch, epochs, loss, validationLoss }: EpochReport): void {
  if (epoch % Math.ceil(epochs / 10) === 0)
    console.log(`Epoch ${epoch} of ${epochs}: loss ${loss.toFixed(3)}, held out ${validationLoss?.toFixed(3)}`);
}

export async function save(trainer: Pick<Trainer, 'save'>): Promise<void> {
  await trainer.save(output);
  console.log(`Saved the model in ${output}.`);
}
