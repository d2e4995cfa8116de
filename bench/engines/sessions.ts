// gradlet and onnxruntime-web, which have the same interface.
import type { TrainingSession } from 'gradlet';
import { type Batch, DATA_FOLDER, fetchData, type Hardware, type Step, sizeOf, type Workload } from '../workloads.ts';
import { WRITTEN, writeNetwork } from '../written.ts';

export type Library = typeof import('gradlet');
export type Form = 'peer' | 'artifacts' | 'plain' | 'written';

export interface Opened {
  library: Library;
  session: TrainingSession;
  step: Step;
}

/** A batch may hold more or fewer examples than the workload's. */
function feedsOf({ Tensor }: Library, workload: Workload, { input, labels }: Batch) {
  const example = workload.inputShape.slice(1);
  return {
    input: new Tensor(input as Float32Array, [input.length / sizeOf(example), ...example]),
    labels: new Tensor(labels),
  };
}

export async function openSession(form: Form, workload: Workload, hardware: Hardware, settings = {}): Promise<Opened> {
  const path = form === 'peer' ? '/tools/peers/node_modules/onnxruntime-web/dist/ort.training.wasm.min.mjs' : 'gradlet';
  const library: Library = await import(path);
  const threads = hardware === 'webgpu' ? 1 : hardware;
  const options = hardware === 'webgpu' ? { ...settings, executionProviders: [hardware] } : settings;
  library.env.wasm.numThreads = threads;
  const folder = `${DATA_FOLDER}/${workload.network}`;
  const artifacts = {
    checkpointState: `${folder}/checkpoint`,
    trainModel: `${folder}/training_model.onnx`,
    optimizerModel: `${folder}/optimizer_model.onnx`,
  };
  const make = form === 'written' && WRITTEN[workload.network];
  const isPlain = form === 'plain' || make;
  const session = await (isPlain
    ? library.TrainingSession.fromModel(
        make ? writeNetwork(make, workload.inputType, workload.inputShape) : `${folder}/model.onnx`,
        { loss: 'crossEntropy', optimizer: { type: 'adam', epsilon: 1e-6 } },
        options,
      )
    : library.TrainingSession.create(artifacts, options));
  if (make) await session.loadParametersBuffer(new Float32Array(await fetchData(`${workload.network}/weights.bin`)));
  if (library.env.wasm.numThreads !== threads) throw new Error(`It did not get ${threads} threads.`);

  const step: Step = async (batch) => {
    const feeds = feedsOf(library, workload, batch);
    if (isPlain) return Number((await session.step(feeds)).loss?.data[0]);
    const outputs = await session.runTrainStep(feeds);
    await session.runOptimizerStep();
    await session.lazyResetGrad();
    return Number(Object.values(outputs)[0]?.data[0]);
  };
  return { library, session, step };
}
