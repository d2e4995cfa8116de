// Loads onnxruntime-web 1.19.2's training build under Node, for which it has no entry point.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Trainer } from './fixtures/replay.ts';
import { root } from './process.ts';

const peerFolder = join(root, 'tools/peers/node_modules/onnxruntime-web/dist');

interface Peer {
  env: { wasm: Record<string, unknown>; logLevel: string };
  TrainingSession: { create(artifacts: object): Promise<Trainer> };
}

export async function loadPeer(): Promise<Peer> {
  const peer: Peer = await import(pathToFileURL(join(peerFolder, 'ort.training.wasm.min.mjs')).href);
  peer.env.wasm.numThreads = 1;
  peer.env.logLevel = 'error';
  return peer;
}
