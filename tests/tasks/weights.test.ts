// A fit goes on from the session's weights, whoever changed them, and keeps its adapter where it can.
import { expect, test } from 'vitest';
import { create, expectSameScores, MODELS, saved, tickets, watchWarnings } from './support.ts';

const SUMS = [{ prompt: '2+2=', completion: '4' }];
/** It needs another session, and changes no weight. */
const IDLE = { epochs: 1, learningRate: 0, optimizer: { weightDecay: 0.1 } };

const generator = (model = `${MODELS}/decoder`) => create('text-generation', model);
const lossOf = async (trainer) => (await trainer.evaluate(SUMS)).loss;

async function tuned(options = {}) {
  const trainer = await generator();
  await trainer.fit(SUMS, { epochs: 10, learningRate: 0.01, ...options });
  return trainer;
}

async function withAdapterOf({ session }) {
  const trainer = await generator();
  await trainer.session.loadAdapter(await session.exportAdapter());
  return trainer;
}

async function negateFrozenMatrix({ session }) {
  const { name } = (await session.listParameters()).findLast(
    ({ name, dims }) => dims.length === 2 && !/lora|^head\./.test(name),
  );
  const parameters = await session.getParameters([name]);
  parameters[name].data.set(parameters[name].data.map((value) => -value));
  await session.setParameters(parameters);
}

test.each([{}, { method: 'full' }, { lora: { rank: 2 } }])(
  'a loaded adapter survives a fit with %o',
  async (options) => {
    const source = await tuned({ lora: { rank: 8, alpha: 40 } });
    const trainer = await withAdapterOf(source);
    for (const weightDecay of [0.1, 0.2]) await trainer.fit(SUMS, { ...IDLE, optimizer: { weightDecay }, ...options });
    expect(await lossOf(trainer)).toBeCloseTo(await lossOf(source), 4);
  },
);

test.each([{}, { method: 'full' }])('a frozen weight that was set survives a fit with %o', async (options) => {
  for (const trainer of [await generator(), await tuned()]) {
    const before = await lossOf(trainer);
    await negateFrozenMatrix(trainer);
    const after = await lossOf(trainer);
    expect(after).not.toBeCloseTo(before, 3);
    await trainer.fit(SUMS, { ...IDLE, ...options });
    expect(await lossOf(trainer)).toBeCloseTo(after, 4);
  }
});

test('the adapter holds the training of fits with different optimizers', async () => {
  const [warnings, trainer] = [watchWarnings(), await tuned()];
  await trainer.fit(SUMS, { epochs: 1, optimizer: { type: 'sgd' }, lora: { rank: 8, dropout: 0.1 } });
  expect(await lossOf(await withAdapterOf(trainer))).toBeCloseTo(await lossOf(trainer), 5);
  expect(warnings()).toEqual([]);
});

test('an adapter on merged weights warns when it is exported', async () => {
  const [warnings, again] = [watchWarnings(), await generator(await saved(await tuned()))];
  await again.fit(SUMS, IDLE);
  expect(warnings()).toEqual([]);
  await again.session.exportAdapter();
  expect(warnings()).toEqual([expect.stringContaining('lacks the earlier training')]);
});

test('a classifier computes its features again after a change beneath its head', async () => {
  const classifier = () => create('text-classification', `${MODELS}/encoder`);
  const [early, late, plain] = [await classifier(), await classifier(), await classifier()];
  await late.fit(tickets(8));
  for (const trainer of [early, late]) await negateFrozenMatrix(trainer);
  for (const trainer of [early, late, plain]) await trainer.fit(tickets(8));
  expectSameScores(await early.predict('my parcel'), await late.predict('my parcel'));
  expect(await early.predict('my parcel')).not.toEqual(await plain.predict('my parcel'));
});

test("a classifier's adapters go on through a fit with other class weights", async () => {
  const trainer = await create('text-classification', `${MODELS}/encoder`);
  const adapters = async ({ session }) =>
    session.getParameters((await session.listParameters()).flatMap(({ name }) => (/lora/.test(name) ? name : [])));
  await trainer.fit(tickets(8), { method: 'lora', epochs: 1 });
  const before = await adapters(trainer);
  await trainer.fit(tickets(4, 2, ['billing']), { method: 'lora', ...IDLE });
  expect(await adapters(trainer)).toEqual(before);
});
