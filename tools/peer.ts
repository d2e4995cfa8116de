// Loads onnxruntime-web under Node.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Trainer } from './fixtures/replay.ts';
import { root } from './process.ts';

const peerFolder = join(root, 'tools/peers/node_modules/onnxruntime-web/dist');

interface Peer {
  env: { wasm: Record<string, unknown>; logLevel: string };
  TrainingSession: { create(artifacts: object): Promise<Trainer> };
}

/** The training build of 1.19.2, which has no entry point for Node. */
export async function loadPeer(): Promise<Peer> {
  const peer: Peer = await import(pathToFileURL(join(peerFolder, 'ort.training.wasm.min.mjs')).href);
  peer.env.wasm.numThreads = 1;
  peer.env.logLevel = 'error';
  return peer;
}

/** The current stock onnxruntime-web, which has no training. */
export function loadStockRuntime(): Pick<typeof import('onnxruntime-common'), 'InferenceSession' | 'Tensor'> {
  const stock = createRequire(join(root, 'tools/peers/'))('onnxruntime-web-current');
  stock.env.wasm.numThreads = 1;
  stock.env.logLevel = 'error';
  return stock;
}

interface Transformers {
  env: { allowRemoteModels: boolean };
  // biome-ignore lint/suspicious/noExplicitAny: each task's pipeline has its own arguments and results.
  pipeline(task: string, folder: string): Promise<(input: unknown, options?: object) => Promise<any>>;
}

/** transformers.js, for models in folders. */
export function loadTransformers(): Transformers {
  const transformers: Transformers = createRequire(join(root, 'tools/peers/'))('@huggingface/transformers');
  transformers.env.allowRemoteModels = false;
  return transformers;
}
