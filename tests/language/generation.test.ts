import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { expectError, ints, openFixture } from '../support/index.ts';
import { CASES, caseOf, collect, expectedOf, feedsOf, openCase, openWithAdapter } from './support.ts';

/** Gives a function that counts the lines logged since. */
function captureLog() {
  const spies = ['log', 'info', 'warn', 'error'].map((level) => vi.spyOn(console, level).mockImplementation(() => {}));
  onTestFinished(() => vi.restoreAllMocks());
  return () => spies.flatMap((spy) => spy.mock.calls).length;
}

test.each(CASES)('$name continues as transformers does with the adapter', async (model) => {
  const session = await openWithAdapter(model, 'all');
  const certain = expectedOf(model).adapters.all.greedy.filter(({ margin }) => margin > model.tolerance / 2);
  expect(certain).not.toEqual([]);
  for (const { prompt, tokens } of certain)
    expect(await collect(session.generate(prompt, { maxTokens: tokens.length }))).toEqual(tokens);
});

describe.each(['optimum', 'genai'])('generating from a file of %s', (exporter) => {
  const model = caseOf('llama', exporter, 'q4');
  const { greedy, batches } = expectedOf(model);
  const { prompt, tokens } = greedy[1];

  /** The logits after `ids`, from a run of the whole text with no cache. */
  async function logitsAfter(session, ids) {
    const row = (values) => ints(values, [1, values.length]);
    const { logits } = await session.predict({ input_ids: row(ids), attention_mask: row(ids.map(() => 1)) }, [
      'logits',
    ]);
    return Array.from(logits.data.slice(-logits.dims[2]));
  }
  const likeliest = (logits) => logits.indexOf(Math.max(...logits));

  test('ends before a stop token', async () => {
    const found = await collect((await openCase(model)).generate(prompt, { stop: [tokens[4]] }));
    expect(found).toEqual(tokens.slice(0, tokens.indexOf(tokens[4])));
  });

  test('keeps its cache right through a long prompt and a long answer', async () => {
    const session = await openCase(model);
    const ids = batches.long.input_ids[0].slice(0, 230);
    const answer = await collect(session.generate(ids, { maxTokens: 60 }));
    for (const count of [0, 25, 26, 27, 59])
      expect(answer[count]).toBe(likeliest(await logitsAfter(session, [...ids, ...answer.slice(0, count)])));
  });

  test('uses the weights as they are after training', async () => {
    const session = await openCase(model, { optimizer: { type: 'adamw', learningRate: 0.03 } });
    const [first, ...rest] = batches.plain.input_ids[0];
    expect(await collect(session.generate([first], { maxTokens: rest.length }))).not.toEqual(rest);
    await session.fit(feedsOf(model, batches.plain), { epochs: 60 });
    expect(await collect(session.generate([first], { maxTokens: rest.length }))).toEqual(rest);
  });

  test('samples by the probabilities, among the tokens that topK and topP leave', async () => {
    const session = await openCase(model);
    const logits = await logitsAfter(session, prompt);
    const ranked = [...logits.keys()].sort((a, b) => logits[b] - logits[a]);
    const temperature = logits[ranked[0]] - logits[ranked[1]];
    const draw = async (options, count) => {
      const draws = [];
      for (let seed = 0; seed < count; seed++)
        draws.push(...(await collect(session.generate(prompt, { maxTokens: 1, temperature, seed, ...options }))));
      return draws;
    };
    const draws = await draw({ topK: 2 }, 1000);
    expect(new Set(draws)).toEqual(new Set(ranked.slice(0, 2)));
    // At this temperature the odds are e to 1.
    expect(draws.filter((id) => id === ranked[0]).length / 1000).toBeCloseTo(Math.E / (1 + Math.E), 1);
    expect(await draw({ topK: 2 }, 20)).toEqual(draws.slice(0, 20));
    expect(new Set(await draw({ topK: 2, topP: 0.7 }, 20))).toEqual(new Set([ranked[0]]));
  });

  test('two texts can be generated in turns', async () => {
    const session = await openCase(model);
    const found = await Promise.all(greedy.map((each) => collect(session.generate(each.prompt, { maxTokens: 12 }))));
    expect(found).toEqual(greedy.map((each) => each.tokens));
  });

  test('ends with its signal, a break or a release', async () => {
    const session = await openCase(model);
    const controller = new AbortController();
    const aborted = session.generate(prompt, { signal: controller.signal });
    expect((await aborted.next()).value).toBe(tokens[0]);
    controller.abort(new Error('enough'));
    await expect(aborted.next()).rejects.toThrow('enough');
    for await (const id of session.generate(prompt)) if (id === tokens[1]) break;
    const released = session.generate(prompt);
    expect((await released.next()).value).toBe(tokens[0]);
    await session.release();
    await expect(released.next()).rejects.toThrow(/released/);
  });

  test.each([
    [[], {}, /at least one token/],
    [[260], {}, /from 0 to 259, but the prompt has 260/],
    [[1.5], {}, /whole numbers/],
    ['text', {}, /token ids/],
    [[1], { temperature: -1 }, /temperature/],
    [[1], { topP: 2 }, /topP/],
    [[1], { maxToken: 2 }, /maxToken/],
  ])('refuses %j with %j', async (ids, options, message) => {
    await expect(collect((await openCase(model)).generate(ids, options))).rejects.toThrow(message);
  });
});

test.each([caseOf('gpt2', 'optimum', 'fp32'), caseOf('llama', 'genai', 'fp32')])(
  '$name says when the text outgrows its positions',
  async (model) => {
    const session = await openCase(model);
    expect(await collect(session.generate(Array(500).fill(3), { maxTokens: 12 }))).toHaveLength(12);
    await expect(collect(session.generate(Array(500).fill(3), { maxTokens: 30 }))).rejects.toThrow(
      /at most 512 tokens/,
    );
  },
);

test('a session from artifacts cannot generate', async () => {
  await expectError(collect((await openFixture('mlp')).generate([1])), 2, /plain model/);
});

test.each(CASES.filter(({ name }) => /fp32/.test(name) && !/gemma. optimum/.test(name)))(
  '$name runs one plan for all tokens after the first',
  async (model) => {
    const session = await openCase(model, {}, { logSeverityLevel: 1 });
    const logged = captureLog();
    await collect(session.generate([5, 6, 7], { maxTokens: 3 }));
    const compilations = logged();
    expect(compilations).toBeGreaterThan(0);
    await collect(session.generate([5, 6, 7], { maxTokens: 40 }));
    expect(logged()).toBe(compilations);
  },
);
