// Matrix products against the CPU's, in each tiling and in mixed precision.
import { InferenceSession, TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  expectClose,
  expectError,
  expectSameTensors,
  fixture,
  floats,
  gradientsOn,
  randomFloats,
  readArtifacts,
  seededRandom,
} from '../support/index.ts';
import { comparisonsOn, constant, modelOf } from './cases.ts';
import { gpuPage, HAS_BROWSER, ON_GPU } from './remote.ts';

const gpu = gpuPage();
const random = seededRandom(6);
const noise = (...dims) => randomFloats(random, dims);
const { expectSameOnBoth, expectSameGradients } = comparisonsOn(gpu, noise);

describe('matrix products', () => {
  test.each([
    [1, 5, 131],
    [130, 300, 1],
    [2, 1, 2],
    [7, 15, 5],
    [64, 16, 64],
    [65, 17, 63],
    [68, 36, 68],
    [129, 8, 12],
    [9, 777, 6],
  ])('of %i by %i by %i, with an epilogue', (rows, depth, columns) =>
    expectSameOnBoth(
      [
        ['Relu', [['Gemm', [noise(rows, depth), noise(depth, columns), noise(columns)]]]],
        ['Gemm', [noise(depth, rows), noise(columns, depth)], { transA: 1, transB: 1 }],
      ],
      1e-4,
    ),
  );

  test('in batches, with broadcasting', () => expectSameOnBoth([['MatMul', [noise(2, 3, 5, 8), noise(3, 8, 12)]]]));

  test.each([
    ['strided and padded', [2, 3, 9, 7], [5, 3, 3, 2], { strides: [2, 1], pads: [1, 0, 1, 1] }],
    ['grouped', [1, 8, 5, 5], [8, 4, 2, 2], { group: 2 }],
    ['depthwise', [3, 8, 12, 12], [8, 1, 3, 3], { group: 8, pads: [1, 1, 1, 1] }],
  ])('a %s convolution and its gradients', (_, image, filters, attributes) =>
    expectSameGradients([
      'Conv',
      [['Mul', [noise(...image), constant(noise(...image))]], constant(noise(...filters))],
      attributes,
    ]),
  );
});

describe('tilings', () => {
  async function useTilings(tilings) {
    const set = (wish) => gpu.inPage(({ env }, given) => void Object.assign(env.webgpu, { tilings: given }), wish);
    await set(tilings);
    onTestFinished(() => set(undefined));
  }
  const { model, feeds } = modelOf([['Gemm', [noise(133, 70), noise(70, 140), noise(140)]]]);
  const runOnGpu = async () => (await gpu.inference(model)).run(feeds);

  test('each has a shader of its own, and all give the same bits', async () => {
    const results = [];
    for (const tiling of [0, 1, 2, 3, 4]) {
      await useTilings([tiling, tiling]);
      const { pipelines } = await gpu.traffic(async () => results.push(await runOnGpu()));
      if (tiling > 0) expect(pipelines).toBe(1);
    }
    expectSameTensors(results[0], await (await InferenceSession.create(model)).run(feeds));
    for (const result of results) expect(result).toEqual(results[0]);
  });

  test.each([[[0, 5]], [[-1, 0]], [[0.5, 1]], ['fast']])('%j is refused', async (tilings) => {
    await useTilings(tilings);
    await expectError(gpu.inference(model), 2, /env\.webgpu\.tilings must be/);
  });

  test.runIf(HAS_BROWSER)('a real GPU is timed once, and its next device remembers', async () => {
    const dispatchesToOpen = async () => {
      await gpu.inPage(async ({ useDevice, env }) => {
        // Small buffers make the trials small.
        await useDevice({ maxStorageBufferBindingSize: 200_000 });
        Object.defineProperty(env.webgpu.device, 'adapterInfo', {
          value: { vendor: 'mock', isFallbackAdapter: false },
        });
      });
      return (await gpu.traffic(() => gpu.inference(model))).dispatches;
    };
    const expected = await runOnGpu();
    onTestFinished(() => gpu.useFeatures());
    expect(await dispatchesToOpen()).toBeGreaterThan(8);
    expect(await dispatchesToOpen()).toBe(0);
    expect(await runOnGpu()).toEqual(expected);
  });
});

describe.each([[['shader-f16']], [[]]])('mixed precision with the features %j', (features) => {
  const MIXED = { ...ON_GPU, precision: 'mixed' };
  const rounded = ({ data, dims }) => floats(data.map(Math.f16round), dims);

  test('multiplies float16 operands, and sums in float32', async () => {
    await gpu.useFeatures(features);
    // These lie just beside a float16 number, so a device may round either to the nearest or toward 0.
    const [a, b] = [noise(40, 600), noise(600, 36)].map(rounded);
    const [nearA, nearB] = [a, b].map(({ data, dims }) =>
      floats(
        data.map((x) => x * (1 + 2 ** -13)),
        dims,
      ),
    );
    const exact = modelOf([['MatMul', [a, b]]]);
    const expected = await (await InferenceSession.create(exact.model)).run(exact.feeds);
    const { model, feeds } = modelOf([['MatMul', [nearA, nearB]]]);
    expectSameTensors(await (await gpu.inference(model, MIXED)).run(feeds), expected, 2e-5, 0);
  });

  test('keeps gradients that are far below or above what float16 holds', async () => {
    await gpu.useFeatures(features);
    const { model, feeds } = modelOf([
      ['MatMul', [['MatMul', [noise(40, 36), constant(noise(36, 36))]], constant(noise(36, 36))]],
    ]);
    const batch = { ...feeds, target: noise(40, 36) };
    for (const scale of [1e-9, 1e9]) {
      const options = { loss: { type: 'mse', scale } };
      const actual = await gradientsOn(await gpu.fromModel(model, options, MIXED), batch);
      const expected = await gradientsOn(await TrainingSession.fromModel(model, options), batch);
      for (const [name, { data }] of Object.entries(expected)) expectClose(actual[name].data, data, 2e-3 * scale, 2e-3);
    }
  });
});

test('a step that overflows float16 says to try float32', async () => {
  const model = buildModel({ x: ['batch', 32] }, ({ x }) => ({ y: nn.linear(32, 32)(x) }), { seed: 1 });
  const session = await gpu.fromModel(model, { loss: 'mse' }, { ...ON_GPU, precision: 'mixed' });
  const large = floats(new Float32Array(32 * 32).fill(1e5), [32, 32]);
  await expectError(session.step({ x: large, target: large }), 1, /without precision 'mixed'/);
});

test('mixed precision is refused for artifacts, and so is one that does not exist', async () => {
  const artifacts = readArtifacts(fixture('mlp'));
  await expectError(gpu.create(artifacts, { ...ON_GPU, precision: 'mixed' }), 2, /needs a plain model/);
  await expectError(
    gpu.create(artifacts, { ...ON_GPU, precision: 'half' }),
    2,
    /'float32' or 'mixed', but it is 'half'/,
  );
});
