// A small app on the packed package, and a visit to it.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium, WEBGPU_FLAGS } from '../../tools/browser.ts';
import { ISOLATION, serveFolder } from '../../tools/serve.ts';
import { install, pack } from '../support/install.ts';

export const STRICT = { 'Content-Security-Policy': "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'" };
export const ISOLATED = { ...ISOLATION, ...STRICT };

/** Defines `train`, given `gradlet`. The two cores of a small machine would mean one thread by default. */
export const TRAIN = `
  async function train({ proxy, model, gpu }) {
    const { env, Tensor, TrainingSession } = gradlet;
    Object.assign(env.wasm, { proxy, numThreads: crossOriginIsolated ? 2 : undefined });
    // Opening a session fetches all that WebGPU needs, and a software adapter would take long to train.
    if (gpu) return (await TrainingSession.fromModel(model, { loss: 'mse' }, { executionProviders: ['webgpu'] })).executionProvider;
    const session = await TrainingSession.fromModel(model, { loss: 'crossEntropy' });
    const data = { input: new Tensor(new Float32Array(64 * 784), [64, 1, 28, 28]), labels: new Tensor(new Int32Array(64)) };
    const { epochs } = await session.fit(data, { epochs: 2, batchSize: 64, checkpoint: 'run' });
    return { threads: env.wasm.numThreads, learns: epochs[1].loss < epochs[0].loss };
  }`;

export const WORKER = `${TRAIN} onmessage = ({ data }) => train(data).catch(String).then((outcome) => postMessage(outcome));`;

/** The address's query says where to train: in the page, through the proxy, or in the app's own worker. */
export const pageScript = (newWorker) => `${TRAIN}
  const gpu = location.hash === '#gpu';
  function trainInWorker() {
    const worker = ${newWorker};
    worker.postMessage({ model: new URL('model.onnx', location.href).href, gpu });
    return new Promise((resolve, reject) => Object.assign(worker, { onmessage: ({ data }) => resolve(data), onerror: reject }));
  }
  window.outcome = (location.search === '?worker' ? trainInWorker() : train({ proxy: location.search === '?proxy', model: 'model.onnx', gpu })).catch(String);`;

export const PLACES = ['page', 'proxy', 'worker'];

/** Installs the app before the tests of a file or a group. Its `folder` is set by then. */
export function useApp(name, otherPackages, files) {
  const app = {};
  beforeAll(async () => {
    app.folder = mkdtempSync(`${tmpdir()}/gradlet-`);
    install(app.folder, process.env, { [name]: pack(app.folder), ...otherPackages });
    for (const [path, text] of Object.entries(files)) writeFileSync(`${app.folder}/${path}`, text);
    app.browser = await launchChromium(WEBGPU_FLAGS);
  }, 600_000);
  afterAll(async () => {
    await app.browser?.close();
    rmSync(app.folder, { recursive: true, force: true });
  });
  return app;
}

export async function host(folder, headers) {
  const { url, server } = await serveFolder(folder, headers);
  onTestFinished(() => void server.close());
  return { url, server };
}

export async function visit({ browser }, url) {
  const page = await browser.newPage();
  const complaints = [];
  page.on('console', (message) => {
    const isOurs = ['warning', 'error'].includes(message.type()) && !message.location().url.endsWith('favicon.ico');
    if (isOurs) complaints.push(message.text());
  });
  page.on('pageerror', (error) => complaints.push(error.message));
  try {
    await page.goto(url);
    return { outcome: await page.evaluate('window.outcome'), complaints };
  } finally {
    await page.close();
  }
}

export async function expectTrainsEverywhere(app, url, threads, places = PLACES) {
  for (const place of places) {
    expect(await visit(app, `${url}?${place}`), place).toEqual({ outcome: { threads, learns: true }, complaints: [] });
  }
}

export async function expectFindsWebGpu(app, url, places = PLACES) {
  for (const place of places)
    expect(await visit(app, `${url}?${place}#gpu`), place).toEqual({ outcome: 'webgpu', complaints: [] });
}

/** Under a strict policy, with and without isolation. */
export async function expectBuildTrains(app, path) {
  const { url } = await host(app.folder, STRICT);
  await expectTrainsEverywhere(app, url + path, 1);
  await expectFindsWebGpu(app, url + path);
  await expectTrainsEverywhere(app, (await host(app.folder, ISOLATED)).url + path, 2);
}
