import { describe, expect, test } from 'vitest';
import { expectClose, expectError, expectSameTensors, gradientsOn, lossOf } from '../support/index.ts';
import { adapterOf, CASES, caseOf, expectedOf, feedsOf, lossesOf, openCase, openWithAdapter } from './support.ts';

describe.each(CASES)('$name', (model) => {
  const expected = expectedOf(model);

  test('starts with the logits and the losses of transformers', async () => {
    const session = await openCase(model);
    const { logits } = await session.predict(feedsOf(model, expected.batches.plain), ['logits']);
    expect(logits.dims).toEqual(expected.logits.dims);
    expectClose(logits.data, expected.logits.data, 10 * model.tolerance);
    for (const [name, batch] of Object.entries(expected.batches))
      expectClose([lossOf(await session.runEvalStep(feedsOf(model, batch)))], [expected.loss[name]], model.tolerance);
  });

  test("follows PEFT's losses from PEFT's adapters, with padding on either side and masked prompts", async () => {
    for (const [name, batches] of Object.entries({
      all: ['right', 'longLeft'],
      attention: ['left', 'ignored', 'long'],
    })) {
      const session = await openWithAdapter(model, name);
      for (const batch of batches) {
        await session.loadAdapter(adapterOf(model, name));
        const losses = await lossesOf(session, feedsOf(model, expected.batches[batch]));
        expectClose(losses, expected.adapters[name].losses[batch], 10 * model.tolerance);
      }
    }
  });
});

test('position_ids follow from the mask when they are left out', async () => {
  const model = caseOf('gpt2', 'optimum', 'fp32');
  const { batches, loss } = expectedOf(model);
  const session = await openCase(model);
  const { position_ids, ...feeds } = feedsOf(model, batches.left);
  expectClose([lossOf(await session.runTrainStep(feeds))], [loss.left], model.tolerance);
  expectClose([(await session.evaluate(feeds, { batchSize: 2 })).loss], [loss.left], model.tolerance);
  expectClose([(await session.fit(feeds, { batchSize: 3 })).epochs[0].loss], [loss.left], model.tolerance);
});

describe.each(['optimum', 'genai'])('the memory of a step on a file of %s', (exporter) => {
  const model = caseOf('llama', exporter, 'q4');
  const feeds = feedsOf(model, expectedOf(model).batches.longLeft);
  const dimsAt = (batch, length) => ({ input_ids: [batch, length], attention_mask: [batch, length] });
  const options = { lora: { rank: 4, dropout: 0.3 } };
  const leastMemory = async () =>
    (await (await openCase(model, options, { memoryLimit: 1 })).estimateMemory(dimsAt(2, 290))).working;

  test('shrinks under a limit, with the same gradients and dropout masks', async () => {
    const memoryLimit = await leastMemory();
    const [free, limited] = [await openCase(model, options), await openCase(model, options, { memoryLimit })];
    expect(memoryLimit).toBeLessThan(0.8 * (await free.estimateMemory(dimsAt(2, 290))).working);
    // A first step moves B off zero, so that A has a gradient too.
    for (const session of [free, limited]) await session.step(feeds);
    expectSameTensors(await gradientsOn(limited, feeds), await gradientsOn(free, feeds));
  });

  test('grows with the length, and not with its square', async () => {
    const session = await openCase(model);
    const [short, long] = [await session.estimateMemory(dimsAt(1, 256)), await session.estimateMemory(dimsAt(1, 512))];
    expect(long.working).toBeLessThan(2.5 * short.working);
    expect(long.total).toBe(long.weights + long.gradients + long.optimizer + long.working);
    expect([long.gradients, long.optimizer]).toEqual(
      [4, 8].map((bytes) => bytes * expectedOf(model).adapters.all.size),
    );
  });

  test('is refused with what it needs, what there is and what would fit', async () => {
    const memoryLimit = Math.round(0.3 * (await leastMemory()));
    const session = await openCase(model, options, { memoryLimit });
    const message = new RegExp(`needs \\d+ bytes.*${memoryLimit} bytes.*batch size of 1, a length of (\\d+) would fit`);
    await expectError(session.step(feeds), 6, message);
    const length = Number(await session.step(feeds).catch((error) => error.message.match(message)[1]));
    expect((await session.estimateMemory(dimsAt(1, length))).working).toBeLessThanOrEqual(memoryLimit);
    expect(lossOf(await session.step(feedsOf(model, expectedOf(model).batches.plain)))).toBeGreaterThan(0);
  });
});
