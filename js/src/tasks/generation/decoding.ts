// Generates token ids with a session's `predict`, and with the decoder's past where the model has one.
import { nextTask } from '../../base/host.js';
import { type Feeds, Tensor, type TrainingSession, type ValueDescription } from '../../index.js';
import { argmax } from '../classes/classes.js';
import type { TextModel, Tokens } from '../text/tokenizer.js';
import { type Random, seededRandom } from '../training/sampling.js';
import type { PredictOptions } from '../types.js';

export interface Decoder {
  session: TrainingSession;
  text: TextModel;
  inputs: readonly ValueDescription[];
}

function sample(logits: Float32Array, { temperature = 0, topK, topP = 1 }: PredictOptions, random: Random): number {
  const best = argmax(logits);
  if (temperature === 0) return best;
  const odds = logits.map((logit) => Math.exp((logit - (logits[best] as number)) / temperature));
  const ranked = [...odds.keys()].sort((a, b) => (odds[b] as number) - (odds[a] as number)).slice(0, topK);
  let total = 0;
  const sums = ranked.map((id) => {
    total += odds[id] as number;
    return total;
  });
  const drawn = random() * (sums.find((sum) => sum >= topP * total) as number);
  return ranked[sums.findIndex((sum) => sum > drawn)] as number;
}

export async function* generate(
  { session, text, inputs }: Decoder,
  prompt: Tokens,
  options: PredictOptions & { maxTokens: number; stop: Tokens },
): AsyncGenerator<number> {
  const random = seededRandom(options.seed ?? Math.random() * 2 ** 32);
  const pastNames = inputs.map(({ name }) => name).filter((name) => name.startsWith('past'));
  const hasBranch = inputs.some(({ name }) => name === 'use_cache_branch');
  const ids = [...prompt];
  let past: Feeds = {};
  for (let seen = 0; ids.length < prompt.length + options.maxTokens; ) {
    await nextTask();
    options.signal?.throwIfAborted();
    const fresh = ids.slice(seen);
    // Without a past everything runs again, and padding lets many lengths share a plan.
    const length = pastNames.length > 0 ? fresh.length : text.lengthFor([fresh], 4);
    const branch: Feeds = hasBranch ? { use_cache_branch: new Tensor('bool', [seen > 0], [1]) } : {};
    const outputs = await session.predict({ ...text.feeds([fresh], length, seen), ...past, ...branch });
    const { data, dims } = outputs.logits as Tensor;
    const width = dims.at(-1) as number;
    const id = sample(
      (data as Float32Array).subarray((fresh.length - 1) * width, fresh.length * width),
      options,
      random,
    );
    if (options.stop.includes(id)) return;
    past = Object.fromEntries(
      pastNames.map((name) => [name, outputs[name.replace(/^past(_key_values)?/, 'present')] as Tensor]),
    );
    if (pastNames.length > 0) seen = ids.length;
    ids.push(id);
    yield id;
  }
}
