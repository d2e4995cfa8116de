// Models from a mock hub, from a URL and from memory.

import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { sizeOfDownload } from 'gradlet/tasks';
import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../tools/serve.ts';
import { create, MODELS, newFolder, tickets } from './support.ts';

async function startHub() {
  const requests = [];
  const { url, server } = await serve((path) => {
    requests.push(path);
    return readFile(MODELS + path.replace(/^\/acme\/(\w+)\/resolve\/v2/, '/$1'));
  }, {});
  onTestFinished(() => void server.close());
  return { url, requests };
}

test('each file of a hub is fetched once, with progress', async () => {
  const { url, requests } = await startHub();
  const finished = new Set();
  const onProgress = ({ stage, file, loaded, total }) => stage === 'loading' && loaded === total && finished.add(file);
  const options = { hub: url, revision: 'v2', cache: newFolder(), dtype: 'q8', onProgress };
  for (let round = 0; round < 2; round++) {
    const trainer = await create('text-classification', 'acme/encoder', options);
    await trainer.fit(tickets(4), { epochs: 1 });
    expect(await (await trainer.files())['README.md'].text()).toMatch(/base_model: "acme\/encoder".*- billing/s);
  }
  const files = ['config.json', 'onnx/model_quantized.onnx', 'tokenizer.json', 'tokenizer_config.json'];
  expect([requests, [...finished]]).toEqual([files.map((file) => `/acme/encoder/resolve/v2/${file}`), files]);
});

test('the size of a download is known before it, and nothing is missing after it', async () => {
  const options = { hub: (await startHub()).url, revision: 'v2', cache: newFolder() };
  const total = ['onnx/model.onnx', 'tokenizer.json'].reduce(
    (sum, file) => sum + statSync(`${MODELS}/encoder/${file}`).size,
    0,
  );
  expect(await sizeOfDownload('text-classification', 'acme/encoder', options)).toEqual({ total, missing: total });
  await create('text-classification', 'acme/encoder', options);
  expect(await sizeOfDownload('text-classification', 'acme/encoder', options)).toEqual({ total, missing: 0 });
  await expect(sizeOfDownload('text-classification', 'acme/encoder', { ...options, dtype: 'q4' })).rejects.toThrow(
    /no file 'onnx.model_q4.onnx'/,
  );
});

test('a URL and the files of a trainer serve as a folder does', async () => {
  const { url } = await startHub();
  const local = await create('feature-extraction', `${MODELS}/encoder`);
  for (const model of [`${url}encoder`, new URL(`${url}encoder/`), await local.files()])
    expect(await (await create('feature-extraction', model, { cache: false })).predict('my box')).toEqual(
      await local.predict('my box'),
    );
});

test('what is missing or stopped says so', async () => {
  const options = { hub: (await startHub()).url, revision: 'v2', cache: false };
  await expect(create('text-classification', 'acme/nothing', options)).rejects.toThrow(/acme\/nothing.*404/);
  await expect(create('text-classification', 'acme/encoder', { ...options, dtype: 'q4' })).rejects.toThrow(
    /dtype 'q4' needs/,
  );
  await expect(create('text-classification', 'acme/pictures', options)).rejects.toThrow(/a model of texts/);
  await expect(create('text-classification', './no/folder')).rejects.toThrow(/is no folder/);
  await expect(create('sentiment')).rejects.toThrow(/no task 'sentiment'.*'text-classification'/);
  const stopper = new AbortController();
  const onProgress = () => stopper.abort('enough');
  await expect(
    create('text-classification', 'acme/encoder', { ...options, onProgress, signal: stopper.signal }),
  ).rejects.toBe('enough');
});
