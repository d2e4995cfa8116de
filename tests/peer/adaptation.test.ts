// New heads and adapters. Their exports run in the current stock ONNX Runtime.
import { InferenceSession, inspectModel, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import {
  captureWarnings,
  expectClose,
  expectError,
  expectSameTensors,
  floats,
  gradientsOn,
  ints,
  lossOf,
  trainedNames,
} from '../support/index.ts';
import { imageModel, images, textModel, tokens, tokensWithLabels } from '../support/models.ts';

const stock = loadStockRuntime();
const fast = { learningRate: 0.05 };

async function runInStock(file, feeds) {
  const session = await stock.InferenceSession.create(file);
  return session.run(Object.fromEntries(session.inputNames.map((name) => [name, feeds[name]])));
}

async function expectToLearnAndExport(session, feeds) {
  const first = lossOf(await session.step(feeds));
  for (let step = 0; step < 30; step++) await session.step(feeds);
  expect(lossOf(await session.runEvalStep(feeds))).toBeLessThan(0.8 * first);
  const file = await session.exportModel();
  expectSameTensors(await runInStock(file, feeds), await session.predict(feeds), 1e-4);
  return file;
}

describe('a head', () => {
  test.each([7, 13, 18])('replaces the last layer of a frozen backbone, at opset %i', async (opset) => {
    const warnings = captureWarnings();
    const session = await TrainingSession.fromModel(imageModel(opset), {
      loss: 'crossEntropy',
      head: { outputs: 4 },
      optimizer: fast,
      seed: 1,
    });
    const { filters } = await session.getParameters(['filters']);
    expect(await trainedNames(session)).toEqual(['head.weight', 'head.bias']);
    const file = await expectToLearnAndExport(session, { ...images, labels: ints([3, 0]) });
    expect((await session.getParameters()).filters.data).toEqual(filters.data);
    expect(await inspectModel(file)).toMatchObject({ opset, outputs: [{ name: 'logits', dims: ['batch', 4] }] });
    expect(warnings()).toBe('');
  });

  test.each(['maps', 'pooled', 'logits'])('reads the value %s', async (from) => {
    const session = await TrainingSession.fromModel(imageModel(), {
      loss: 'crossEntropy',
      head: { from, outputs: 2 },
      optimizer: fast,
      seed: 1,
    });
    await expectToLearnAndExport(session, { ...images, labels: ints([1, 0]) });
  });

  test.each([
    [
      'mean',
      11,
      [
        [0, 1, 2],
        [3, 4],
      ],
    ],
    [
      'mean',
      18,
      [
        [0, 1, 2],
        [3, 4],
      ],
    ],
    ['first', 17, [[0], [3]]],
    [undefined, 17, [[0], [1], [2], [3], [4], [5]]],
  ])('pools tokens by %s, at opset %i', async (pool, opset, tokensOfRows) => {
    const session = await TrainingSession.fromModel(textModel({ opset }), {
      loss: { type: 'crossEntropy', classAxis: -1 },
      head: { from: 'hidden', outputs: 2, pool },
      outputs: ['hidden', 'logits'],
      optimizer: fast,
      seed: 1,
    });
    const feeds = { ...tokens, labels: pool ? ints([1, 0]) : ints([1, 0, 1, 1, 0, 0], [2, 3]) };
    await session.setParameters({
      'head.weight': floats([1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1], [2, 6]),
      'head.bias': floats([0, 0]),
    });
    const { hidden, logits } = await session.runEvalStep(feeds);
    const meanOf = (row, feature) => row.reduce((sum, token) => sum + hidden.data[6 * token + feature], 0) / row.length;
    expectClose(
      logits.data,
      tokensOfRows.flatMap((row) => [meanOf(row, 0), meanOf(row, 5)]),
      1e-6,
    );
    await expectToLearnAndExport(session, feeds);
  });

  test('trains beside what is named, can be matched by patterns, and follows the seed', async () => {
    const open = (seed) =>
      TrainingSession.fromModel(textModel(), {
        loss: 'crossEntropy',
        head: { from: 'features', outputs: 2, pool: 'first' },
        trainable: [/^down/],
        frozen: [/^head\.bias/],
        optimizer: { groups: [{ match: /^head/, learningRate: 0.1 }] },
        seed,
      });
    expect(await trainedNames(await open(1))).toEqual(['down.weight', 'head.weight']);
    const weightsAt = async (seed) => (await (await open(seed)).getParameters())['head.weight'].data;
    expect(await weightsAt(1)).toEqual(await weightsAt(1));
    expect(await weightsAt(1)).not.toEqual(await weightsAt(2));
  });

  test.each([
    [{ from: 'hiden', outputs: 2 }, /'hiden' in the option 'head.from' matches no value.*'hidden'/],
    [{ from: 'input_ids', outputs: 2 }, /needs floats.*'input_ids' is int64/],
    [{ from: 'hidden' }, /'head.outputs'/],
    [{ outputs: 2, pool: 'max' }, /'head.pool'/],
  ])('%j is refused', (head, message) =>
    expectError(TrainingSession.fromModel(textModel(), { loss: 'crossEntropy', head }), 2, message),
  );
});

describe('LoRA', () => {
  const open = (lora, more = {}) =>
    TrainingSession.fromModel(textModel(), { loss: 'causalLanguageModel', lora, optimizer: fast, seed: 1, ...more });

  test('starts as the model, and merges into the weights under their own names', async () => {
    const session = await open({ rank: 2, alpha: 6 });
    expect(await trainedNames(session)).toEqual(
      ['onnx::MatMul_12', 'down.weight'].flatMap((name) => [`${name}.lora_A`, `${name}.lora_B`]),
    );
    expectSameTensors(await session.predict(tokens), await (await InferenceSession.create(textModel())).run(tokens));
    const file = await expectToLearnAndExport(session, tokensWithLabels);
    const [source, exported] = await Promise.all([textModel(), file].map((model) => inspectModel(model)));
    const byName = ({ parameters }) => parameters.toSorted((a, b) => a.name.localeCompare(b.name));
    expect([byName(exported), exported.operators, exported.inputs]).toEqual([
      byName(source),
      source.operators,
      source.inputs,
    ]);
  });

  test("its gradients follow from the whole weight's", async () => {
    const session = await open({ rank: 2, alpha: 6, targets: ['down.weight'] });
    const down = (await session.getParameters())['down.weight.lora_A'].data;
    const whole = (await gradientsOn(await open(undefined), tokensWithLabels))['down.weight'].data;
    const expected = Array.from({ length: 4 * 2 }, (_, index) =>
      [0, 1, 2, 3, 4, 5].reduce(
        (sum, input) => sum + 3 * whole[6 * (index >> 1) + input] * down[6 * (index & 1) + input],
        0,
      ),
    );
    expectClose((await gradientsOn(session, tokensWithLabels))['down.weight.lora_B'].data, expected, 1e-6);
  });

  test('on a tied output layer, it leaves the embedding alone', async () => {
    const session = await open({ rank: 3, targets: [/lm_head/] });
    const file = await expectToLearnAndExport(session, tokensWithLabels);
    const embeddingOf = async (model) =>
      (await TrainingSession.fromModel(model, { loss: 'mse' })).getParameters(['embed.weight']);
    expectSameTensors(await embeddingOf(file), await embeddingOf(textModel()), 0, 0);
  });

  test("keeps a Gemm's own scale, and works with a head", async () => {
    const loss = { type: 'crossEntropy', output: 'logits' };
    await expectToLearnAndExport(
      await TrainingSession.fromModel(imageModel(), { loss, lora: { rank: 2 }, optimizer: fast, seed: 1 }),
      { ...images, labels: ints([2, 0]) },
    );
    const both = await open({ rank: 1 }, { loss, head: { from: 'hidden', outputs: 2, pool: 'mean' } });
    expect(await trainedNames(both)).toEqual([
      'head.weight',
      'head.bias',
      'onnx::MatMul_12.lora_A',
      'onnx::MatMul_12.lora_B',
    ]);
    await expectToLearnAndExport(both, { ...tokens, labels: ints([1, 0]) });
  });

  test('two adapters are saved alone, and swapped', async () => {
    const trained = [];
    for (const labels of [tokensWithLabels.labels, ints([0, 0, 0, 5, 5, 5], [2, 3])]) {
      const session = await open({ rank: 2 }, { seed: trained.length });
      for (let step = 0; step < 5; step++) await session.step({ ...tokens, labels });
      trained.push({
        session,
        adapter: await session.saveCheckpoint({ trainableOnly: true }),
        predictions: await session.predict(tokens),
      });
    }
    expect(Buffer.from(trained[0].adapter).includes('embed.weight')).toBe(false);
    const live = await open({ rank: 2 }, { checkpointState: trained[1].adapter });
    expectSameTensors(await live.predict(tokens), trained[1].predictions, 0, 0);
    for (const { session, adapter, predictions } of trained) {
      await live.runTrainStep(tokensWithLabels);
      await live.loadCheckpoint(adapter);
      expectSameTensors(await live.predict(tokens), predictions, 0, 0);
      for (const each of [live, session]) await each.step(tokensWithLabels);
      expectSameTensors(await live.getParameters(), await session.getParameters(), 0, 0);
    }
  });

  test('an adapter that does not fit changes nothing', async () => {
    const session = await open({ rank: 2 });
    const before = await session.saveCheckpoint();
    await expectError(
      session.loadCheckpoint(await (await open({ rank: 3 })).saveCheckpoint()),
      2,
      /made for another model/,
    );
    const withMomentum = await open({ rank: 2 }, { optimizer: { type: 'sgd', momentum: 0.9 }, seed: 9 });
    await expectError(
      session.loadCheckpoint(await withMomentum.saveCheckpoint()),
      2,
      /optimizer state .* does not fit/,
    );
    expect(await session.saveCheckpoint()).toEqual(before);
  });

  test('a target that matches nothing lists near names', () =>
    expectError(open({ rank: 2, targets: ['/upp/MatMul'] }), 2, /'lora.targets' matches no .* '\/up\/MatMul'/));
});
