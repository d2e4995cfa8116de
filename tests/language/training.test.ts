import { describe, expect, test } from 'vitest';
import { expectClose, lossOf } from '../support/index.ts';
import { CASES, expectedOf, feedsOf, openCase } from './support.ts';

describe.each(CASES)('$name', (model) => {
  const expected = expectedOf(model);

  test('starts with the logits and the loss of transformers', async () => {
    const session = await openCase(model);
    const feeds = feedsOf(model, expected.batches.plain);
    const { logits } = await session.predict(feeds, ['logits']);
    expect(logits.dims).toEqual(expected.logits.dims);
    expectClose(logits.data, expected.logits.data, 10 * model.tolerance);
    expectClose([lossOf(await session.step(feeds))], [expected.loss.plain], model.tolerance);
  });
});
