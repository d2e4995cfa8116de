// Runs each program of docs/writing-models.md.
import { expect, test } from 'vitest';
import { guideBlocks } from '../support/guides.ts';
import { runInNewProcess, seededRandom } from '../support/index.ts';

const [table, gpt, cartPole, distillation, pairs] = guideBlocks('writing-models');

/** What the program logs. Its random numbers are the same in every run. */
const logOf = (program) =>
  runInNewProcess(`
    import { env } from 'gradlet';
    Object.assign(env.wasm, { numThreads: 1, proxy: Boolean(process.env.GRADLET_TEST_PROXY) });
    Math.random = (${seededRandom})(1);
    console.log = (...items) => process.stdout.write(JSON.stringify(items));
    ${program}`);

test('a network for a table', () => expect(logOf(table)[1]).toBeGreaterThan(0.95));

test('a character-level GPT', () => expect(logOf(gpt)).toEqual(['the quick brown fox jumps over the lazy dog.']));

test('CartPole by REINFORCE', () => expect(logOf(cartPole)).toEqual(['solved in round', expect.any(Number)]));

test('distillation', () => {
  const [, before, , after] = logOf(distillation);
  expect(after).toBeLessThan(before / 10);
});

test('embeddings tuned on pairs', () => expect(logOf(pairs)).toEqual(['pairs matched', 1]));
