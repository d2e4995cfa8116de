// The device itself: its limits, its absence and its loss, buffers that users hold, and the worker.
import { TrainingSession } from 'gradlet';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  batchFor,
  dropoutModel,
  expectClose,
  expectError,
  expectSameTensors,
  floats,
  lossOf,
  onnxModel,
  randomFloats,
  seededRandom,
} from '../support/index.ts';
import { gpuPage, HAS_BROWSER, ON_GPU } from './remote.ts';

const OR_WASM = { executionProviders: ['webgpu', 'wasm'] };
const OPTIONS = { loss: 'crossEntropy', seed: 1 };
const MSE = { loss: 'mse', optimizer: { type: 'sgd', learningRate: 0.5 } };
const batch = batchFor('mlp', 1);

/** Element-wise layers, whose weights are all of one size. */
function chainModel(layers, width) {
  const random = seededRandom(1);
  const numbers = Array.from({ length: layers }, (_, index) => index);
  return onnxModel({
    inputs: { x0: { type: 'float32', dims: ['batch', width] } },
    outputs: { [`x${layers}`]: { type: 'float32', dims: ['batch', width] } },
    initializers: Object.fromEntries(numbers.map((i) => [`w${i}`, randomFloats(random, [width], 0.5, 1.5)])),
    nodes: numbers.flatMap((i) => [
      ['Mul', [`x${i}`, `w${i}`], [`y${i}`]],
      ['Tanh', [`y${i}`], [`x${i + 1}`]],
    ]),
  });
}

const chainBatch = (...dims) => ({
  x0: randomFloats(seededRandom(2), dims),
  target: randomFloats(seededRandom(3), dims),
});

describe.runIf(HAS_BROWSER)('without an adapter', () => {
  const page = gpuPage([]);

  test('webgpu alone is an error that says why', () =>
    expectError(page.fromModel(dropoutModel(), OPTIONS), 5, /^WebGPU is not available: the browser offers no adapter/));

  test('with wasm after it, that runs, and a warning says why', async () => {
    const session = await page.fromModel(dropoutModel(), OPTIONS, OR_WASM);
    expect(session.executionProvider).toBe('wasm');
    expect(lossOf(await session.step(batch))).toBeGreaterThan(0);
    expect(page.warnings.join()).toMatch(/'wasm' is used in place of 'webgpu'.*no adapter/);
  });

  test('Node has none either', () =>
    expectError(TrainingSession.fromModel(dropoutModel(), OPTIONS, ON_GPU), 5, /there is no navigator\.gpu/));
});

