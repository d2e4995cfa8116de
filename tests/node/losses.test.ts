// Losses that are models, and how soft labels, weights and pairs go through fit. tests/oracle has their formulas.
import { writeFileSync } from 'node:fs';
import { InferenceSession, inspectModel, Tensor, TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { describe, expect, test } from 'vitest';
import {
  expectClose,
  expectError,
  expectSameTensors,
  floats,
  gradientsOn,
  ints,
  onnxModel,
  randomFloats,
  seededRandom,
  temporaryFolder,
  trainedNames,
} from '../support/index.ts';

const random = seededRandom(2);
const network = nn.sequential(nn.linear(4, 5), nn.tanh(), nn.linear(5, 3));
const model = buildModel({ x: ['batch', 4] }, ({ x }) => ({ logits: network(x) }), { seed: 1 });
const WEIGHTS = ['linear.weight', 'linear.bias', 'linear_1.weight', 'linear_1.bias'];
const LABELS = { type: 'int64', dims: ['batch'] } as const;
const x = randomFloats(random, [6, 4]);
const labels = ints([0, 2, 1, -100, 1, 2]);

const open = (loss, options = {}) => TrainingSession.fromModel(model, { loss, ...options });
const lossModel = (inputs, build) => ({
  type: 'model',
  model: buildModel({ logits: ['batch', 3], ...inputs }, (given) => ({ loss: build(given) }), { seed: 2 }),
});
const crossEntropy = lossModel({ labels: LABELS }, ({ logits, labels }) => nn.crossEntropy(logits, labels));

describe('a loss that is a model', () => {
  test('gives the gradients of the same built-in loss, from any source and beside others', async () => {
    const expected = await gradientsOn(await open('crossEntropy'), { x, labels });
    const path = `${temporaryFolder()}/loss.onnx`;
    writeFileSync(path, crossEntropy.model);
    const third = { ...crossEntropy, scale: 1 / 3 };
    for (const loss of [
      crossEntropy,
      { type: 'model', model: path },
      { type: 'model', model: new Blob([crossEntropy.model]) },
      [third, { type: 'crossEntropy', scale: 1 / 3 }, third],
    ]) {
      const session = await open(loss);
      expect(session.inputNames).toEqual(['x', 'labels']);
      expectSameTensors(await gradientsOn(session, { x, labels }), expected);
    }
  });

  test('is no part of a prediction or of the export', async () => {
    const session = await open(
      lossModel({ aim: ['batch', 3] }, ({ logits, aim }) => nn.linear(3, 1)(logits.sub(aim)).exp().mean()),
    );
    await session.step({ x, aim: randomFloats(random, [6, 3]) });
    const exported = await session.exportModel();
    const [before, after] = [await inspectModel(model), await inspectModel(exported)];
    for (const part of ['inputs', 'outputs', 'operators', 'parameters']) expect(after[part]).toEqual(before[part]);
    expectSameTensors(await (await InferenceSession.create(exported)).run({ x }), await session.predict({ x }));
  });

  test("reads the model's inputs and weights, and its further values can be fetched", async () => {
    const loss = buildModel({ logits: ['n', 3], x: ['n', 4], 'linear.bias': [5] }, (given) => {
      const penalty = given['linear.bias'].square().sum();
      return { total: given.logits.mul(0).sum().add(given.x.sum()).add(penalty), penalty };
    });
    const session = await open({ type: 'model', model: loss }, { outputs: ['penalty'] });
    const { data } = (await session.getParameters())['linear.bias'];
    const outputs = await session.runTrainStep({ x });
    const penalty = data.reduce((sum, value) => sum + value ** 2, 0);
    expectClose(
      [...outputs.penalty.data, ...outputs.loss.data],
      [penalty, penalty + x.data.reduce((a, b) => a + b)],
      1e-5,
    );
    expectClose(
      (await session.getGradients())['linear.bias'].data,
      data.map((value) => 2 * value),
      1e-6,
    );
  });

  test('trains its own tensors only if they are named', async () => {
    const loss = lossModel({ labels: LABELS }, ({ logits, labels }) => {
      const scaled = logits.div(nn.parameter([], 2, { name: 'temperature' })).add(nn.constant([3], [0.1, 0.5, 0.2]));
      return nn.crossEntropy(nn.linear(3, 3, false)(scaled), labels);
    });
    expect(await trainedNames(await open(loss))).toEqual(WEIGHTS);
    expect(await trainedNames(await open(loss, { trainable: [/./] }))).toEqual([
      ...WEIGHTS,
      'temperature',
      'loss.linear.weight',
    ]);
    const session = await open(loss, { trainable: ['temperature'] });
    await session.step({ x, labels });
    const { temperature } = await session.getParameters();
    expectClose([Math.abs(temperature.data[0] - 2)], [0.001], 1e-4);
    const checkpointState = await session.saveCheckpoint({ trainableOnly: true });
    const resumed = await open(loss, { trainable: ['temperature'], checkpointState });
    expect((await resumed.getParameters()).temperature).toEqual(temperature);
  });

  test('keeps the meaning that its own opset gives an operator', async () => {
    // Before opset 13, Softmax took all the axes from the given one on together.
    const loss = onnxModel({
      opset: 11,
      inputs: { logits: { type: 'float32', dims: ['batch', 3] } },
      outputs: { loss: { type: 'float32', dims: [] } },
      nodes: [
        ['Softmax', ['logits'], ['shares'], { axis: 0 }],
        ['ReduceSum', ['shares'], ['loss'], { keepdims: 0 }],
      ],
    });
    expectClose((await (await open({ type: 'model', model: loss })).runEvalStep({ x })).loss.data, [1], 1e-6);
  });

  test('goes with a new head and with adapters', async () => {
    for (const options of [{ head: { outputs: 3 } }, { lora: { rank: 2 } }]) {
      const sessions = [
        await open(crossEntropy, { ...options, seed: 1 }),
        await open('crossEntropy', { ...options, seed: 1 }),
      ];
      expectSameTensors(await gradientsOn(sessions[0], { x, labels }), await gradientsOn(sessions[1], { x, labels }));
    }
  });

  test('says what does not fit', async () => {
    const misnamed = buildModel({ logit: ['batch', 3] }, ({ logit }) => ({ loss: logit.sum() }));
    await expectError(open({ type: 'model', model: misnamed }), 2, /inputs are 'logit', .* outputs are 'logits'/);
    await expectError(open({ type: 'model' }), 2, /'loss.model' must be the model/);
    await expectError(open({ ...crossEntropy, weighted: true }), 2, /no option 'loss.weighted'/);
    await expectError(open({ type: 'model', model: 'no-such-loss.onnx' }), 3, /loss model/);

    const step = async (loss, feeds = {}) => (await open(loss)).step({ x, ...feeds });
    const wide = lossModel({ logits: ['batch', 7] }, ({ logits }) => nn.linear(7, 1)(logits).mean());
    await expectError(step(wide), 2, /takes 'logits' as float32\[6, 7\], but it is float32\[6, 3\]/);
    const scaled = lossModel({ logits: ['n', 3], gain: ['n'] }, ({ logits, gain }) => logits.sum(1).mul(gain).mean());
    await expectError(step(scaled, { gain: floats([1]) }), 2, /takes 'gain' as float32\[6\], but it is float32\[1\]/);
    await expectError(step(lossModel({}, ({ logits }) => logits.sum(1))), 2, /must be a single number/);
  });
});

describe('what gradlet/nn marks', () => {
  test('parameters always train and stay apart, and constants never train', async () => {
    const tensors = [
      nn.parameter([], 1, 'scalar'),
      nn.parameter([4], [1, 0, 0, 1], 'mask'),
      nn.parameter([4], 1, 'ones'),
      nn.parameter([4], 1, 'twin'),
      nn.constant([4, 4], randomFloats(random, [4, 4]).data, { name: 'fixed.weight' }),
    ];
    const marked = buildModel({ x: ['batch', 4] }, ({ x }) => ({
      y: tensors.reduce(
        (y, tensor) => (tensor.ndim > 1 ? y.matmul(tensor) : y.mul(tensor)),
        nn.standardize([1, 2, 3, 4], [4, 3, 2, 5])(x),
      ),
    }));
    const session = await TrainingSession.fromModel(marked, { loss: 'mse' });
    const again = await TrainingSession.fromModel(await session.exportModel(), { loss: 'mse', trainable: [/./] });
    for (const each of [session, again]) expect(await trainedNames(each)).toEqual(['scalar', 'mask', 'ones', 'twin']);
  });

  test('a weight behind a detach does not change, not even by decay', async () => {
    const [first, second] = [nn.linear(4, 4), nn.linear(4, 4)];
    const detached = buildModel({ x: ['batch', 4] }, ({ x }) => ({ y: second(first(x).detach()) }));
    const session = await TrainingSession.fromModel(detached, { loss: 'mse' });
    const before = await session.getParameters();
    await session.step({ x, target: x });
    const after = await session.getParameters();
    const changed = Object.keys(after).filter((name) => String(after[name].data) !== String(before[name].data));
    expect(changed).toEqual(['linear_1.weight', 'linear_1.bias']);
  });
});

describe('in fit', () => {
  const weights = floats([5, 0, 1, 2, 0.5, 0]);
  const shares = randomFloats(random, [6, 3], 0, 1);

  test.each([
    [crossEntropy, { labels }],
    ['crossEntropy', { labels: shares }],
    [
      { type: 'crossEntropy', weighted: true },
      { labels, weights },
    ],
    [
      { type: 'crossEntropy', weighted: true },
      { labels: shares, weights },
    ],
    [
      { type: 'mse', weighted: true },
      { target: shares, weights },
    ],
  ])('accumulated batches equal one large batch: case %#', async (loss, feeds) => {
    const train = async (options) => {
      const session = await open(loss, { optimizer: { type: 'sgd', learningRate: 1 } });
      await session.fit({ x, ...feeds }, { shuffle: false, ...options });
      return {
        ...(await session.getParameters()),
        score: floats([(await session.evaluate({ x, ...feeds }, { batchSize: options.batchSize })).loss]),
      };
    };
    expectSameTensors(await train({ batchSize: 4, accumulate: 2 }), await train({ batchSize: 6 }));
  });

  test('the accuracy of soft labels goes by their likeliest class', async () => {
    const session = await open('crossEntropy');
    const { logits } = await session.predict({ x });
    expect((await session.evaluate({ x, labels: floats(logits.data.map(Math.exp), [6, 3]) })).accuracy).toBe(1);
  });

  test('weights that are all 0 give no gradient, and bad ones an error', async () => {
    const session = await open({ type: 'crossEntropy', weighted: true });
    const found = await gradientsOn(session, { x, labels, weights: floats(new Float32Array(6)) });
    expect(
      Object.values(found)
        .flatMap(({ data }) => [...data])
        .every((value) => value === 0),
    ).toBe(true);
    await expectError(
      session.step({ x, labels, weights: floats([1, 1, -1, 1, 1, 1]) }),
      1,
      /not negative.* -1 in row 2/,
    );
    await expectError(session.step({ x, labels, weights: floats([1]) }), 2, /one number for each example, as \[6\]/);
  });

  test('pairs stay together when they are shuffled and held out', async () => {
    // Both rows of pair i are the unit vector i, so only true pairs give a loss near 0.
    const identity = buildModel({ x: ['batch', 10] }, ({ x }) => ({ embedding: x.mul(nn.parameter([10], 1)) }));
    const rows = Float32Array.from({ length: 200 }, (_, index) => Number(index % 10 === Math.floor(index / 20)));
    const data = { x: new Tensor(rows, [20, 10]) };
    const session = await TrainingSession.fromModel(identity, { loss: 'contrastive' });
    const { epochs } = await session.fit(data, { epochs: 3, batchSize: 8, validation: 0.25 });
    for (const { loss, validationLoss, validationAccuracy } of epochs)
      expectClose([loss, validationLoss, validationAccuracy], [0, 0, 1], 1e-6);
    await expectError(session.fit(data, { batchSize: 5 }), 2, /in pairs/);
    await expectError(session.step({ x: new Tensor(rows.slice(0, 30), [3, 10]) }), 2, /in pairs/);
    await expectError(open({ type: 'contrastive', temperature: 0 }), 2, /'loss.temperature' must be a number above 0/);
  });
});
