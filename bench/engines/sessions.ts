// gradlet and onnxruntime-web, which have the same interface.
import type { TrainingSession } from 'gradlet';
import {
  type Batch,
  fetchData,
  type Hardware,
  pathOf,
  type Step,
  sizeOf,
  trainingOptionsOf,
  type Workload,
} from '../workloads.ts';
import { WRITTEN, writeNetwork } from '../written.ts';

export type Library = typeof import('gradlet');
export type Form = 'peer' | 'artifacts' | 'plain' | 'mixed' | 'int8' | 'written';

export interface Opened {
  library: Library;
  session: TrainingSession;
  step: Step;
}

/** With room for every value, gradlet computes none twice, as the peers do not. */
const GPU_MEMORY = 3.5e9;

/** A batch may hold more or fewer examples than the workload's. */
export function feedsOf({ Tensor }: Library, workload: Workload, { input, labels }: Batch) {
  const example = workload.inputShape.slice(1);
  return {
    input: new Tensor(input as Float32Array, [input.length / sizeOf(example), ...example]),
    labels: new Tensor(labels),
  };
}

/** The GPU's graphs keep their weights apart. Under Node, only `fetch` knows the page's paths. */
async function modelOf(workload: Workload, file = 'model') {
  const { network, folder } = workload;
  if (folder === undefined) return { model: pathOf(workload, `${network}/${file}.onnx`), externalData: [] };
  const externalData = [{ path: 'weights.bin', data: await fetchData(workload, `${network}/weights.bin`) }];
  return { model: await fetchData(workload, `${network}/model.onnx`), externalData };
}

async function openProducts(library: Library, workload: Workload, options: object): Promise<Opened> {
  const { model, externalData } = await modelOf(workload);
  const session = await library.InferenceSession.create(model, { ...options, externalData });
  const step: Step = async (batch) =>
    Number((await session.run({ input: feedsOf(library, workload, batch).input })).output?.data[0]);
  // Only its profile is asked for, which both kinds of session have.
  return { library, session: session as unknown as TrainingSession, step };
}

export async function openSession(form: Form, workload: Workload, hardware: Hardware, settings = {}): Promise<Opened> {
  const path = form === 'peer' ? '/tools/peers/node_modules/onnxruntime-web/dist/ort.training.wasm.min.mjs' : 'gradlet';
  const library: Library = await import(path);
  const threads = hardware === 'webgpu' ? 1 : hardware;
  const precision = form === 'mixed' ? form : 'float32';
  const options =
    hardware === 'webgpu'
      ? { ...settings, executionProviders: [hardware], precision, memoryLimit: GPU_MEMORY }
      : settings;
  library.env.wasm.numThreads = threads;
  if (workload.network === 'product') return openProducts(library, workload, options);
  const folder = pathOf(workload, workload.network);
  const artifacts = {
    checkpointState: `${folder}/checkpoint`,
    trainModel: `${folder}/training_model.onnx`,
    optimizerModel: `${folder}/optimizer_model.onnx`,
  };
  const make = form === 'written' && WRITTEN[workload.network];
  const isPlain = form !== 'peer' && form !== 'artifacts';
  const { model, externalData } = await modelOf(workload, form === 'int8' ? form : 'model');
  const session = await (isPlain
    ? library.TrainingSession.fromModel(
        make ? writeNetwork(make, workload.inputType, workload.inputShape) : model,
        // Quantizing renames the head's weights.
        { ...trainingOptionsOf(workload), externalData, ...(form === 'int8' && { trainable: [/^head\./] }) },
        options,
      )
    : library.TrainingSession.create(artifacts, options));
  if (make)
    await session.loadParametersBuffer(new Float32Array(await fetchData(workload, `${workload.network}/weights.bin`)));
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