describe('with an adapter', () => {
  const gpu = gpuPage();

  async function lowerLimits(limits) {
    await gpu.inPage(({ useDevice }, lower) => useDevice(lower), limits);
    onTestFinished(() => gpu.inPage(({ useDevice }) => useDevice()));
  }

  test('small buffers, few bindings and few workgroups give the same result', async () => {
    await lowerLimits({
      maxStorageBufferBindingSize: 10_000,
      maxStorageBuffersPerShaderStage: 5,
      maxComputeWorkgroupsPerDimension: 3,
    });
    const [model, feeds] = [chainModel(5, 701), chainBatch(3, 701)];
    const sessions = [await gpu.fromModel(model, MSE), await TrainingSession.fromModel(model, MSE)];
    const { buffers } = await gpu.traffic(async () => {
      for (const session of [...sessions, ...sessions]) await session.step(feeds);
    });
    expect(buffers).toBeGreaterThan(10);
    expectSameTensors(await sessions[0].getParameters(), await sessions[1].getParameters(), 1e-6, 0);

    await expectError(
      sessions[0].step(chainBatch(4, 701)),
      6,
      /takes 11216 bytes, but the GPU's buffers hold at most 9984/,
    );
    expectClose([lossOf(await sessions[0].step(feeds))], [lossOf(await sessions[1].step(feeds))], 1e-6);
  });

  test('a weight that no buffer can hold is an error, or a reason to fall back', async () => {
    await lowerLimits({ maxBufferSize: 4096 });
    await expectError(gpu.fromModel(chainModel(1, 2000), MSE), 6, /takes 8000 bytes/);
    expect((await gpu.fromModel(chainModel(1, 2000), MSE, OR_WASM)).executionProvider).toBe('wasm');
    expect(gpu.warnings.join()).toMatch(/in place of 'webgpu'.*takes 8000 bytes/);
  });

  test('release frees every buffer', async () => {
    const { buffers } = await gpu.traffic(async () => {
      const session = await gpu.fromModel(chainModel(2, 5), MSE, { ...ON_GPU, enableProfiling: true });
      for (let size = 2; size < 20; size++) await session.predict({ x0: chainBatch(4 * size, 5).x0 });
      await session.step(chainBatch(2, 5));
      await session.saveCheckpoint();
      await session.release();
    });
    expect(buffers).toBe(0);
  });

  test('a lost device rejects the pending calls, and a checkpoint resumes on a new one', async () => {
    const [model, feeds] = [chainModel(2, 5), chainBatch(2, 5)];
    const session = await gpu.fromModel(model, MSE);
    await session.step(feeds);
    const checkpointState = await session.saveCheckpoint();
    const expected = await session.step(feeds);
    const errors = await gpu.inPage(
      async ({ env, sessions }, id, given) => {
        const calls = [sessions[id].step(given), sessions[id].getParameters()].map((call) => call.catch(String));
        await new Promise((done) => queueMicrotask(done));
        env.webgpu.device.destroy();
        return Promise.all(calls);
      },
      session.id,
      feeds,
    );
    expect(errors).toEqual(Array(2).fill(expect.stringMatching(/^GradletError: The GPU device was lost.*checkpoint/)));
    await expectError(session.saveCheckpoint(), 5, /device was lost/);
    await session.release();
    const resumed = await gpu.fromModel(model, { ...MSE, checkpointState });
    expect(await resumed.step(feeds)).toEqual(expected);
    await gpu.inPage(({ useDevice }) => useDevice());
  });

  test('exhausted memory rejects the call', async () => {
    const session = await gpu.fromModel(chainModel(2, 5), MSE);
    const message = await gpu.inPage(
      async ({ env, sessions }, id, given) => {
        // No test machine can be relied on to run out, so the device is made to say that it has.
        const { device } = env.webgpu;
        device.popErrorScope = async () => {
          delete device.popErrorScope;
          await device.popErrorScope();
          return new GPUOutOfMemoryError('no room');
        };
        return sessions[id].step(given).catch(({ code, message }) => `${code} ${message}`);
      },
      session.id,
      chainBatch(2, 5),
    );
    expect(message).toMatch(/^6 The GPU ran out of memory: no room.*checkpoint/);
    await session.release();
  });

  describe('tensors on the GPU', () => {
    const x0 = floats([0.1, -0.2, 0.3, 0.4, -0.5, 0.6], [2, 3]);
    const model = chainModel(1, 3);

    test('go in and come out without passing through the CPU', async () => {
      const expected = await (await gpu.inference(model)).run({ x0 });
      const twice = await (await gpu.inference(model)).run({ x0: expected.x1 });
      const outcome = await gpu.inPage(
        async ({ env, InferenceSession, Tensor, ON_GPU, seen }, file, input) => {
          const session = await InferenceSession.create(file, { ...ON_GPU, preferredOutputLocation: 'gpu-buffer' });
          const { device } = env.webgpu;
          const tensor = (usage) =>
            Tensor.fromGpuBuffer(device.createBuffer({ size: 32, usage }), { dataType: 'float32', dims: [2, 3] });
          const [fed, bound] = [
            tensor(GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST),
            tensor(GPUBufferUsage.STORAGE),
          ];
          device.queue.writeBuffer(fed.gpuBuffer, 0, input.data);
          const { x1: made } = await session.run({ x0: fed });
          const before = { ...seen };
          const { x1: returned } = await session.run({ x0: fed }, { x1: bound });
          const { x1: chained } = await session.run({ x0: returned });
          const moved = [seen.bytesUp - before.bytesUp, seen.bytesDown - before.bytesDown];
          const location = made.location;
          await Promise.all([made.getData(true), chained.getData(true)]);
          return { made, chained, location, moved, isBound: returned === bound };
        },
        model,
        x0,
      );
      // Only the two statuses come back.
      expect(outcome).toEqual({
        made: expected.x1,
        chained: twice.x1,
        location: 'gpu-buffer',
        moved: [0, 32],
        isBound: true,
      });
    });

    test('that are destroyed, too small or out of place fail only their call', async () => {
      const session = await gpu.fromModel(model, MSE);
      const messages = await gpu.inPage(async ({ env, Tensor, sessions }, id) => {
        const tensor = (size, dims) => {
          const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC;
          return Tensor.fromGpuBuffer(env.webgpu.device.createBuffer({ size, usage }), { dataType: 'float32', dims });
        };
        const destroyed = tensor(32, [2, 3]);
        destroyed.gpuBuffer.destroy();
        const calls = [
          sessions[id].predict({ x0: destroyed }),
          sessions[id].predict({ x0: tensor(16, [2, 3]) }),
          sessions[id].setParameters({ w0: tensor(16, [3]) }),
        ];
        return Promise.all(calls.map((call) => call.catch(({ message }) => message)));
      }, session.id);
      const unusable = expect.stringMatching(/^Cannot use the buffer of a float32 tensor with dims \[2, 3\]/);
      expect(messages).toEqual([unusable, unusable, expect.stringMatching(/'w0' must be on the CPU/)]);
      expect((await session.predict({ x0 })).x1.dims).toEqual([2, 3]);
    });
  });

  test.runIf(HAS_BROWSER)('the worker trains on a device of its own, whose buffers cannot leave it', async () => {
    await gpu.inPage(({ env }) => void Object.assign(env.wasm, { proxy: true }));
    onTestFinished(() => gpu.inPage(({ env }) => void Object.assign(env.wasm, { proxy: false })));
    const [model, feeds] = [chainModel(2, 5), chainBatch(2, 5)];
    const sessions = [await gpu.fromModel(model, MSE), await TrainingSession.fromModel(model, MSE)];
    const { submits } = await gpu.traffic(() =>
      Promise.all(sessions.map((session) => session.fit(feeds, { epochs: 3 }))),
    );
    expect([sessions[0].executionProvider, submits]).toEqual(['webgpu', 0]);
    expectSameTensors(await sessions[0].getParameters(), await sessions[1].getParameters());
    await expectError(
      gpu.inference(model, { ...ON_GPU, preferredOutputLocation: 'gpu-buffer' }),
      2,
      /cannot leave the worker/,
    );
  });

  test('no name from a model reaches a shader', async () => {
    const name = 'x */ } fn main() {} // marker';
    const model = onnxModel({
      inputs: { [name]: { type: 'float32', dims: [3] } },
      outputs: { [`${name}!`]: {} },
      nodes: [['Cosh', [name], [`${name}!`], {}, name]],
    });
    const sources = await gpu.inPage(
      async ({ env, InferenceSession, ON_GPU }, file, feeds) => {
        const { device } = env.webgpu;
        const codes = [];
        device.createShaderModule = (descriptor) => {
          codes.push(descriptor.code);
          return GPUDevice.prototype.createShaderModule.call(device, descriptor);
        };
        await (await InferenceSession.create(file, ON_GPU)).run(feeds);
        delete device.createShaderModule;
        return codes;
      },
      model,
      { [name]: floats([1, 2, 3]) },
    );
    expect(sources).toEqual([expect.not.stringContaining('marker')]);
  });
});
