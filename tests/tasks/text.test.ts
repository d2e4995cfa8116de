// Classification and embeddings of texts, checked against transformers.js and PyTorch.
import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { create, expectSameScores, MODELS, newFolder, pipelineOf, recorded, saved, tickets } from './support.ts';

const ENCODER = `${MODELS}/encoder`;
const classifier = (options?, model = ENCODER) => create('text-classification', model, options);
const LONG = 'my parcel is late '.repeat(40);

describe.each([
  ['fp32', 'head'],
  ['fp32', 'lora'],
  ['fp32', 'full'],
  ['q8', 'head'],
  ['q8', 'lora'],
])('%s with %s', (dtype, method) => {
  const tolerance = dtype === 'q8' ? 0.01 : 1e-4;

  test('a classifier learns, ships to transformers.js and opens again', async () => {
    const trainer = await classifier({ dtype });
    const report = await trainer.fit(tickets(20), { method, ...(method !== 'head' && { epochs: 2 }) });
    expect(report.validation.confusion.flat().reduce((a, b) => a + b)).toBe(6);
    expect(trainer.labels).toEqual(['account', 'billing', 'delivery']);
    expect((await trainer.evaluate(tickets(20, 2))).accuracy).toBeGreaterThan(0.9);
    const [run, again] = [await pipelineOf(trainer), await classifier({}, await saved(trainer))];
    for (const text of ['Where is my refund?', 'red', LONG]) {
      expectSameScores(await trainer.predict(text), await run(text, { top_k: null }), tolerance);
      expectSameScores(await trainer.predict(text), await again.predict(text));
    }
  });

  test('an embedder learns, ships to transformers.js and opens again', async () => {
    const trainer = await create('feature-extraction', ENCODER, { dtype });
    const before = await trainer.evaluate(tickets(10, 2));
    await trainer.fit(tickets(20), { method, epochs: 4, learningRate: 0.01 });
    expect((await trainer.evaluate(tickets(10, 2))).loss).toBeLessThan(before.loss / 2);
    const [run, again] = [await pipelineOf(trainer), await create('feature-extraction', await saved(trainer))];
    const ours = await trainer.predict('my card is locked');
    expect(Math.hypot(...ours)).toBeCloseTo(1, 5);
    const theirs = (await run('my card is locked', { pooling: 'mean', normalize: true })).data;
    for (const other of [theirs, await again.predict('my card is locked')])
      expect(Math.max(...ours.map((value, at) => Math.abs(value - other[at])))).toBeLessThan(tolerance);
    expect((await again.fit(tickets(6), { method, epochs: 1 })).epochs).toHaveLength(1);
  });
});

test("the first losses on pairs are PyTorch's", async () => {
  const { pairs, losses } = recorded();
  const ours = [];
  const trainer = await create('feature-extraction', ENCODER);
  const options = { method: 'full', epochs: 1, batchSize: 4, shuffle: false, learningRate: 0.01 };
  await trainer.fit(pairs, { ...options, onStep: ({ loss }) => ours.push(loss) });
  expect(ours).toEqual(losses.map((loss) => expect.closeTo(loss, 3)));
});

test('an embedder carries its weights from one method to the next', async () => {
  const trainer = await create('feature-extraction', ENCODER);
  for (const method of ['head', 'lora', 'head', 'full']) {
    const before = await trainer.predict('my card');
    await trainer.fit(tickets(6), { method, epochs: 1, learningRate: 0 });
    expect([...(await trainer.predict('my card'))]).toEqual([...before].map((value) => expect.closeTo(value, 4)));
    await trainer.fit(tickets(6), { method, epochs: 1, learningRate: 0.01 });
  }
});

test('each text passes through the model once', async () => {
  const totals = [];
  const onProgress = ({ stage, loaded, total }) => stage === 'features' && loaded === total && totals.push(total);
  const trainer = await classifier({ onProgress });
  await trainer.fit(tickets(8));
  await trainer.fit(tickets(8));
  await trainer.fit([{ text: 'a gold box', label: 'delivery' }]);
  expect(totals).toEqual([expect.any(Number), 1]);
});

