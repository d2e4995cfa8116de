// Text generation, checked against PyTorch and transformers.js.
import { expect, test } from 'vitest';
import { create, MODELS, pipelineOf, recorded, saved } from './support.ts';

const generator = (model = `${MODELS}/decoder`, options?) => create('text-generation', model, options);
const chat = (...turns) => turns.map((content, at) => ({ role: at % 2 ? 'assistant' : 'user', content }));

test('only answers count in the loss', async () => {
  const trainer = await generator();
  const { loss, perplexity } = await trainer.evaluate([{ messages: chat('hi', 'yo', 'bye', 'ciao') }]);
  expect([loss, Math.log(perplexity)]).toEqual(Array(2).fill(expect.closeTo(recorded().chatLoss, 4)));
  expect((await trainer.evaluate([{ prompt: '2+2=', completion: '4' }])).loss).toBeCloseTo(
    recorded().completionLoss,
    4,
  );
});

test.each(['lora', 'full'])('%s learns answers, which transformers.js gives too', async (method) => {
  const answers = { hi: 'héllo 🙂', goodbye: 'ciao' };
  const lines = Object.entries(answers).map((turns) => JSON.stringify({ messages: chat(...turns) }));
  const trainer = await generator();
  await trainer.fit(new Blob([lines.join('\n')]), { method, epochs: 80, learningRate: 0.02 });
  expect(await trainer.predict(['hi', chat('goodbye')])).toEqual(Object.values(answers));
  expect(await Array.fromAsync(trainer.stream('hi'))).toEqual([...answers.hi]);
  expect(await trainer.predict(chat('goodbye'), { maxTokens: 2 })).toBe('ci');
  const [{ generated_text }] = await (await pipelineOf(trainer))(chat('hi'));
  expect(generated_text.at(-1).content).toBe(answers.hi);
  expect(await (await generator(await saved(trainer))).predict('hi')).toBe(answers.hi);
});

test('sampling repeats with its seed, and narrows to the likeliest token', async () => {
  const trainer = await generator();
  const sample = (options) => trainer.predict('abc', { maxTokens: 8, ...options });
  expect(await sample({ temperature: 1, seed: 1 })).toBe(await sample({ temperature: 1, seed: 1 }));
  expect(await sample({ temperature: 1, seed: 1 })).not.toBe(await sample({ temperature: 1, seed: 2 }));
  for (const narrow of [{ topK: 1 }, { topP: 1e-6 }])
    expect(await sample({ temperature: 1, ...narrow })).toBe(await sample());
});

test('long texts are cut into pieces, and a long prompt leaves room for its answer', async () => {
  const trainer = await generator(undefined, { maxLength: 16 });
  const steps = [];
  await trainer.fit([{ text: 'x'.repeat(47) }], { epochs: 1, batchSize: 1, onStep: ({ step }) => steps.push(step) });
  expect(steps).toEqual([1, 2, 3]);
  expect((await trainer.evaluate([{ prompt: 'x'.repeat(300), completion: 'y' }])).loss).toBeGreaterThan(1);
  await expect(trainer.predict('x'.repeat(300))).rejects.toThrow(/300 tokens/);
  await expect(trainer.fit([{ messages: chat('hi') }])).rejects.toThrow(
    /example 1, no message of the role 'assistant'/,
  );
});

test('the keys of messages may have any case, and a bad message is named', async () => {
  const trainer = await generator();
  const loss = async (messages) => (await trainer.evaluate([{ messages }])).loss;
  const capitals = chat('hi', 'yo').map(({ role, content }) => ({ Role: role, Content: content }));
  expect(await loss(capitals)).toBe(await loss(chat('hi', 'yo')));
  await expect(loss(chat('hi', 42))).rejects.toThrow("In message 2 of example 1, 'content' is 42, not a text");
  await expect(loss([{ from: 'human' }])).rejects.toThrow("In message 1 of example 1, there is no 'role'");
  await expect(loss([])).rejects.toThrow('the list of messages is empty');
});
