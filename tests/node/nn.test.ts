// gradlet/nn: the file that it writes, its mistakes and its size. tests/oracle/nn.test.ts checks the numbers.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { runInNewContext } from 'node:vm';
import { brotliCompressSync } from 'node:zlib';
import { GradletError, InferenceSession, inspectModel, TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { describe, expect, test } from 'vitest';
import { floats, inRepository } from '../support/index.ts';

const smallModel = ({ buildModel, nn }, options) =>
  buildModel({ x: ['batch', 4] }, ({ x }) => ({ logits: nn.linear(4, 3)(x) }), options);

describe('the file', () => {
  test('declares its inputs and outputs, and names its parameters in the order of their making', async () => {
    const [last, scale] = [nn.linear(8, 2), nn.parameter([2], [1, 2], { name: 'scale' })];
    const first = nn.sequential(nn.conv2d(1, 2, 3, { name: 'stem' }), nn.flatten(), nn.linear(8, 8));
    const model = buildModel(
      { image: ['batch', 1, 4, 4], ids: { type: 'int64', dims: ['batch', 'time'] } },
      ({ image, ids }) => ({
        logits: last(first(image)).mul(scale),
        flat: ids.flatten(),
        same: ids,
      }),
    );
    const { opset, inputs, outputs, parameters } = await inspectModel(model);
    expect(opset).toBe(17);
    expect([...inputs, ...outputs]).toMatchObject([
      { name: 'image', type: 'float32', dims: ['batch', 1, 4, 4] },
      { name: 'ids', type: 'int64', dims: ['batch', 'time'] },
      { name: 'logits', type: 'float32', dims: ['batch', 2] },
      { name: 'flat', type: 'int64', dims: ['batch*time'] },
      { name: 'same', type: 'int64', dims: ['batch', 'time'] },
    ]);
    expect(parameters.map(({ name }) => name).join(' ')).toBe(
      'linear.weight linear.bias scale stem.weight stem.bias linear_1.weight linear_1.bias',
    );
  });

  test('repeats with a seed, and only then', () => {
    const library = { buildModel, nn };
    expect(smallModel(library, { seed: 1 })).toEqual(smallModel(library, { seed: 1 }));
    expect(smallModel(library, { seed: 1 })).not.toEqual(smallModel(library, { seed: 2 }));
    expect(smallModel(library)).not.toEqual(smallModel(library));
  });

  test('may be very deep', async () => {
    const model = buildModel({ x: [1] }, ({ x }) => ({
      y: Array(10_000)
        .fill(1)
        .reduce((y, one) => y.add(one), x),
    }));
    expect((await inspectModel(model)).operators).toContain('Add');
  });

  test('has dropout in training only', async () => {
    const model = buildModel({ x: ['n'] }, ({ x }) => ({
      y: nn.dropout(0.25)(x.mul(nn.parameter([1], 3, 'gain.weight'))),
    }));
    const session = await TrainingSession.fromModel(model, { loss: 'mse', outputs: ['y'], seed: 1 });
    const x = floats(Array(4000).fill(1));
    const { y } = await session.runTrainStep({ x, target: x });
    expect(new Set(y.data)).toEqual(new Set([0, 4]));
    expect(y.data.filter((value) => value === 0).length / 4000).toBeCloseTo(0.25, 1);
    const exported = await InferenceSession.create(await session.exportModel());
    for (const { y } of [await session.predict({ x }), await exported.run({ x })])
      expect(new Set(y.data)).toEqual(new Set([3]));
  });
});

describe('a mistake', () => {
  const INPUTS = { x: ['batch', 4], image: ['batch', 3, 4, 4], ids: { type: 'int64', dims: ['batch'] } } as const;
  let stranger;
  buildModel({ z: [4] }, ({ z }) => {
    stranger = z;
    return { y: z };
  });

  // biome-ignore format: one line for each case
  test.each([
    [({ x }) => nn.linear(5, 3)(x), 'linear(5, 3): The input must be float32[batch, 5], but it is float32[batch, 4].'],
    [({ x }) => nn.sequential(nn.linear(4, 16), nn.relu(), nn.linear(8, 3, { name: 'out' }))(x), "sequential[2]: linear(8, 3) 'out': The input must be float32[batch, 8], but it is float32[batch, 16]."],
    [({ x }) => nn.linear(4, 3)(x.long()), 'linear(4, 3): The input must be float32[batch, 4], but it is int64[batch, 4].'],
    [({ x }) => nn.embedding(9, 3)(x), 'embedding(9, 3): The input must be int64, but it is float32[batch, 4].'],
    [({ image }) => nn.conv2d(1, 8, 3)(image), 'conv2d(1, 8, 3): The input must be float32[batch, 1, height, width], but it is float32[batch, 3, 4, 4].'],
    [({ image }) => nn.conv2d(3, 8, 5)(image), /^conv2d\(3, 8, 5\): .*large enough for the kernel/],
    [({ x }) => nn.maxPool2d(2)(x), /^maxPool2d\(2\): .*height, width/],
    [({ image }) => nn.batchNorm2d(4)(image), /^batchNorm2d\(4\): /],
    [({ x }) => nn.layerNorm(3)(x), /^layerNorm\(3\): /],
    [({ x }) => nn.standardize([1, 2, 3], 1)(x), /^standardize.*\[batch, 3\]/],
    [({ x }) => nn.lstm(4, 2)(x), /^lstm\(4, 2\): .*\[time, batch, 4\]/],
    [({ x }) => nn.transformerEncoderLayer(8, 2)(x), /^transformerEncoderLayer\(8, 2\): The input/],
    [() => nn.multiheadAttention(10, 4), /^multiheadAttention\(10, 4\): The numHeads must be a divisor of 10/],
    [() => nn.linear(4), 'linear(4): The outFeatures must be a whole number of at least 1, but it is undefined.'],
    [() => nn.linear(4, 2.5), /outFeatures .* it is 2.5/],
    [() => nn.linear(1e6, 1e6), /under 2 GB/],
    [() => nn.conv2d(1, 8, 3, { strides: 2 }), /^conv2d\(1, 8, 3\): The option must be one of .*'stride'.*, but it is 'strides'/],
    [() => nn.dropout(1.5), /^dropout\(1.5\): The p must be/],
    [() => nn.sequential(nn.linear(1, 1), 3), /sequential must be a function/],
    [({ x }) => nn.sequential(nn.relu, nn.linear(4, 1))(x).add([1]), /^add: The operand must be a value or a number/],
    [({ x }) => x.add(nn.zeros(3)), 'add: Cannot broadcast [batch, 4] with [3].'],
    [({ x }) => x.add(x, { alpha: 2 }), /^add: The option .* 'alpha'/],
    [({ x }) => x.matmul(nn.zeros(3, 2)), 'matmul: Cannot multiply float32[batch, 4] by float32[3, 2].'],
    [({ x }) => x.reshape('batch', 3), 'reshape: Cannot reshape float32[batch, 4] to [batch, 3].'],
    [({ x }) => x.reshape(-1, -1), /^reshape: Cannot/],
    [({ x }) => x.reshape('bacth', 4), "reshape: No input has a size named 'bacth'."],
    [({ x }) => x.sum(2), 'sum: The dim must be an axis of float32[batch, 4], but it is 2.'],
    [({ x }) => x.select(1, 4), /^select: The index/],
    [({ x }) => x.narrow(1, 2, 3), /^narrow: The length/],
    [({ x, image }) => nn.cat([x, image]), /^cat: Cannot join/],
    [({ x }) => nn.where(x, x, 0), /^where: The mask must be bool/],
    [({ ids }) => ids.mean(), 'mean: The input must be float32, but it is int64[batch].'],
    [({ x, ids }) => nn.mseLoss(x.sum(1, true), ids), 'mseLoss: The target must be float32[batch, 1], but it is float32[batch].'],
    [({ x }) => nn.crossEntropy(x, x.sum(1)), /^crossEntropy: The target of float32\[batch, 4\] must be int64\[batch\]/],
    [({ x, ids }) => nn.crossEntropy(x, ids, { reduction: 'avg' }), /^crossEntropy: The reduction must be one of/],
    [() => nn.parameter([2, 2], [1, 2, 3]), 'parameter: The number of values must be 4, but it is 3.'],
    [() => nn.parameter(['batch']), /^parameter: The shape must be fixed/],
    [() => nn.constant([1], ['one']), /value of 'constant' must be float32/],
    [({ x }) => nn.op('relu', [x]), /^op\('relu'\): The name/],
    [({ x }) => x.add(stranger), "'z' is an input of another model."],
    [() => 3, "The output 'y' must be a value, but it is 3."],
  ])('names the call and its cause: case %#', (make, message) => {
    const build = () => buildModel(INPUTS, (inputs) => ({ y: make(inputs) }));
    expect(build).toThrow(message);
    expect(build).toThrow(GradletError);
  });

  test('in the arguments of buildModel', () => {
    const same = ({ x }) => ({ y: x });
    expect(() => buildModel({ x: [-1, 4] }, same)).toThrow(/^input 'x': The shape must be an array of sizes/);
    expect(() => buildModel({ x: { type: 'float', dims: [4] } }, same)).toThrow(/^input 'x': The type must be one of/);
    expect(() => buildModel({ x: [4] }, ({ x }) => x)).toThrow(/outputs must be an object such as \{ logits \}/);
    expect(() => buildModel({ x: [4] }, ({ x }) => ({ x }))).toThrow(/name must be that of no input, but it is 'x'/);
    expect(() => buildModel({ x: [4] }, same, { seeds: 1 })).toThrow(/'seed'.*'seeds'/);
  });
});

describe('the entry', () => {
  const read = (name) => readFileSync(inRepository(`dist/${name}`), 'utf8');

  test('is under 15 kB with brotli, with its protobuf library', () => {
    expect(brotliCompressSync(read('gradlet-nn.min.mjs')).length).toBeLessThan(15_000);
  });

  test('adds nothing to the main one', () => {
    expect(read('gradlet.min.mjs')).not.toContain('transformerEncoderLayer');
  });

  test('writes the same file from CommonJS and from a script tag', () => {
    const expected = [...smallModel({ buildModel, nn }, { seed: 1 })];
    const script = runInNewContext(`${read('gradlet-nn.min.js')}; gradletNn`, { TextEncoder, TextDecoder });
    for (const library of [createRequire(import.meta.url)('gradlet/nn'), script])
      expect([...smallModel(library, { seed: 1 })]).toEqual(expected);
  });
});
