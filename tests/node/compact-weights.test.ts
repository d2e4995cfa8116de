// Products and gathers read 16-bit and quantized weights where they lie. Expected values come from plain loops.
import { InferenceSession, inspectModel, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { compactLayers, compactTables } from '../support/compact-weights.ts';
import {
  expectClose,
  expectSameTensors,
  floats,
  ints,
  onnxModel,
  randomFloats,
  seededRandom,
} from '../support/index.ts';

const random = seededRandom(11);

function multiply(rows, depth, columns, left, rightAt) {
  const result = new Float64Array(rows * columns);
  for (let k = 0; k < depth; k++) {
    for (let column = 0; column < columns; column++) {
      const weight = rightAt(k, column);
      for (let row = 0; row < rows; row++) result[row * columns + column] += left[row * depth + k] * weight;
    }
  }
  return result;
}

async function profileOf(session, work) {
  await session.startProfiling();
  const result = await work();
  return { result, steps: await session.endProfiling() };
}

// Blocks of a product end at 256 lines and 384 steps of the sum, and vector loops take 8 codes.
test.each([
  [[1, 33, 65]],
  [[3, 47, 23]],
  [[17, 64, 96]],
  [[5, 385, 257]],
  [[258, 40, 31]],
  [[2, 1100, 1]],
  [[2, 1, 1100]],
])('a product of %j and its input gradient', async (sizes) => {
  const [rows, depth, columns] = sizes;
  for (const { label, graph, weightAt } of compactLayers(random, sizes)) {
    const session = await TrainingSession.fromModel(onnxModel(graph), { loss: 'mse', trainable: ['shift'] });
    const feeds = { x: randomFloats(random, [rows, depth]), target: randomFloats(random, [rows, columns]) };
    const input = feeds.x.data.map((value, index) => value + graph.initializers.shift.data[index]);
    const y = multiply(rows, depth, columns, input, weightAt);
    const seed = y.map((value, index) => (2 * (value - feeds.target.data[index])) / y.length);
    const { steps } = await profileOf(session, () => session.runTrainStep(feeds));
    const gradient = multiply(rows, columns, depth, seed, (n, k) => weightAt(k, n));
    const [predicted, { shift }] = [await session.predict({ x: feeds.x }), await session.getGradients()];
    expect.soft(() => expectClose(predicted.y.data, y, 2e-5, 1e-5), label).not.toThrow();
    expect.soft(() => expectClose(shift.data, gradient, 2e-5, 1e-4), label).not.toThrow();
    if (Math.min(depth, columns) > 1)
      expect.soft(steps.filter(({ kernel }) => /^matmul .* of /.test(kernel)).length, label).toBe(2);
    expect
      .soft(steps.filter(({ kernel }) => kernel.startsWith('decode')).length, label)
      .toBeLessThan(depth > 1 && columns > 1 ? 1 : 3);
    await session.release();
  }
});

test.each([
  [300, 64],
  [301, 37],
])('a gather from %i rows of %i works on only those that it takes', async (size, width) => {
  const chosen = [0, size - 1, 17, 17, 129, 1];
  for (const { label, graph, rowAt } of compactTables(random, size, width)) {
    const session = await InferenceSession.create(onnxModel(graph));
    const { result, steps } = await profileOf(session, () => session.run({ ids: ints(chosen, [2, 3]) }));
    expect.soft(() => expectClose(result.y.data, chosen.flatMap(rowAt), 0), label).not.toThrow();
    expect.soft(steps[0].workingBytes, label).toBeLessThan(size * width);
    await session.release();
  }
});

test('every float16 is read exactly', async () => {
  const data = new Float16Array(Uint16Array.from({ length: 65536 }, (_, code) => code).buffer);
  const model = onnxModel({
    inputs: { ids: { type: 'int64', dims: [256] } },
    outputs: { y: { type: 'float32' } },
    initializers: { stored: { type: 'float16', dims: [256, 256], data } },
    nodes: [
      ['Cast', ['stored'], ['table'], { to: 1 }],
      ['Gather', ['table', 'ids'], ['y']],
    ],
  });
  const { y } = await (await InferenceSession.create(model)).run({ ids: ints([...Array(256).keys()]) });
  expect(y.data.findIndex((value, code) => !Object.is(value, data[code]))).toBe(-1);
});

test('an int4 weight is held packed', async () => {
  const model = onnxModel({
    opset: 21,
    outputs: { y: { type: 'float32' } },
    initializers: { codes: { type: 'int4', dims: [50, 41], data: new Uint8Array(1025).fill(0x7f) } },
    nodes: [['Cast', ['codes'], ['y'], { to: 1 }]],
  });
  expect((await inspectModel(model)).parameters).toMatchObject([{ name: 'codes', dims: [50, 41] }]);
  const { y } = await (await InferenceSession.create(model)).run({});
  expectClose(
    y.data,
    Array.from(y.data, (_, index) => (index % 2 ? 7 : -1)),
    0,
  );
});

describe('a frozen float16 weight is float32 to its user', () => {
  const size = 48;
  const stored = Float16Array.from(randomFloats(random, [size, size]).data);
  const declared = { type: 'float16', dims: ['batch', size] };
  const model = onnxModel({
    inputs: { x: declared },
    outputs: { y: declared },
    initializers: {
      gain: { type: 'float16', dims: [size], data: Float16Array.from(randomFloats(random, [size]).data) },
      weight: { type: 'float16', dims: [size, size], data: stored },
    },
    nodes: [
      ['Mul', ['x', 'gain'], ['h']],
      ['MatMul', ['h', 'weight'], ['y']],
    ],
  });
  const open = (options) => TrainingSession.fromModel(model, { loss: 'mse', trainable: ['gain'], ...options });
  const x = randomFloats(random, [2, size]);
  const kernelsOf = async (session) =>
    (await profileOf(session, () => session.predict({ x }))).steps.map(({ kernel }) => kernel).join();

  test('when it is read, and when the same numbers are written back', async () => {
    const session = await open();
    expect(await session.listParameters()).toMatchObject([{ type: 'float32' }, { type: 'float32', trainable: false }]);
    const { weight } = await session.getParameters(['weight']);
    expectSameTensors({ weight }, { weight: floats(Float32Array.from(stored), [size, size]) }, 0, 0);
    const flat = await session.getContiguousParameters(false);
    expectClose(flat.data.subarray(size), weight.data, 0);
    await session.setParameters({ weight });
    await session.loadParametersBuffer(flat.data, false);
    await session.loadCheckpoint(await session.saveCheckpoint());
    expect(await kernelsOf(session)).toContain('of float16');
  });

  test('when numbers that float16 cannot hold are set, saved and resumed', async () => {
    const session = await open();
    await session.predict({ x });
    const weight = randomFloats(random, [size, size]);
    await session.setParameters({ weight });
    const { gain } = await session.getParameters(['gain']);
    const input = x.data.map((value, index) => value * gain.data[index % size]);
    const expected = multiply(2, size, size, input, (k, n) => weight.data[k * size + n]);
    const checkpointState = await session.saveCheckpoint({ trainableOnly: true });
    const loaded = await open();
    await loaded.predict({ x });
    await loaded.loadCheckpoint(checkpointState);
    for (const each of [session, loaded, await open({ checkpointState })]) {
      expectSameTensors(await each.getParameters(['weight']), { weight }, 0, 0);
      expectClose((await each.predict({ x })).y.data, expected, 1e-5);
    }
  });
});
