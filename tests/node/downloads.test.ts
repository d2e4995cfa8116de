// Downloads from servers that cut, stall, redirect or mislead, and the cache of downloads.
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { downloads, env, TrainingSession } from 'gradlet';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  captureWarnings,
  expectError,
  onnxModel,
  randomFloats,
  seededRandom,
  temporaryFolder,
} from '../support/index.ts';

const WIDTH = 5000;
const [weights, otherWeights] = [1, 2].map((seed) => randomFloats(seededRandom(seed), [WIDTH]));
const row = { type: 'float32', dims: ['batch', WIDTH] };
const modelOf = (w) =>
  Buffer.from(
    onnxModel({ inputs: { x: row }, outputs: { y: row }, initializers: { w }, nodes: [['Mul', ['x', 'w'], ['y']]] }),
  );
const model = modelOf(weights);
const graph = modelOf({ type: 'float32', dims: [WIDTH], sideFile: { location: 'w.data', offset: 0 } });
const externalData = Buffer.from(weights.data.buffer);
const PAGE = `\n<!DOCTYPE html><title>Sign in</title>${' '.repeat(4 * WIDTH)}`;

const open = (url, options) => TrainingSession.fromModel(url, { loss: 'mse', trainable: ['w'], ...options });

async function expectToLoad(url, options) {
  const { w } = await (await open(url, options)).getParameters();
  expect(Buffer.from(w.data.buffer).equals(externalData)).toBe(true);
}