test.each(['head', 'lora'])('a trainer saved after %s learns a new class and keeps the old', async (method) => {
  const first = await classifier();
  await first.fit(tickets(20), { method, epochs: 4 });
  const folder = await saved(first);
  const second = await classifier({}, folder);
  await expect(second.fit(tickets(8, 1, ['colours']), { method: 'lora' })).rejects.toThrow(/would forget 'account'/);
  await second.fit(tickets(8, 1, ['colours']));
  await second.save(folder);
  const third = await classifier({}, folder);
  expect(third.labels).toEqual(['account', 'billing', 'delivery', 'colours']);
  for (const { recall } of Object.values((await third.evaluate(tickets(20, 2, third.labels))).perClass))
    expect(recall).toBeGreaterThan(0.8);
  rmSync(`${folder}/training`, { recursive: true });
  await expect((await classifier({}, folder)).fit(tickets(8))).rejects.toThrow(/would forget 'colours'/);
});

test('several labels at once', async () => {
  const both = tickets(20, 3, ['account']).map(({ text }, at) => ({
    text: `${text} ${tickets(20, 4, ['billing'])[at].text}`,
    label: ['account', 'billing'],
  }));
  const trainer = await classifier();
  await trainer.fit([...tickets(20), ...both]);
  const scores = await trainer.predict('reset password login refund money bill');
  expect(
    scores
      .filter(({ score }) => score > 0.5)
      .map(({ label }) => label)
      .sort(),
  ).toEqual(['account', 'billing']);
  expectSameScores(
    scores,
    await (await pipelineOf(trainer))('reset password login refund money bill', { top_k: null }),
  );
});

test('a rare class is found', async () => {
  const trainer = await classifier();
  await trainer.fit([...tickets(300, 1, ['account']), ...tickets(6, 1, ['billing'])]);
  expect((await trainer.evaluate(tickets(30, 2, trainer.labels))).perClass.billing.recall).toBeGreaterThan(0.8);
});

test.each(['head', 'lora'])('a %s fit that is stopped resumes to the same model', async (method) => {
  const [whole, stopped, resumed] = [await classifier(), await classifier(), await classifier()];
  const options = { method, epochs: 3, checkpoint: `${newFolder()}/run`, resume: true };
  await whole.fit(tickets(12), { method, epochs: 3 });
  const stopper = new AbortController();
  const onEpoch = () => stopper.abort(new Error('enough'));
  await expect(stopped.fit(tickets(12), { ...options, signal: stopper.signal, onEpoch })).rejects.toThrow('enough');
  const epochs = [];
  await resumed.fit(tickets(12), { ...options, onEpoch: ({ epoch }) => epochs.push(epoch) });
  expect(epochs).toEqual([2, 3]);
  expectSameScores(await resumed.predict('red box'), await whole.predict('red box'), 1e-6);
});

test('texts in a spreadsheet give the result of the array', async () => {
  const examples = tickets(5).map(({ text, label }) => ({ text: `${text},\nplease`, label }));
  const rows = examples.map(({ text, label }) => `"${text.replace('\n', '\r\n')}"; ${label} `);
  const file = new Blob([`\ufeffTickets, May\r\n\r\nTEXT;Kind\r\n${rows.join('\r\n;\r\n')}\r\n`]);
  const [clean, messy] = [await classifier(), await classifier()];
  expect(await messy.fit(file)).toEqual(await clean.fit(examples));
});

test('mistakes are named, and cost nothing', async () => {
  const trainer = await classifier();
  await expect(trainer.predict('hello')).rejects.toThrow(/Call fit first/);
  await trainer.fit(tickets(5));
  const before = await trainer.predict(['red', 'my box']);
  await expect(trainer.fit([{ text: 'a', label: 'b' }, { text: 'c' }])).rejects.toThrow(
    "In example 2, the label 'label' is empty.",
  );
  await expect(trainer.fit([{ a: 'x', b: 'y', c: 'z' }])).rejects.toThrow(/which column is the text.*'a', 'b', 'c'/);
  await expect(trainer.fit(tickets(5), { epoch: 2 })).rejects.toThrow("Did you mean 'epochs'?");
  await expect(
    trainer.fit(tickets(5, 1, ['colours']), { method: 'lora', lora: { targets: ['none'] } }),
  ).rejects.toThrow(/none/);
  await expect(trainer.evaluate([{ text: 'a', label: 'other' }])).rejects.toThrow(/example 1, the label 'other'/);
  await expect(trainer.predict(7)).rejects.toThrow('Input 1 must be a string');
  await expect(trainer.save(newFolder({ 'README.md': 'Mine' }))).rejects.toThrow(/already has a file 'README.md'/);
  expect(await trainer.predict(['red', 'my box'])).toEqual(before);
  await trainer.release();
  await expect(trainer.predict('red')).rejects.toThrow(/released/);
});
