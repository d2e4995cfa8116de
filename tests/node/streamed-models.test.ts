// A model's tensors go to their places as its files arrive, and external data must be what the model declares.
import { createServer } from 'node:http';
import { InferenceSession } from 'gradlet';
import { onTestFinished, test } from 'vitest';
import { expectClose, expectError, floats, onnxModel, randomFloats, seededRandom } from '../support/index.ts';

const random = seededRandom(3);
const SIZE = 40_001;
const adding = (initializers) =>
  onnxModel({
    inputs: { x: { type: 'float32', dims: [1] } },
    outputs: { y: { type: 'float32' } },
    initializers,
    nodes: [['Sum', ['x', ...Object.keys(initializers)], ['y']]],
  });
const run = async (source, options) => (await InferenceSession.create(source, options)).run({ x: floats([0]) });

test('large tensors arrive whole, wherever the file is cut into pieces', async () => {
  const [a, b] = [randomFloats(random, [SIZE]), randomFloats(random, [SIZE])];
  const model = adding({ a, b });
  for (const size of [1001, 65_537, 4 * SIZE + 30, 4 * SIZE + 77]) {
    const pieces = Array.from({ length: Math.ceil(model.length / size) }, (_, index) =>
      model.slice(index * size, (index + 1) * size),
    );
    const expected = a.data.map((value, index) => value + b.data[index]);
    expectClose((await run(new Blob(pieces))).y.data, expected, 0);
  }
  await expectError(run(new Blob([model.slice(0, 70_000), model.slice(70_000, 100_000)])), 7, /cut off/);
});

const external = (sideFile) =>
  adding({ w: { type: 'float32', dims: [4], sideFile: { location: 'weights', ...sideFile } } });
const given = (data) => ({ externalData: [{ path: 'weights', data }] });

test('a page that is served in place of external data is an error', async () => {
  const server = createServer((request, response) =>
    response.end(request.url === '/model.onnx' ? external() : '<!DOCTYPE html><title>Café</title><div id="app"></div>'),
  );
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
  onTestFinished(() => void server.close().closeAllConnections());
  const address = `http://127.0.0.1:${server.address().port}/model.onnx`;
  await expectError(run(address), 2, /'weights' should hold 16 bytes of weights, but it is 55 bytes of text/);
});

test.each(['{"error":"Entry not found"}', 'version https://git-lfs.github.com/spec/v1\n'])('and so is %j', (text) =>
  expectError(run(external(), given(new TextEncoder().encode(text))), 2, /bytes of text/),
);

test('external data may be longer, as a file that models share is, but not shorter or of another length', async () => {
  const data = new Uint8Array(Float32Array.of(1, 2, 3, 4, 5, 6).buffer);
  expectClose((await run(external({ offset: 4, length: 16 }), given(data))).y.data, [2, 3, 4, 5], 0);
  await expectError(run(external({ offset: 12 }), given(data)), 2, /needs 16 bytes at offset 12 .* only 24/);
  await expectError(run(external({ length: 24 }), given(data)), 7, /'w' is unusable: .* takes 16 bytes, but 24/);
});
