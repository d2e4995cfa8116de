// The benchmark's code in the page. Every contender runs exactly this.
import type { ProfileEntry } from 'gradlet';
import { seededRandom } from '../tools/fixtures/batches.ts';
import type { Workload } from './workloads.ts';

export interface Contender {
  name: string;
  module: string;
  /** Trains the plain model with gradlet's own gradients, instead of the artifacts. */
  usesPlainModel?: boolean;
}

// The other library has the same interface, as far as this file uses it.
type Library = typeof import('gradlet');
type Session = import('gradlet').TrainingSession;

const PREPARED_BATCHES = 64;

let session: Session;
let step: () => Promise<number>;

async function open(library: Library, contender: Contender, workload: Workload): Promise<Session> {
  const folder = `/bench/models/${workload.model}`;
  const fromArtifacts = await library.TrainingSession.create({
    checkpointState: `${folder}/nominal_checkpoint`,
    trainModel: `${folder}/training_model.onnx`,
    evalModel: `${folder}/eval_model.onnx`,
    optimizerModel: `${folder}/optimizer_model.onnx`,
  });
  const random = seededRandom(1);
  const weights = Float32Array.from(
    { length: await fromArtifacts.getParametersSize(false) },
    () => 0.1 * random() - 0.05,
  );
  await fromArtifacts.loadParametersBuffer(new Uint8Array(weights.buffer), false);
  if (!contender.usesPlainModel) return fromArtifacts;
  const optimizer = { epsilon: 1e-6, weightDecay: 0 };
  return library.TrainingSession.fromModel(await fromArtifacts.exportModel(), { loss: 'crossEntropy', optimizer });
}

/** Returns the losses of the first three steps. */
export async function prepare(contender: Contender, workload: Workload, threads: number): Promise<number[]> {
  const library: Library = await import(contender.module);
  library.env.wasm.numThreads = threads;
  session = await open(library, contender, workload);
  if (library.env.wasm.numThreads !== threads) throw new Error(`${contender.name} did not get ${threads} threads.`);

  const random = seededRandom(2);
  const dims = [workload.batchSize, ...workload.exampleShape];
  const batches = Array.from({ length: PREPARED_BATCHES }, () => ({
    pixels: Float32Array.from({ length: dims.reduce((a, b) => a * b) }, random),
    labels: BigInt64Array.from({ length: workload.batchSize }, () => BigInt(Math.floor(10 * random()))),
  }));
  let count = 0;
  step = async () => {
    const { pixels, labels } = batches[count++ % PREPARED_BATCHES] as (typeof batches)[number];
    const outputs = await session.runTrainStep({
      input: new library.Tensor('float32', pixels, dims),
      labels: new library.Tensor('int64', labels),
    });
    await session.runOptimizerStep();
    await session.lazyResetGrad();
    return Number(Object.values(outputs)[0]?.data[0]);
  };
  return [await step(), await step(), await step()];
}

/** Milliseconds per step, over at least `duration` milliseconds. */
export async function time(duration: number): Promise<number> {
  const start = performance.now();
  let steps = 0;
  for (; performance.now() - start < duration; steps++) await step();
  return (performance.now() - start) / steps;
}

export async function profile(duration: number): Promise<ProfileEntry[]> {
  session.startProfiling();
  await time(duration);
  return session.endProfiling();
}
