// Builds one engine, saying how long that will take, and trains on MNIST.
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { buildRuntime } from './build.ts';
import { root, run } from './process.ts';

// docs/hosts.md says where these come from.
const CORE_SECONDS = { compiling: 120, linking: 125 };

function announceFirstBuild(): void {
  const minutes = (coreSeconds: number): number => Math.ceil(coreSeconds / availableParallelism() / 60);
  const [compiling, linking] = [minutes(CORE_SECONDS.compiling), minutes(CORE_SECONDS.linking)];
  console.log(
    `The first build takes up to ${compiling + linking} min on ${availableParallelism()} idle core(s): ${compiling} to ` +
      `compile the engine, then ${linking} for Emscripten's libraries and the link. Later runs start at once.`,
  );
}

export async function runDemo(args: string[]): Promise<void> {
  if (!existsSync(join(root, 'build/wasm/engines'))) announceFirstBuild();
  const threads = Math.min(availableParallelism(), 4);
  await buildRuntime([threads > 1 ? 'relaxed-threads' : 'relaxed']);
  run('node', ['examples/mnist/train.ts', `--threads=${threads}`, ...args]);
}
