// Compact weights against the CPU, and large weights that only the GPU holds.
import { InferenceSession, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { compactLayers, compactTables } from '../support/compact-weights.ts';
import {
  expectSameTensors,
  floats,
  gradientsOn,
  ints,
  onnxModel,
  randomFloats,
  seededRandom,
} from '../support/index.ts';
import { gpuPage } from './remote.ts';

const gpu = gpuPage();
const random = seededRandom(9);

// The first sizes are read four at a time, the second one by one, and the third have a thread for each result. Each
// takes a third of the forms, since a software adapter compiles slowly.
const layers = [
  [5, 96, 68],
  [3, 67, 35],
  [1, 65, 36],
].flatMap((sizes, turn) => [...compactLayers(random, sizes)].filter((_, index) => index % 3 === turn));

test.each(layers)('$label and its input gradient', async ({ graph }) => {
  const [model, options] = [onnxModel(graph), { loss: 'mse', trainable: ['shift'], optimizer: { type: 'sgd' } }];
  const feeds = { x: randomFloats(random, graph.inputs.x.dims), target: randomFloats(random, graph.outputs.y.dims) };
  const session = await gpu.fromModel(model, options);
  const expected = await gradientsOn(await TrainingSession.fromModel(model, options), feeds);
  expectSameTensors(await gradientsOn(session, feeds), expected, 2e-5);
  await session.release();
});

test.each([64, 37])('gathers from tables %i wide', async (width) => {
  const feeds = { ids: ints([0, 99, 17, 17], [2, 2]) };
  for (const { graph, label } of compactTables(random, 100, width)) {
    const session = await gpu.inference(onnxModel(graph));
    const [actual, expected] = [
      await session.run(feeds),
      await (await InferenceSession.create(onnxModel(graph))).run(feeds),
    ];
    expect.soft(() => expectSameTensors(actual, expected, 0, 0), label).not.toThrow();
    await session.release();
  }
});

describe('weights that only the GPU holds', () => {
  const size = 191;
  const matrix = () => randomFloats(random, [size, size], -0.1, 0.1);
  const halves = () => ({ type: 'float16', dims: [size, size], data: Float16Array.from(matrix().data) });
  const declared = { type: 'float32', dims: ['batch', size] };
  // The rule that looks for masks has to read `padded` far beyond its start.
  const padded = floats(matrix().data.fill(0, 0, 100 * size), [size, size]);
  const model = onnxModel({
    inputs: { x: declared },
    outputs: { y: declared },
    initializers: { first: matrix(), 'half.weight': halves(), 'trained.weight': halves(), padded },
    nodes: [
      ['Cast', ['half.weight'], ['second'], { to: 1 }],
      ['Cast', ['trained.weight'], ['third'], { to: 1 }],
      ['MatMul', ['x', 'first'], ['a']],
      ['MatMul', ['a', 'second'], ['b']],
      ['MatMul', ['b', 'third'], ['c']],
      ['MatMul', ['c', 'padded'], ['y']],
    ],
  });
  const feeds = { x: randomFloats(random, [2, size]), target: randomFloats(random, [2, size]) };
  const optimizer = { type: 'sgd', learningRate: 0.5, momentum: 0.9 };
  const options = { loss: 'mse', trainable: ['first', 'trained.weight'], optimizer, seed: 1 };
  const runExport = async (file) => (await InferenceSession.create(file)).run({ x: feeds.x });

  test('train, are read and set, and resume from a checkpoint', async () => {
    const sessions = [await gpu.fromModel(model, options), await TrainingSession.fromModel(model, options)];
    const values = { 'half.weight': matrix(), padded: matrix() };
    const onBoth = async (work) => expectSameTensors(await work(sessions[0]), await work(sessions[1]));
    for (let step = 0; step < 2; step++) await onBoth((session) => session.step(feeds));
    await onBoth((session) => session.getParameters());
    await onBoth((session) => session.getGradients());
    for (const session of sessions) await session.setParameters(values);
    await onBoth((session) => session.step(feeds));

    const checkpointState = await sessions[0].saveCheckpoint({ trainableOnly: true });
    const [resumed, loaded] = [
      await gpu.fromModel(model, { ...options, checkpointState }),
      await gpu.fromModel(model, options),
    ];
    await loaded.step(feeds);
    await loaded.loadCheckpoint(checkpointState);
    await sessions[1].step(feeds);
    for (const session of [sessions[0], resumed, loaded]) {
      await session.step(feeds);
      expectSameTensors(await session.getParameters(), await sessions[1].getParameters());
      await session.release();
    }
  });

  test('are exported with their adapters merged', async () => {
    const adapted = { loss: 'mse', lora: { rank: 2 }, optimizer, seed: 1 };
    const sessions = [await gpu.fromModel(model, adapted), await TrainingSession.fromModel(model, adapted)];
    for (const session of sessions) await session.step(feeds);
    const file = await sessions[0].exportModel();
    expectSameTensors(await runExport(file), await runExport(await sessions[1].exportModel()), 1e-3);
    const asFile = await gpu.inPage(async ({ sessions }) =>
      (await sessions.at(-1).exportFiles())['model.onnx'].bytes(),
    );
    expect(Buffer.from(asFile).equals(file)).toBe(true);
    await sessions[0].release();
  });

  test("leave WebAssembly's memory small", async () => {
    const [count, width] = [24, 1024];
    const names = Array.from({ length: count }, (_, index) => `w${index}`);
    const tensorAt = (index) => ({
      type: 'float32',
      dims: [width, width],
      sideFile: { location: 'weights', offset: 4 * index * width * width },
    });
    const wide = { type: 'float32', dims: [1, width] };
    const large = onnxModel({
      inputs: { h0: wide },
      outputs: { [`h${count}`]: wide },
      initializers: Object.fromEntries(names.map((name, index) => [name, tensorAt(index)])),
      nodes: names.map((name, index) => ['MatMul', [`h${index}`, name], [`h${index + 1}`]]),
    });
    const grown = await gpu.inPage(
      async ({ TrainingSession, Tensor, ON_GPU }, file, size, copies) => {
        let bytes = 0;
        const { grow } = WebAssembly.Memory.prototype;
        WebAssembly.Memory.prototype.grow = function (pages) {
          bytes += pages * 65536;
          return grow.call(this, pages);
        };
        const data = new Blob([
          Float32Array.from({ length: size * size }, (_, index) => Math.sin(index * index) / size),
        ]);
        const externalData = [{ path: 'weights', data: new Blob(Array(copies).fill(data)) }];
        const session = await TrainingSession.fromModel(file, { loss: 'mse', externalData, trainable: ['w0'] }, ON_GPU);
        await session.exportFiles();
        await session.runTrainStep(
          Object.fromEntries(
            session.trainingInputNames.map((name) => [name, new Tensor(new Float32Array(size), [1, size])]),
          ),
        );
        await session.release();
        WebAssembly.Memory.prototype.grow = grow;
        return bytes;
      },
      large,
      width,
      count,
    );
    expect(grown).toBeLessThan((4 * count * width * width) / 2);
  });
});