/** `answer` also gets the number of the request, from 0. */
async function serve(answer) {
  const requests = [];
  const server = createServer((request, response) => answer(request, response, requests.push(request) - 1));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** Honours Range and If-Range, and drops the connection after `limit` bytes. */
function send({ headers }, response, file, { limit = Infinity, ...given } = {}) {
  const isCurrent = headers['if-range'] === (given.ETag ?? given['Last-Modified']);
  const start = headers.range && isCurrent ? Number(/^bytes=(\d+)-$/.exec(headers.range)[1]) : 0;
  const range = start > 0 && { 'Content-Range': `bytes ${start}-${file.length - 1}/${file.length}` };
  response.writeHead(range ? 206 : 200, { 'Content-Length': file.length - start, ...range, ...given });
  if (start + limit >= file.length) return response.end(file.subarray(start));
  // A client drops what it has not yet read when its connection breaks.
  response.write(file.subarray(start, start + limit), () => setTimeout(() => response.destroy(), 100));
}

const serveFiles = (files) =>
  serve(({ url }, response) => {
    const file = files[url];
    if (file?.redirect) response.writeHead(302, { Location: file.redirect }).end();
    else response.writeHead(file ? 200 : 404, file === PAGE ? { 'Content-Type': 'text/html' } : {}).end(file);
  });

const most = Math.floor(0.9 * model.length);
const LONG_AGO = 'Tue, 01 Jan 2019 00:00:00 GMT';

describe('a download that is cut', () => {
  test.each([{ ETag: '"one"' }, { 'Last-Modified': LONG_AGO }])('goes on where it was, under %o', async (validator) => {
    const limit = 7001;
    const { url, requests } = await serve((request, response) =>
      send(request, response, model, { limit, ...validator }),
    );
    const reports = [];
    await expectToLoad(url, { onProgress: ({ loaded }) => reports.push(loaded) });
    const asked = requests.slice(1).map(({ headers }) => [headers.range, headers['if-range']]);
    expect(asked).toEqual([1, 2].map((part) => [`bytes=${part * limit}-`, Object.values(validator)[0]]));
    expect([reports.toSorted((a, b) => a - b), reports.at(-1)]).toEqual([reports, model.length]);
  });

  test.each([
    ['no validator', model, {}],
    ['a weak tag', model, { ETag: 'W/"one"', 'Last-Modified': LONG_AGO }],
    ['compression', gzipSync(model), { ETag: '"one"', 'Content-Encoding': 'gzip' }],
  ])('starts again with %s, where ranges cannot be joined', async (_, file, headers) => {
    const { url, requests } = await serve((request, response, count) =>
      send(request, response, file, { ...headers, limit: count === 0 ? file.length >> 1 : Infinity }),
    );
    await expectToLoad(url);
    expect(requests.map((request) => request.headers.range)).toEqual([undefined, undefined]);
  });

  test.each([
    ['ignores ranges', (response) => response.writeHead(200, { ETag: '"one"' }).end(model)],
    ['refuses them', (response) => response.writeHead(416).end()],
    [
      'sends another part',
      (response) =>
        response.writeHead(206, { ETag: '"one"', 'Content-Range': `bytes 0-9/${model.length}` }).end('0123456789'),
    ],
  ])('is completed by a server that %s', async (_, answerRange) => {
    const { url } = await serve((request, response, count) =>
      request.headers.range
        ? answerRange(response)
        : send(request, response, model, { ETag: '"one"', limit: count === 0 ? most : Infinity }),
    );
    await expectToLoad(url);
  });

  test.each([true, false])('is never joined to a newer file, with tags: %s', async (hasTags) => {
    const { url } = await serve((request, response, count) => {
      const [file, limit] = count === 0 ? [model, most] : [modelOf(otherWeights), Infinity];
      send(request, response, file, { limit, ...(hasTags && { ETag: `"${count}"` }) });
    });
    await expectError(open(`${url}/m.onnx`), 3, /m\.onnx': the file changed on the server/);
  });

  test('again and again is an error that names the file', async () => {
    const { url, requests } = await serve((request, response) => send(request, response, model, { limit: most }));
    await expectError(open(`${url}/m.onnx`), 3, new RegExp(`model from '${url}/m.onnx': .* after ${most} bytes`));
    expect(requests.length).toBe(5);
  });
});

test('a busy server is asked again, and a missing file is not', async () => {
  const statuses = [503, 429, 200, 404];
  const { url, requests } = await serve((_, response, count) => response.writeHead(statuses[count]).end(model));
  await expectToLoad(url);
  await expectError(open(url), 3, /answered 404/);
  expect(requests.length).toBe(4);
});

test('a signal ends the pause that a server asks for', async () => {
  const stopper = new AbortController();
  const { url, requests } = await serve((_, response) => {
    response.writeHead(503, { 'Retry-After': 25 }).end();
    setTimeout(() => stopper.abort('enough'), 500);
  });
  await expect(open(url, { signal: stopper.signal })).rejects.toBe('enough');
  expect(requests.length).toBe(1);
});

describe('external data', () => {
  const moved = { '/latest/m.onnx': { redirect: '/v2/m.onnx?key=1' }, '/v2/m.onnx?key=1': graph };

  test.each([
    ['its final address', { '/v2/w.data?key=1': externalData }],
    ['its first address', { '/latest/w.data': { redirect: '/blobs/7' }, '/blobs/7': externalData }],
    ['its final address, where the first has a page', { '/latest/w.data': PAGE, '/v2/w.data?key=1': externalData }],
  ])('of a redirected model is found beside %s', async (_, files) =>
    expectToLoad(`${(await serveFiles({ ...moved, ...files })).url}/latest/m.onnx`),
  );

  test('that is an HTML page is an error, even if the page is long enough', async () => {
    const { url } = await serveFiles({ '/m.onnx': graph, '/w.data': PAGE });
    await expectError(open(`${url}/m.onnx`), 2, /'w\.data' .* HTML page/);
  });

  test('that is at neither address is an error that names it', async () =>
    expectError(open(`${(await serveFiles(moved)).url}/latest/m.onnx`), 3, /latest\/w\.data.*404/));
});

describe('the cache', () => {
  function useCache(folder = `${temporaryFolder()}/cache`) {
    env.cache = folder;
    onTestFinished(() => {
      env.cache = undefined;
    });
    return folder;
  }

  test('drops a model of which the server had only half', async () => {
    const files = { '/m.onnx': model.subarray(0, model.length / 2) };
    const { url } = await serveFiles(files);
    useCache();
    await expectError(open(`${url}/m.onnx`), 7, /cut off/);
    files['/m.onnx'] = model;
    await expectToLoad(`${url}/m.onnx`);
  });

  test('spares a second visit every request, and can be listed and cleared', async () => {
    const { url, requests } = await serveFiles({ '/a/m.onnx': graph, '/a/w.data': externalData, '/b.onnx': model });
    const folder = useCache();
    for (const path of ['a/m.onnx', 'b.onnx', 'a/m.onnx', 'b.onnx']) await expectToLoad(`${url}/${path}`);
    expect(requests.length).toBe(3);
    const listed = async () => (await downloads.list()).map((file) => [file.url.slice(url.length), file.size]).sort();
    expect(await listed()).toEqual([
      ['/a/m.onnx', graph.length],
      ['/a/w.data', externalData.length],
      ['/b.onnx', model.length],
    ]);
    await downloads.clear(`${url}/a/`);
    expect(await listed()).toEqual([['/b.onnx', model.length]]);
    writeFileSync(`${folder}/notes`, 'mine');
    await downloads.clear();
    expect(readdirSync(folder)).toEqual(['notes']);
  });

  test('is off unless it is asked for, and never holds a checkpoint to resume from', async () => {
    const files = { '/m.onnx': model, '/run': await (await open(model)).saveCheckpoint() };
    const { url, requests } = await serveFiles(files);
    const load = () => expectToLoad(`${url}/m.onnx`, { checkpointState: `${url}/run` });
    await load();
    useCache();
    await load();
    await load();
    expect(requests.map((request) => request.url).sort()).toEqual(['/m.onnx', '/m.onnx', '/run', '/run', '/run']);
  });

  test('remembers where a model was redirected to', async () => {
    const files = { '/latest/m.onnx': { redirect: '/v2/m.onnx' }, '/v2/m.onnx': graph };
    const { url } = await serveFiles(files);
    useCache();
    await expectError(open(`${url}/latest/m.onnx`), 3, /404/);
    files['/v2/w.data'] = externalData;
    await expectToLoad(`${url}/latest/m.onnx`);
  });

  test('keeps neither a page nor a part of a file', async () => {
    useCache();
    await expectError(open(`${(await serveFiles({ '/m.onnx': PAGE })).url}/m.onnx`), 7, /HTML/);
    const { url } = await serve((request, response, count) =>
      count === 0 ? send(request, response, model, { limit: most }) : response.writeHead(404).end(),
    );
    await expectError(open(url), 3, /404/);
    expect(await downloads.list()).toEqual([]);
  });

  test('that cannot be written costs only a warning', async () => {
    const warnings = captureWarnings();
    const file = `${temporaryFolder()}/file`;
    writeFileSync(file, '');
    useCache(`${file}/cache`);
    await expectToLoad(`${(await serveFiles({ '/m.onnx': model })).url}/m.onnx`);
    expect(warnings()).toMatch(/Cannot use the cache of downloads: ENOTDIR/);
  });
});
