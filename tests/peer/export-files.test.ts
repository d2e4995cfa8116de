// The files of exportFiles run in the current stock ONNX Runtime.
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import { compactLayers } from '../support/compact-weights.ts';
import { expectError, expectSameTensors, onnxModel, randomFloats, seededRandom } from '../support/index.ts';

const stock = loadStockRuntime();
const random = seededRandom(2);

/** Moves every initializer of `graph` into one file of external data. */
function withExternalData(graph) {
  const pieces = [];
  const initializers = Object.entries(graph.initializers).map(([name, { type, dims, data }]) => {
    const offset = pieces.reduce((sum, piece) => sum + piece.byteLength, 0);
    pieces.push(data);
    return [name, { type, dims, sideFile: { location: 'source.bin', offset, length: data.byteLength } }];
  });
  const model = onnxModel({ ...graph, opset: 21, initializers: Object.fromEntries(initializers) });
  return { model, externalData: [{ path: 'source.bin', data: new Blob(pieces) }] };
}

async function runInStock(files, feeds) {
  const [[, model], ...others] = Object.entries(files);
  const externalData = [];
  for (const [path, blob] of others) externalData.push({ path, data: await blob.bytes() });
  return (await stock.InferenceSession.create(await model.bytes(), { externalData })).run(feeds);
}

const sizes = [3, 96, 64];
const feeds = { x: randomFloats(random, [3, 96]), target: randomFloats(random, [3, 64]) };
const layers = [...compactLayers(random, sizes)].filter(({ label }) =>
  /^(float16|int8 by column, 3|int4 in blocks of rows, 3|MatMulNBits {"bits":4,"block":32)/.test(label),
);

test.each(layers)('external data stays external, with adapters on $label', async ({ graph, label }) => {
  const { model, externalData } = withExternalData(graph);
  const options = { loss: 'mse', lora: { rank: 2 }, optimizer: { learningRate: 0.05 }, externalData };
  const session = await TrainingSession.fromModel(model, options);
  for (let step = 0; step < 3; step++) await session.step(feeds);
  const files = await session.exportFiles({ name: 'tuned.onnx' });
  expect(Object.keys(files)).toEqual(['tuned.onnx', 'tuned.onnx_data']);
  expect(files['tuned.onnx'].size).toBeLessThan(files['tuned.onnx_data'].size);
  // The merged weights are rounded to float16, and ONNX Runtime may quantize the activations.
  const tolerance = /^(float16|int)/.test(label) ? 0.03 : 1e-4;
  const inStock = await runInStock(files, { x: feeds.x });
  expectSameTensors(inStock, await session.predict({ x: feeds.x }), tolerance);
  const whole = await runInStock({ model: new Blob([await session.exportModel()]) }, { x: feeds.x });
  expectSameTensors(inStock, whole, 1e-6);
});

test.each([0, 1])('a weight of several pieces is merged as a whole is, with transB %i', async (transB) => {
  const [inputs, outputs] = [1031, 1101];
  const model = onnxModel({
    inputs: { x: { type: 'float32', dims: [2, inputs] } },
    outputs: { y: { type: 'float32', dims: [2, outputs] } },
    initializers: { w: randomFloats(random, transB ? [outputs, inputs] : [inputs, outputs], -0.1, 0.1) },
    nodes: [['Gemm', ['x', 'w'], ['y'], { transB }]],
  });
  const session = await TrainingSession.fromModel(model, { loss: 'mse', lora: { rank: 2 } });
  await session.setParameters({ 'w.lora_B': randomFloats(random, [outputs, 2]) });
  const files = await session.exportFiles();
  expect(Object.keys(files)).toEqual(['model.onnx']);
  expect(Buffer.from(await files['model.onnx'].bytes()).equals(await session.exportModel())).toBe(true);
  const x = randomFloats(random, [2, inputs]);
  expectSameTensors(await runInStock(files, { x }), await session.predict({ x }), 1e-4);
});

test('the files keep the weights of the moment, and their names may have a folder', async () => {
  const { model, externalData } = withExternalData(layers[0].graph);
  const session = await TrainingSession.fromModel(model, { loss: 'mse', externalData });
  const before = await session.predict({ x: feeds.x });
  const [files] = await Promise.all([session.exportFiles({ name: 'onnx/model.onnx' }), session.step(feeds)]);
  await expectError(session.exportFiles({ name: '' }), 2, /must not be empty/);
  await session.release();
  const reopened = await InferenceSession.create(files['onnx/model.onnx'], {
    externalData: [{ path: 'model.onnx_data', data: files['onnx/model.onnx_data'] }],
  });
  expectSameTensors(await reopened.run({ x: feeds.x }), before);
});
