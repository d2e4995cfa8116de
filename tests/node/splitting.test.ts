// Accumulated batches and `evaluate` against one large batch, whose numbers the oracle suite checks against PyTorch.
import * as fc from 'fast-check';
import { TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { describe, expect, test } from 'vitest';
import { dataset, openMlp, rowsOf } from '../support/datasets.ts';
import {
  captureWarnings,
  expectSameTensors,
  floats,
  ints,
  lossOf,
  onnxModel,
  openFixture,
  randomFloats,
  seededRandom,
} from '../support/index.ts';
import { textModel, VOCABULARY } from '../support/models.ts';

// Adam would hide a gradient that is wrong by a factor.
const optimizer = { type: 'sgd', learningRate: 0.5 };

async function expectSplitChangesNothing(open, whole, batches) {
  const [split, joined] = [await open(), await open()];
  expect((await split.evaluate(batches)).loss).toBeCloseTo(lossOf(await joined.runEvalStep(whole)), 4);
  const losses = [];
  await split.fit(batches, { accumulate: batches.length, onStep: ({ loss }) => losses.push(loss) });
  expect(losses).toEqual([expect.closeTo(lossOf(await joined.step(whole)), 4)]);
  expectSameTensors(await split.getParameters(), await joined.getParameters(), 1e-5);
}

const cutAt = (whole, ends) => ends.map((end, index) => rowsOf(whole, ends[index - 1] ?? 0, end));

test('with any labels ignored, class weights, smoothing and a second loss', async () => {
  const labels = fc.array(fc.constantFrom(0, 1, 2, -100, -100), { minLength: 9, maxLength: 9 });
  const property = fc.asyncProperty(
    labels,
    fc.integer({ min: 1, max: 4 }),
    fc.boolean(),
    (chosen, first, hasSecond) => {
      const classes = { type: 'crossEntropy', weight: [0.2, 1, 3], labelSmoothing: 0.1 };
      const whole = { input: dataset(9).input, labels: ints(chosen) };
      if (hasSecond) whole.target = randomFloats(seededRandom(2), [9, 3]);
      const loss = hasSecond ? [classes, { type: 'l1', scale: 0.3 }] : classes;
      return expectSplitChangesNothing(() => openMlp({ loss, optimizer }), whole, cutAt(whole, [first, 5, 9]));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test('texts of different lengths give the result of one padded batch', async () => {
  const open = () => TrainingSession.fromModel(textModel(), { loss: 'causalLanguageModel', optimizer });
  const [long, short] = [[1, 2, 3, 4, 5, 6, 1, 2].map((token) => token % VOCABULARY), [3, 1]];
  const batchOf = (rows, length) => {
    const padded = (filler, of = (token) => token) =>
      ints(
        rows.flatMap((row) => Array.from({ length }, (_, at) => (at < row.length ? of(row[at]) : filler))),
        [rows.length, length],
      );
    return { input_ids: padded(0), attention_mask: padded(0, () => 1), labels: padded(-100) };
  };
  await expectSplitChangesNothing(open, batchOf([long, short], 8), [batchOf([long], 8), batchOf([short], 2)]);
});

test('artifacts, whose loss ignores -1', async () => {
  const whole = { input: dataset(6).input, labels: ints([-1, -1, 0, 2, -1, 1]) };
  await expectSplitChangesNothing(() => openFixture('mlp'), whole, cutAt(whole, [2, 5, 6]));
});

describe('a model that computes its own loss', () => {
  const scalar = { keepdims: 0 };
  const forms = {
    'a cross-entropy': [['SoftmaxCrossEntropyLoss', ['y', 'labels'], ['loss'], { ignore_index: -100 }]],
    'a summed cross-entropy': [
      ['SoftmaxCrossEntropyLoss', ['y', 'labels'], ['loss'], { ignore_index: -100, reduction: 'sum' }],
    ],
    'a masked mean': [
      ['ReduceSum', ['masked'], ['sum'], scalar],
      ['ReduceSum', ['mask'], ['count'], scalar],
      ['Div', ['sum', 'count'], ['loss']],
    ],
    'half of a sum': [
      ['ReduceSum', ['masked'], ['sum'], scalar],
      ['Mul', ['sum', 'half'], ['loss']],
    ],
    'a sum of means over the batch': [
      ['Transpose', ['masked'], ['turned']],
      ['ReduceMean', ['turned', 'last'], ['means']],
      ['ReduceSum', ['means'], ['loss'], scalar],
    ],
    'several terms and a penalty on the weights': [
      ['SoftmaxCrossEntropyLoss', ['y', 'labels'], ['classes'], { ignore_index: -100 }],
      ['ReduceMean', ['masked'], ['mean'], scalar],
      ['Mul', ['w', 'w'], ['squares']],
      ['ReduceSum', ['squares'], ['penalty'], scalar],
      ['Sub', ['classes', 'mean'], ['both']],
      ['Mul', ['half', 'both'], ['halved']],
      ['Add', ['halved', 'penalty'], ['loss']],
    ],
  };

  test.each(Object.entries(forms))('%s', async (_, nodes) => {
    const model = onnxModel({
      opset: 18,
      inputs: {
        input: { type: 'float32', dims: ['batch', 6] },
        labels: { type: 'int64', dims: ['batch'] },
        mask: { type: 'float32', dims: ['batch', 1] },
      },
      outputs: { loss: { type: 'float32', dims: [] } },
      initializers: { w: randomFloats(seededRandom(1), [6, 3]), half: floats([0.5], []), last: ints([-1]) },
      nodes: [
        ['MatMul', ['input', 'w'], ['y']],
        ['Mul', ['y', 'y'], ['squared']],
        ['Mul', ['squared', 'mask'], ['masked']],
        ...nodes,
      ],
    });
    const whole = {
      input: dataset(7).input,
      labels: ints([0, -100, -100, 1, 2, 0, 1]),
      mask: floats([1, 0, 0, 0, 1, 1, 1], [7, 1]),
    };
    const open = () => TrainingSession.fromModel(model, { loss: 'output', trainable: ['w'], optimizer });
    await expectSplitChangesNothing(open, whole, cutAt(whole, [4, 7]));
    // The middle batch is masked entirely.
    await expectSplitChangesNothing(open, whole, cutAt(whole, [1, 4, 7]));
  });

  test("gradlet/nn's cross-entropy with smoothing, class weights and ignored labels", async () => {
    const model = buildModel({ input: ['batch', 6] }, ({ input }) => ({ y: nn.linear(6, 3)(input) }), { seed: 1 });
    const loss = buildModel({ y: ['batch', 3], labels: { type: 'int64', dims: ['batch'] } }, ({ y, labels }) => ({
      loss: nn.crossEntropy(y, labels, { labelSmoothing: 0.3, weight: [1, 5, 0.2] }),
    }));
    const whole = { input: dataset(7).input, labels: ints([0, -100, -100, 1, 2, 0, 1]) };
    const open = () => TrainingSession.fromModel(model, { loss: { type: 'model', model: loss }, optimizer });
    await expectSplitChangesNothing(open, whole, cutAt(whole, [4, 7]));
  });
});

test('bceWithLogits has an accuracy over all of its targets', async () => {
  const session = await openMlp({ loss: 'bceWithLogits' });
  const { input } = dataset(5);
  const [{ data: logits }] = Object.values(await session.predict({ input }));
  const target = floats(
    Array.from(logits, (logit, index) => Number(logit > 0 !== index < 4)),
    [5, 3],
  );
  expect((await session.evaluate({ input, target }, { batchSize: 2 })).accuracy).toBeCloseTo(11 / 15);
});

test('a hundred shapes in turn are compiled once each, and more than the cache holds still find most plans', async () => {
  const log = captureWarnings();
  const session = await TrainingSession.fromModel(
    textModel(),
    { loss: 'causalLanguageModel' },
    { logSeverityLevel: 1 },
  );
  const compilations = () => log().match(/Compiled a plan for 'train'/g).length;
  async function goThrough(lengths) {
    for (let length = 2; length < 2 + lengths; length++) {
      const ones = ints(new Array(length).fill(1), [1, length]);
      await session.step({ input_ids: ones, attention_mask: ones, labels: ones });
    }
    return compilations();
  }
  expect([await goThrough(100), await goThrough(100), await goThrough(180)]).toEqual([100, 100, 180]);
  expect((await goThrough(180)) - 180).toBeLessThan(60);
});
