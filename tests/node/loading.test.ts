import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { InferenceSession, inspectModel, TrainingSession } from 'gradlet';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fixture } from '../support/index.ts';

const model = readFileSync(fixture('mlp/model.onnx'));

async function serve(answer) {
  const server = createServer((_, response) => answer(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}/model.onnx`;
}

const sendStart = (response) =>
  response.writeHead(200, { 'Content-Length': model.length }).write(model.subarray(0, 100));

describe.each([
  ['fromModel', (source, options) => TrainingSession.fromModel(source, { loss: 'crossEntropy', ...options })],
  ["fromModel's session options", (source, options) => TrainingSession.fromModel(source, { loss: 'mse' }, options)],
  ['InferenceSession', (source, options) => InferenceSession.create(source, options)],
  ['inspectModel', inspectModel],
])('%s', (_, load) => {
  test('reports progress as the bytes arrive', async () => {
    let open;
    const url = await serve((response) => {
      open = response;
      sendStart(response);
    });
    const reports = [];
    await load(url, { onProgress: (report) => reports.push(report) === 1 && open.end(model.subarray(100)) });
    const total = model.length;
    expect([reports[0], reports.at(-1)]).toEqual([100, total].map((loaded) => ({ file: 'model', loaded, total })));
  });

  test('a signal ends a stalled download', async () => {
    let closed;
    const url = await serve((response) => {
      closed = once(response, 'close');
      sendStart(response);
    });
    const stopper = new AbortController();
    await expect(load(url, { signal: stopper.signal, onProgress: () => stopper.abort('enough') })).rejects.toBe(
      'enough',
    );
    await closed;
    await expect(load(model, { signal: stopper.signal })).rejects.toBe('enough');
  });
});

test("a compressed answer's length is not taken for the file's", async () => {
  const packed = gzipSync(model);
  const url = await serve((response) =>
    response.writeHead(200, { 'Content-Encoding': 'gzip', 'Content-Length': packed.length }).end(packed),
  );
  const totals = [];
  await inspectModel(url, { onProgress: ({ total }) => totals.push(total) });
  expect([totals[0], totals.at(-1)]).toEqual([undefined, model.length]);
});

test('each artifact is reported', async () => {
  const [checkpointState, trainModel] = [fixture('mlp/checkpoint'), fixture('mlp/training_model.onnx')];
  const loaded = {};
  await TrainingSession.create(
    { checkpointState, trainModel },
    { onProgress: (report) => Object.assign(loaded, { [report.file]: report.loaded }) },
  );
  expect(loaded).toEqual({ checkpoint: statSync(checkpointState).size, 'training model': statSync(trainModel).size });
});

test('a callback that throws ends the loading with its error', async () => {
  const onProgress = () => {
    throw new RangeError('mine');
  };
  await expect(inspectModel(new Blob([model]), { onProgress })).rejects.toThrow(new RangeError('mine'));
});
