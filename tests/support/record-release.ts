// Records what a release offers and stores, by running its build. Usage: node record-release.ts BUILT_CHECKOUT
// With names of runs after that, it only adds those to the record.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { zipSync } from 'fflate';
import { launchChromium } from '../../tools/browser.ts';
import { serve } from '../../tools/serve.ts';
import {
  callsOfEngine,
  declarationsIn,
  digestOf,
  dumpDatabases,
  fitNoisyModel,
  namesInModule,
  releasedFile,
} from './release.ts';

const inRelease = (path) => join(resolve(process.argv[2]), path);
const manifest = JSON.parse(readFileSync(inRelease('package.json'), 'utf8'));
const fileNamed = (name) => releasedFile(name, manifest.version);
// Users have what a release wrote, so no file is ever replaced.
const keep = (name, contents) => writeFileSync(fileNamed(name), contents, { flag: 'wx' });
const keepRecord = (name, record, indent) => keep(`${name}.json`, `${JSON.stringify(record, null, indent)}\n`);

const gradlet = await import(inRelease('dist/gradlet.mjs'));
const { dropoutModel, fixture, floats, onnxModel, readArtifacts } = await import(inRelease('tests/support/index.ts'));
const { textModel } = await import(inRelease('tests/support/models.ts'));

const wave = (count) => Array.from({ length: count }, (_, index) => Math.round(16 * Math.sin(index)) / 16);
const rows = { input: ['float32', wave(36), [6, 6]], labels: ['int64', [0, 1, 2, 2, 1, 0], [6]] };
const ids = ['int64', [1, 4, 2, 6, 3, 0], [2, 3]];
const tokens = { input_ids: ids, attention_mask: ['int64', [1, 1, 1, 1, 1, 0], [2, 3]] };
const texts = { ...tokens, labels: ['int64', [1, 0], [2]] };

async function recordInterface() {
  const engine = await (await import(inRelease('dist/gradlet-plain.mjs'))).default({ numThreads: 1 });
  const record = {
    entries: Object.keys(manifest.exports),
    gradlet: namesInModule(gradlet),
    federated: namesInModule(await import(inRelease('dist/gradlet-federated.mjs'))),
    header: declarationsIn(readFileSync(inRelease('include/gradlet/gradlet.h'), 'utf8')),
    engine: callsOfEngine(engine),
  };
  keepRecord('interface', record, 1);
}

const small = { trainableOnly: true };
const schedule = { type: 'cosine', warmupSteps: 2, totalSteps: 9 };
const RUNS = {
  head: ['text.onnx', { head: { from: 'hidden', pool: 'mean', outputs: 2 } }, texts, {}],
  'default-head': ['text.onnx', { head: { pool: 'first', outputs: 2 } }, texts, small],
  lora: ['text.onnx', { loss: 'causalLanguageModel', lora: { rank: 2, alpha: 6 } }, { ...tokens, labels: ids }, small],
  sgd: ['noisy.onnx', { optimizer: { type: 'sgd', learningRate: 0.5 } }, rows, {}],
  momentum: ['noisy.onnx', { optimizer: { type: 'sgd', learningRate: 0.1, momentum: 0.9 } }, rows, {}],
  frozen: ['noisy.onnx', { frozen: ['first'], schedule, optimizer: { type: 'adam', learningRate: 0.05 } }, rows, small],
  weights: ['text.onnx', { loss: 'causalLanguageModel' }, { ...tokens, labels: ids }, { optimizerState: false }],
  artifacts: [undefined, {}, rows, {}],
  'other-weights': ['keras.onnx', {}, rows, {}],
  'inner-head': ['keras.onnx', { head: { outputs: 3 } }, rows, small],
};

/** Release 0.1.0 trains its mean, keeps its two biases as one, leaves its gain, and puts a head inside its block. */
function kerasModel() {
  const matrix = (shift) => floats(wave(36 + shift).slice(shift), [6, 6]);
  const gain = 'gate/ReadVariableOp:0';
  const tensors = { mean: floats(wave(6)), first: matrix(1), second: matrix(2), [gain]: floats([0.5], []) };
  return onnxModel({
    producer: 'tf2onnx',
    inputs: { input: { type: 'float32', dims: ['batch', 6] } },
    outputs: { y: { type: 'float32', dims: ['batch', 6] } },
    initializers: { ...tensors, bias: floats(new Array(6).fill(0.1)) },
    nodes: [
      ['Sub', ['input', 'mean'], ['centred']],
      ['Gemm', ['centred', 'first', 'bias'], ['stream']],
      ['Tanh', ['stream'], ['hidden']],
      ['Gemm', ['hidden', 'second', 'bias'], ['change']],
      ['Mul', ['change', gain], ['gated']],
      ['Add', ['stream', 'gated'], ['y']],
    ],
  });
}

