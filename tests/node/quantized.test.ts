// Gradients pass quantized weights, which stay as they are.
import { InferenceSession, inspectModel, Tensor, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import {
  captureWarnings,
  expectSameTensors,
  floats,
  gradientsOn,
  lossOf,
  onnxModel,
  randomFloats,
  seededRandom,
  trainedNames,
} from '../support/index.ts';

const SIZE = 32;
const random = seededRandom(7);

/** One matrix of [inputs, outputs] levels from -8 to 7, in each of the forms that quantizers write. */
function quantizedLayers(size) {
  const levels = Int8Array.from({ length: size * size }, () => Math.floor(random() * 16) - 8);
  const scales = randomFloats(random, [size], 0.01, 0.03);
  const matrix = new Tensor(levels, [size, size]);
  const pairs = (codeAt) =>
    Uint8Array.from({ length: levels.length / 2 }, (_, index) => codeAt(2 * index) | (codeAt(2 * index + 1) << 4));
  const byOutput = pairs((index) => levels[(index % size) * size + Math.floor(index / size)] + 8);
  const expand = (x, y) => [
    ['DequantizeLinear', [`${y}.levels`, `${y}.scales`], [`${y}.weights`]],
    ['MatMul', [x, `${y}.weights`], [y]],
  ];
  return {
    plain: [
      {
        levels: floats(
          Array.from(levels, (level, index) => level * scales.data[index % size]),
          [size, size],
        ),
      },
      (x, y) => [['MatMul', [x, `${y}.levels`], [y]]],
    ],
    int8: [{ levels: matrix, scales }, expand],
    int4: [
      { levels: { type: 'int4', dims: [size, size], data: pairs((index) => levels[index] & 15) }, scales },
      expand,
    ],
    MatMulNBits: [
      { levels: new Tensor(byOutput, [size, 1, size / 2]), scales },
      (x, y) => [
        ['ms.MatMulNBits', [x, `${y}.levels`, `${y}.scales`], [y], { K: size, N: size, bits: 4, block_size: size }],
      ],
    ],
    MatMulInteger: [
      { levels: matrix, scales },
      (x, y) => [
        ['DynamicQuantizeLinear', [x], [`${y}.x`, `${y}.step`, `${y}.zero`]],
        ['Mul', [`${y}.step`, `${y}.scales`], [`${y}.steps`]],
        ['MatMulInteger', [`${y}.x`, `${y}.levels`, `${y}.zero`], [`${y}.sums`]],
        ['Cast', [`${y}.sums`], [`${y}.floats`], { to: 1 }],
        ['Mul', [`${y}.floats`, `${y}.steps`], [y]],
      ],
    ],
    DynamicQuantizeMatMul: [
      { levels: matrix, scales },
      (x, y) => [['ms.DynamicQuantizeMatMul', [x, `${y}.levels`, `${y}.scales`], [y]]],
    ],
  };
}

/** A float layer, then `depth` quantized ones. */
function stackOf([tensors, makeNodes], first, depth = 1) {
  const names = Array.from({ length: depth + 1 }, (_, index) => (index === depth ? 'y' : `h${index}`));
  const layers = names.slice(1);
  const declared = { type: 'float32', dims: ['batch', first.dims[0]] };
  return onnxModel({
    opset: 21,
    inputs: { x: declared },
    outputs: { y: declared },
    initializers: {
      first,
      ...Object.fromEntries(
        layers.flatMap((name) => Object.entries(tensors).map(([role, tensor]) => [`${name}.${role}`, tensor])),
      ),
    },
    nodes: [['Mul', ['x', 'first'], ['h0']], ...layers.flatMap((name, index) => makeNodes(names[index], name))],
  });
}

const layers = quantizedLayers(SIZE);
const first = randomFloats(random, [SIZE]);
const feeds = { x: randomFloats(random, [4, SIZE]), target: randomFloats(random, [4, SIZE]) };
const open = (form, options = {}) =>
  TrainingSession.fromModel(stackOf(layers[form], first), { loss: 'mse', ...options });

// The last two also round their activations, to one part in 255.
test.each([
  ['int8', 1e-7],
  ['int4', 1e-7],
  ['MatMulNBits', 1e-7],
  ['MatMulInteger', 3e-4],
  ['DynamicQuantizeMatMul', 3e-4],
])('through %s they are those of the expanded weights', async (form, tolerance) => {
  const session = await open(form);
  expectSameTensors(
    await gradientsOn(session, feeds),
    await gradientsOn(await open('plain', { trainable: ['first'] }), feeds),
    tolerance,
    1e-3,
  );
  await session.runOptimizerStep();
  const file = await session.exportModel();
  expect((await inspectModel(file)).parameters).toEqual((await inspectModel(stackOf(layers[form], first))).parameters);
  expectSameTensors(await (await InferenceSession.create(file)).run({ x: feeds.x }), await session.predict(feeds));
});

test.each(['int4', 'MatMulNBits', 'MatMulInteger'])(
  'LoRA trains beside %s, and is exported beside it',
  async (form) => {
    const session = await open(form, { lora: { rank: 4 }, optimizer: { learningRate: 0.02 }, seed: 1 });
    expect(await trainedNames(session)).toEqual(['y.levels.lora_A', 'y.levels.lora_B']);
    const before = lossOf(await session.step(feeds));
    for (let step = 0; step < 40; step++) await session.step(feeds);
    expect(lossOf(await session.runEvalStep(feeds))).toBeLessThan(before / 4);
    expectSameTensors(
      await (await InferenceSession.create(await session.exportModel())).run({ x: feeds.x }),
      await session.predict(feeds),
    );
  },
);

test.each(['int4', 'MatMulNBits', 'MatMulInteger'])(
  'only a few of the weights in %s are expanded at a time',
  async (form) => {
    const [size, depth] = [128, 60];
    const log = captureWarnings();
    const model = stackOf(quantizedLayers(size)[form], randomFloats(random, [size]), depth);
    const session = await TrainingSession.fromModel(model, { loss: 'mse' }, { logSeverityLevel: 1 });
    await session.runTrainStep({ x: randomFloats(random, [1, size]), target: randomFloats(random, [1, size]) });
    expect(Number(/'train' .*? steps and (\d+) bytes/.exec(log())[1])).toBeLessThan(10 * 4 * size * size);
  },
);
