import { mkdtempSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InferenceSession, inspectModel } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../tools/serve.ts';

test('the option cache keeps the files of one load, and leaves other loads alone', async () => {
  const model = Buffer.from(buildModel({ x: ['batch', 2] }, ({ x }) => ({ y: nn.linear(2, 2)(x) })));
  let requests = 0;
  const { url, server } = await serve(async () => {
    requests++;
    return model;
  }, {});
  onTestFinished(() => void server.close());
  const cache = mkdtempSync(join(tmpdir(), 'gradlet-cache-'));
  await inspectModel(`${url}model.onnx`, { cache });
  await InferenceSession.create(`${url}model.onnx`, { cache });
  expect([requests, readdirSync(cache).length]).toEqual([1, 2]);
  await InferenceSession.create(`${url}model.onnx`);
  expect(requests).toBe(2);
});