async function recordRun(name, [model, given, batch, saving]) {
  const options = { loss: 'crossEntropy', optimizer: { learningRate: 0.05 }, seed: 3, ...given };
  const open = (start) =>
    model
      ? gradlet.TrainingSession.fromModel(fileNamed(model), { ...options, ...start })
      : gradlet.TrainingSession.create({ ...readArtifacts(fixture('mlp')), ...start });
  const feeds = Object.fromEntries(
    Object.entries(batch).map(([input, parts]) => [input, new gradlet.Tensor(...parts)]),
  );
  const train = async (session) => {
    const losses = [];
    for (let step = 0; step < 3; step++) losses.push(Object.values(await session.step(feeds))[0].data[0]);
    return losses;
  };
  const first = await open({});
  await train(first);
  await first.setProperty('note', name);
  keep(`${name}.checkpoint`, await first.saveCheckpoint(saving));
  const resumed = await open({ checkpointState: fileNamed(`${name}.checkpoint`) });
  const [parameters, trained] = [digestOf(await resumed.getParameters()), Object.keys(await resumed.getGradients())];
  const rate = await resumed.getLearningRate();
  return { name, model, options, batch, parameters, trained, rate, losses: await train(resumed) };
}

function npy(descr, shape, array) {
  const header = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape},), }`.padEnd(117);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\n`, 'latin1'), Buffer.from(array.buffer)]);
}

async function serveRelease() {
  const settings = { bundle: true, format: 'esm', write: false, external: ['gradlet'] };
  const { outputFiles } = await build({ entryPoints: [inRelease('studio/src/main.ts')], ...settings });
  const map = `<script type="importmap">{"imports":{"gradlet":"/dist/gradlet.min.mjs"}}</script>`;
  const made = {
    '/index.html': readFileSync(inRelease('studio/index.html'), 'utf8').replace('<head>', `<head>${map}`),
    '/studio.js': outputFiles[0].text,
    '/style.css': readFileSync(inRelease('studio/style.css')),
    '/noisy.onnx': readFileSync(fileNamed('noisy.onnx')),
  };
  // The studio's own policy forbids an import map.
  made['/index.html'] = made['/index.html'].replace(/<meta\s+http-equiv="Content-Security-Policy".*?>/s, '');
  return serve(async (path) => made[path] ?? readFileSync(inRelease(path)), {});
}

/** Leaves a run that was stopped on its way. */
async function useStudio(page) {
  const labels = Uint8Array.from({ length: 30 }, (_, row) => row % 3);
  const points = Float32Array.from({ length: 180 }, (_, index) => Number(index % 3 === Math.floor(index / 6) % 3));
  const buffer = Buffer.from(zipSync({ 'x.npy': npy('<f4', '30, 6', points), 'y.npy': npy('|u1', '30', labels) }));
  await page.setInputFiles('#model-files', fileNamed('noisy.onnx'));
  await page.setInputFiles('#data-file', { name: 'points.npz', mimeType: 'application/zip', buffer });
  await page.locator('#arrays select').first().waitFor();
  for (const [label, value] of Object.entries({ Epochs: 30, 'Batch size': 4, 'Learning rate': 0.03 }))
    await page.getByLabel(label, { exact: true }).fill(String(value));
  await page.evaluate(() => {
    const bar = document.querySelector('#progress');
    new MutationObserver(() => bar.value > 0.1 && document.querySelector('#stop').click()).observe(bar, {
      attributes: true,
    });
  });
  await page.getByRole('button', { name: 'Train', exact: true }).click();
  await page.locator('#status:has-text("Stopped. On")').waitFor();
}

async function recordBrowser() {
  const [browser, { url, server }] = await Promise.all([launchChromium(), serveRelease()]);
  try {
    const page = await browser.newPage();
    await page.goto(url);
    await useStudio(page);
    const run = { model: '/noisy.onnx', rows };
    const inPage = await page.evaluateHandle("import('gradlet')");
    const { losses } = await inPage.evaluate(fitNoisyModel, { ...run, checkpoint: 'finished' });
    await inPage.evaluate(fitNoisyModel, { ...run, checkpoint: 'stopped', stopsAfter: 1 });
    await page.evaluate("import('/dist/gradlet-federated.min.mjs').then(({ keepKey }) => keepKey('node'))");
    keepRecord('browser', { rows, losses, databases: await page.evaluate(dumpDatabases) });
  } finally {
    await browser.close();
    server.close();
  }
}

mkdirSync(fileNamed(''), { recursive: true });
for (const [name, make] of Object.entries({ noisy: dropoutModel, text: textModel, keras: kerasModel }))
  if (!existsSync(fileNamed(`${name}.onnx`))) keep(`${name}.onnx`, make());
const added = process.argv.slice(3);
const runs = added.length > 0 ? JSON.parse(readFileSync(fileNamed('runs.json'), 'utf8')) : [];
for (const name of added.length > 0 ? added : Object.keys(RUNS)) runs.push(await recordRun(name, RUNS[name]));
writeFileSync(fileNamed('runs.json'), `${JSON.stringify(runs)}\n`);
if (added.length === 0) {
  await recordInterface();
  await recordBrowser();
}
