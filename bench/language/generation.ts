// Races generating against onnxruntime-web's WebAssembly, on the same files and one thread.
// Usage: node bench/language/generation.ts MODELS, where prepare_models.py has filled MODELS.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { env, TrainingSession } from 'gradlet';
import { root } from '../../tools/process.ts';
import { median } from '../entrants.ts';
import { OPTIONS } from './step.ts';

const [folder = ''] = process.argv.slice(2);
const peer = createRequire(join(root, 'tools/peers/'))('onnxruntime-web-current');
peer.env.wasm.numThreads = 1;
peer.env.logLevel = 'error';
env.wasm.numThreads = 1;

/** "Once upon a time, there was a", in SmolLM2's tokens. */
const PROMPT = [6403, 1980, 253, 655, 28, 665, 436, 253];
const TOKENS = 48;
type Generate = () => AsyncIterable<number>;

async function openPeer(path: string): Promise<Generate> {
  const data = `${path}.data`;
  const externalData = existsSync(data) ? [{ path: 'model.onnx.data', data: readFileSync(data) }] : [];
  const session = await peer.InferenceSession.create(readFileSync(path), { externalData });
  const config = JSON.parse(readFileSync(join(folder, 'hf/config.json'), 'utf8'));
  const pastDims = [1, config.num_key_value_heads, 0, config.hidden_size / config.num_attention_heads];
  const pastNames: string[] = session.inputNames.filter((name: string) => name.startsWith('past'));
  const row = (values: number[]): unknown => new peer.Tensor('int64', values.map(BigInt), [1, values.length]);
  return async function* () {
    let past = pastNames.map((name) => [name, new peer.Tensor('float32', [], pastDims)]);
    for (let fresh = PROMPT, seen = 0; seen < PROMPT.length + TOKENS - 1; ) {
      const positions = session.inputNames.includes('position_ids') && {
        position_ids: row(fresh.map((_, at) => seen + at)),
      };
      seen += fresh.length;
      const feeds = { input_ids: row(fresh), attention_mask: row(Array(seen).fill(1)), ...positions };
      const outputs = await session.run({ ...feeds, ...Object.fromEntries(past) });
      past = pastNames.map((name) => [name, outputs[name.replace('past_key_values', 'present')]]);
      const logits: Float32Array = outputs.logits.data.subarray(-config.vocab_size);
      const id = logits.indexOf(logits.reduce((a, b) => Math.max(a, b)));
      fresh = [id];
      yield id;
    }
  };
}

/** The rate is that of the tokens after the first, which also waits for the prompt. */
async function time(generate: Generate): Promise<{ ids: number[]; rate: number }> {
  const ids: number[] = [];
  let start = 0;
  for await (const id of generate()) if (ids.push(id) === 1) start = performance.now();
  return { ids, rate: (1e3 * (ids.length - 1)) / (performance.now() - start) };
}

for (const name of ['genai-int4', 'optimum-q4', 'genai-fp32', 'optimum']) {
  const path = join(folder, name, 'model.onnx');
  const session = await TrainingSession.fromModel(path, OPTIONS);
  const theirs = await openPeer(path);
  const rounds = [];
  for (let round = 0; round < 4; round++)
    rounds.push({ ours: await time(() => session.generate(PROMPT, { maxTokens: TOKENS })), peer: await time(theirs) });
  const timed = rounds.slice(1);
  const rateOf = (side: 'ours' | 'peer'): string => median(timed.map((round) => round[side].rate)).toFixed(1);
  const parting = timed[0]?.ours.ids.findIndex((id, at) => id !== timed[0]?.peer.ids[at]) ?? 0;
  const agreement = parting < 0 ? 'the same tokens' : `the same first ${parting} tokens`;
  console.log(`${name}: ${rateOf('ours')} tokens a second, onnxruntime-web ${rateOf('peer')}, with ${agreement}`);
  await session.release();
}
