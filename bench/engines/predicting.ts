// Inference: gradlet's `predict`, and the newest onnxruntime-web on a file that is exported for inference.
import { pathOf, type Step, type Workload } from '../workloads.ts';
import { feedsOf, type Library, openSession } from './sessions.ts';

export type Predictor = 'predict' | 'current';

const CURRENT = '/tools/peers/node_modules/onnxruntime-web-current/dist/ort.wasm.min.mjs';

/** In place of a loss, its step returns the mean size of the first example's scores. */
export async function openPredictor(predictor: Predictor, workload: Workload, threads: number): Promise<Step> {
  const ours = predictor === 'predict' ? await openSession('plain', workload, threads) : undefined;
  const path = CURRENT;
  const library: Library = ours?.library ?? (await import(path));
  if (!ours) library.env.wasm.numThreads = threads;
  const theirs = ours
    ? undefined
    : await library.InferenceSession.create(pathOf(workload, `${workload.network}/inference.onnx`));
  return async (batch) => {
    const feeds = { input: feedsOf(library, workload, batch).input };
    const outputs = await (theirs?.run(feeds) ?? ours?.session.predict(feeds));
    const scores = (outputs?.output?.data as Float32Array).subarray(0, workload.classCount);
    return scores.reduce((sum, score) => sum + Math.abs(score), 0) / scores.length;
  };
}
