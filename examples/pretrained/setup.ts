// What the examples share: their arguments, and how they report.
import { parseArgs } from 'node:util';
import { type EpochReport, env, type StepReport } from 'gradlet';
import type { FitOptions, Trainer } from 'gradlet/tasks';

const text = { type: 'string', default: '' } as const;
const filled = { model: text, data: text, output: text, threads: text };
const { values } = parseArgs({
  options: { ...filled, webgpu: { type: 'boolean' }, method: text, examples: text, steps: text },
});

/** `./dev example` fills these. `data` is an unpacked Debian package. */
export const { model, data, output, threads } = values;
env.wasm.numThreads = Number(threads);

// Node has no WebGPU of its own.
if (values.webgpu) (await import('../../tools/dawn/gpu.ts')).startDawn();
export const device = values.webgpu ? 'webgpu' : 'wasm';
export const examplesOfClass = Number(values.examples || 100);

export function onEpoch({ epoch, epochs, loss, validationLoss }: EpochReport): void {
  if (epoch % Math.ceil(epochs / 10) === 0)
    console.log(`Epoch ${epoch} of ${epochs}: loss ${loss.toFixed(3)}, held out ${validationLoss?.toFixed(3)}`);
}

let stepsSeen = 0;

/** A few losses are enough to compare two devices. */
function printAndEnd({ loss }: StepReport): void {
  console.log(`Step ${++stepsSeen}: loss ${loss.toFixed(6)}`);
  if (stepsSeen >= Number(values.steps)) process.exit();
}

export const fitOptions: FitOptions = {
  method: (values.method || undefined) as FitOptions['method'],
  onEpoch,
  onStep: values.steps ? printAndEnd : undefined,
};

export async function save(trainer: Pick<Trainer, 'save'>): Promise<void> {
  await trainer.save(output);
  console.log(`Saved the model in ${output}.`);
}
