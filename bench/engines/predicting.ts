// Inference: gradlet's `predict`, and the newest onnxruntime-web on a file that is exported for inference.
import type { Tensor } from 'gradlet';
import { pathOf, type Step, type Workload } from '../workloads.ts';
import { feedsOf, type Library, openSession } from './sessions.ts';

export type Predictor = 'predict' | 'current';
type Run = (feeds: Record<string, Tensor>) => Promise<Readonly<Record<string, Tensor>>>;

async function open(predictor: Predictor, workload: Workload, threads: number): Promise<[Library, Run]> {
  if (predictor === 'predict') {
    const { library, session } = await openSession('plain', workload, threads);
    return [library, (feeds) => session.predict(feeds)];
  }
  const path = '/tools/peers/node_modules/onnxruntime-web-current/dist/ort.wasm.min.mjs';
  const library: Library = await import(path);
  library.env.wasm.numThreads = threads;
  const session = await library.InferenceSession.create(pathOf(workload, `${workload.network}/inference.onnx`));
  return [library, (feeds) => session.run(feeds)];
}

/** In place of a loss, its step returns the mean size of the first example's scores. */
export async function openPredictor(predictor: Predictor, workload: Workload, threads: number): Promise<Step> {
  const [library, run] = await open(predictor, workload, threads);
  return async (batch) => {
    const { output } = await run({ input: feedsOf(library, workload, batch).input });
    const scores = ((output as Tensor).data as Float32Array).subarray(0, workload.classCount);
    return scores.reduce((sum, score) => sum + Math.abs(score), 0) / scores.length;
  };
}
