// Which value a loss reads, and what it makes of probabilities.
import { InferenceSession, inspectModel, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import {
  captureWarnings,
  expectClose,
  expectError,
  expectSameTensors,
  floats,
  gradientsOn,
  ints,
  lossOf,
  onnxModel,
  randomFloats,
  seededRandom,
} from '../support/index.ts';
import { textModel, tokens } from '../support/models.ts';

const random = seededRandom(13);
const weights = (...dims) => randomFloats(random, dims);
const numbers = { one: floats([1], []), half: floats([0.5], []), low: floats([1e-7], []), axis: ints([1]) };
const w = weights(4, 3);
const endingIn = (nodes, more = {}) =>
  onnxModel({
    inputs: { x: { type: 'float32', dims: ['n', 4] } },
    outputs: { y: {} },
    initializers: { w, ...numbers },
    nodes: [['MatMul', ['x', 'w'], ['z']], ...nodes],
    ...more,
  });
/** Written as `y = Op(a, b)`. */
const spelled = (...lines) =>
  lines.map((line) => {
    const [output, op, ...inputs] = line.match(/\w+/g);
    return [op, inputs, [output], /Max|LogSumExp/.test(op) ? { axes: [1] } : {}];
  });

// These logits are so far apart that the probabilities round to 0 and 1.
const x = floats(
  weights(5, 4).data.map((value, index) => value * (index < 4 ? 900 : 1)),
  [5, 4],
);

async function expectAsOnLogits(model, type, target) {
  const warnings = captureWarnings();
  const [session, plain] = await Promise.all(
    [type, { type, output: 'z' }].map((loss) => TrainingSession.fromModel(model, { loss })),
  );
  const feeds = { x, ...target };
  expectSameTensors(await session.runEvalStep(feeds), await plain.runEvalStep(feeds));
  expectSameTensors(await gradientsOn(session, feeds), await gradientsOn(plain, feeds), 1e-4);
  expect(warnings()).toBe('');
}

const shifted = ['top = ReduceMax(z)', 'd = Sub(z, top)', 'e = Exp(d)', 's = ReduceSum(e, axis)'];

test.each(
  [
    ['y = Softmax(z)'],
    ['p = Softmax(z)', 't = Transpose(p)', 'y = Transpose(t)'],
    ['p = Softmax(z)', 'y = Clip(p, low, one)'],
    ['e = Exp(z)', 's = ReduceSum(e, axis)', 'y = Div(e, s)'],
    [...shifted, 'shape = Shape(e)', 'wide = Expand(s, shape)', 'y = Div(e, wide)'],
    [...shifted, 'r = Reciprocal(s)', 'y = Mul(r, e)'],
    ['l = LogSoftmax(z)', 'y = Exp(l)'],
    ['l = ReduceLogSumExp(z)', 'd = Sub(z, l)', 'y = Exp(d)'],
    ['y = Sigmoid(z)'],
  ].map((lines) => [lines]),
)('crossEntropy reads the logits behind %j', (lines) =>
  expectAsOnLogits(endingIn(spelled(...lines)), 'crossEntropy', { labels: ints([0, 1, 2, 1, 0]) }),
);

test.each(
  [
    ['y = Sigmoid(z)'],
    ['n = Neg(z)', 'e = Exp(n)', 's = Add(one, e)', 'y = Div(one, s)'],
    ['n = Neg(z)', 'e = Exp(n)', 's = Add(e, one)', 'y = Reciprocal(s)'],
    ['e = Exp(z)', 's = Add(e, one)', 'y = Div(e, s)'],
    ['h = Mul(z, half)', 't = Tanh(h)', 's = Add(t, one)', 'y = Mul(half, s)'],
    ['h = Mul(z, half)', 't = Tanh(h)', 's = Mul(t, half)', 'y = Add(half, s)'],
  ].map((lines) => [lines]),
)('bceWithLogits reads the logits behind %j', (lines) =>
  expectAsOnLogits(endingIn(spelled(...lines)), 'bceWithLogits', {
    target: floats(
      Array.from({ length: 15 }, (_, i) => i % 2),
      [5, 3],
    ),
  }),
);

test('what only resembles a softmax is taken for logits, and other losses read probabilities as they are', async () => {
  const feeds = { x: weights(1, 4) };
  const swish = endingIn(spelled('p = Sigmoid(z)', 'y = Mul(p, z)'));
  const session = await TrainingSession.fromModel(swish, { loss: 'crossEntropy' });
  const { data } = (await session.predict(feeds)).y;
  expect(lossOf(await session.runEvalStep({ ...feeds, labels: ints([1]) }))).toBeCloseTo(
    Math.log(data.reduce((sum, value) => sum + Math.exp(value), 0)) - data[1],
    5,
  );
  const squared = await TrainingSession.fromModel(endingIn(spelled('y = Softmax(z)')), { loss: 'mse' });
  expect(lossOf(await squared.runEvalStep({ ...feeds, target: (await squared.predict(feeds)).y }))).toBeCloseTo(0, 9);
});

describe('the classes', () => {
  const lossWith = async (loss, labels) =>
    lossOf(await (await TrainingSession.fromModel(textModel(), { loss })).runEvalStep({ ...tokens, labels }));

  test("are on the last layer's axis, unless the labels fit only axis 1", async () => {
    const byToken = ints([1, 4, 2, 6, 3, 0], [2, 3]);
    expect(await lossWith('crossEntropy', byToken)).toBe(
      await lossWith({ type: 'crossEntropy', classAxis: 2 }, byToken),
    );
    const byWord = ints(new Array(14).fill(1), [2, 7]);
    expect(await lossWith('crossEntropy', byWord)).toBe(await lossWith({ type: 'crossEntropy', classAxis: 1 }, byWord));
    await expect(lossWith('crossEntropy', ints([1, 0]))).rejects.toThrow(/need labels of shape \[2, 3\]/);
  });

  test('must be more than one', async () => {
    const model = endingIn(spelled('y = ReduceSum(z, axis)'));
    const step = TrainingSession.fromModel(model, { loss: 'crossEntropy' }).then((session) =>
      session.step({ x, labels: ints([0, 0, 0, 0, 0]) }),
    );
    await expectError(step, 2, /one class.*'bceWithLogits'/);
  });
});

describe('outputs that the loss does not need', () => {
  const model = endingIn(
    [
      ['Identity', ['sizes'], ['version']],
      ['ArgMax', ['z'], ['best']],
      ['StringSplit', ['words'], ['parts', 'counts']],
    ],
    {
      inputs: { x: { type: 'float32', dims: ['n', 4] }, words: { type: 'string', dims: ['n'] } },
      outputs: {
        version: { type: 'float32' },
        best: { type: 'int64' },
        counts: { type: 'int64' },
        z: { type: 'float32' },
      },
      initializers: { w, sizes: floats([3.1, 2.7]) },
      opset: 20,
    },
  );

  test('may be constant, whole numbers or unsupported, and stay in the export', async () => {
    const session = await TrainingSession.fromModel(model, { loss: 'mse' });
    const { z, ...others } = await session.predict({ x });
    expect(Object.keys(others)).toEqual(['version', 'best']);
    expect(lossOf(await session.runEvalStep({ x, target: z }))).toBe(0);
    const [source, exported] = await Promise.all(
      [model, await session.exportModel()].map((file) => inspectModel(file)),
    );
    const namesOf = ({ inputs, outputs }) => [...inputs, ...outputs].map(({ name }) => name);
    expect(namesOf(exported)).toEqual(namesOf(source));
  });

  test('are named beside the one that can train', () =>
    expectError(
      TrainingSession.fromModel(model, { loss: { type: 'mse', output: 'version' } }),
      2,
      /nothing to train.*'z'/,
    ));
});

test('an export without the loss drops the inputs that only the loss read', async () => {
  const row = { type: 'float32', dims: ['n', 3] };
  const model = endingIn(
    [...spelled('d = Sub(z, wanted)', 'squares = Mul(d, d)'), ['ReduceMean', ['squares'], ['own'], { keepdims: 0 }]],
    {
      inputs: { x: { type: 'float32', dims: ['n', 4] }, wanted: row },
      outputs: { own: { type: 'float32', dims: [] }, z: row },
    },
  );
  const session = await TrainingSession.fromModel(model, { loss: 'output' });
  for (const file of [await session.exportModel(['z']), await session.exportModel()])
    expectClose(
      (await (await InferenceSession.create(file)).run({ x })).z.data,
      (await session.predict({ x })).z.data,
      0,
    );
});
