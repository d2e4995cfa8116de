// Drives the studio as its users do.
import { readFileSync } from 'node:fs';
import { InferenceSession, TrainingSession } from 'gradlet';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium, WEBGPU_FLAGS } from '../../tools/browser.ts';
import { ISOLATION, serveFolder } from '../../tools/serve.ts';
import { buildStudio } from '../../tools/studio.ts';
import { expectClose, fixture, floats, inRepository } from '../support/index.ts';
import { readRecord, restoreDatabases } from '../support/release.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const userFile = (name) => inRepository(`build/studio-files/${name}`);

let browser;
let served;
beforeAll(async () => {
  [browser, served] = await Promise.all([launchChromium(), serveFolder(await buildStudio(), ISOLATION)]);
});
afterAll(async () => {
  await browser.close();
  served.server.close();
});

/** Also checks that the page only ever reads its own files, and has no errors. */
async function openStudio(width = 1280, host = browser) {
  const page = await host.newPage({ viewport: { width, height: 900 } });
  const faults = [];
  page.on('request', (request) => {
    if (request.method() !== 'GET' || !request.url().startsWith(served.url)) faults.push(request.url());
  });
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  onTestFinished(async () => {
    const images = await page.locator('img').count();
    await page.close();
    expect([faults, images]).toEqual([[], 1]);
  });
  await page.goto(served.url);
  return page;
}

const expectText = (page, selector, pattern) =>
  expect.poll(() => page.textContent(selector), { timeout: 100_000 }).toMatch(pattern);
const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
const progressOf = (page) => page.locator('#progress').evaluate((bar) => bar.value);

async function drop(page, zone, ...files) {
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files, dragOperationsMask: 1 };
  let point;
  // The page may still be scrolling or growing, so let go only when the zone lights up, as a user would.
  const hover = async () => {
    await page.locator(zone).scrollIntoViewIfNeeded();
    const { x, y } = await page.locator(zone).boundingBox();
    point = { x: x + 20, y: y + 20 };
    for (const type of ['dragEnter', 'dragOver'])
      await devtools.send('Input.dispatchDragEvent', { type, ...point, data });
    return page.locator(`${zone}.active`).count();
  };
  await expect.poll(hover, { timeout: 30_000 }).toBe(1);
  await devtools.send('Input.dispatchDragEvent', { type: 'drop', ...point, data });
}

async function train(page, fields = {}) {
  for (const [label, value] of Object.entries(fields))
    await page.getByLabel(label, { exact: true }).fill(String(value));
  await press(page, 'Train');
  return finalScore(page);
}

async function finalScore(page) {
  const ending = page.locator('#status:has-text("Done. On"), #training-error:not(:empty)').first();
  const text = await ending.textContent({ timeout: 100_000 });
  expect(text).toMatch(/^Done/);
  return Number(/is ([\d.]+\d)/.exec(text)[1]);
}

async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent('download'), press(page, name)]);
  return readFileSync(await file.path());
}

test('the example trains, pauses, resumes after a reload, and reads a drawn digit', { timeout: 300_000 }, async () => {
  const page = await openStudio();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await expect.poll(() => progressOf(page), { timeout: 100_000 }).toBeGreaterThan(0.3);
  await page.keyboard.press('Space');
  await expectText(page, '#status', /Paused/);
  await download(page, 'Download the checkpoint');
  const paused = await download(page, 'Download the checkpoint');
  expect((await download(page, 'Download the checkpoint')).equals(paused)).toBe(true);
  expect(await page.textContent('.figures')).toMatch(/of 2.*%.*\d s/s);
  await press(page, 'Continue');
  await expect.poll(() => progressOf(page), { timeout: 100_000 }).toBeGreaterThan(0.6);

  await page.reload();
  await press(page, 'Resume');
  await expectText(page, '#epoch', /of 2/);
  expect(await progressOf(page)).toBeGreaterThan(0.3);
  expect(await finalScore(page)).toBeGreaterThan(97);
  const counts = await page.locator('#confusion td').allTextContents();
  expect([counts.length, counts.reduce((sum, count) => sum + Number(count), 0)]).toEqual([100, 10_000]);
  expect(await page.locator('#mistakes canvas').count()).toBe(12);
  expect((await page.getAttribute('#accuracy-chart polyline', 'points')).split(' ').length).toBeGreaterThan(5);

  await page.locator('#pad').scrollIntoViewIfNeeded();
  const { x, y } = await page.locator('#pad').boundingBox();
  await page.mouse.move(x + 50, y + 45);
  await page.mouse.down();
  await page.mouse.move(x + 150, y + 45, { steps: 5 });
  await page.mouse.move(x + 90, y + 170, { steps: 5 });
  await page.mouse.up();
  await expectText(page, '#prediction', /^7$/);
  await page.screenshot({ path: inRepository('build/studio.png'), fullPage: true });
  await press(page, 'Clear');
  await expectText(page, '#prediction', /nothing/);
  await press(page, 'Show a held-out digit');
  await expectText(page, '#prediction', /^\d$/);
});

test("a user's model gets a new head for folders of images, at phone width", async () => {
  const page = await openStudio(360);
  await drop(page, '#model-drop', userFile('colours.onnx'));
  await expectText(page, '#model-error', /colours\.data/);
  await drop(page, '#model-drop', userFile('colours.data'));
  await expectText(page, '#model-view', /colours.onnx has 567 weights.*image.*\[batch, 3, 16, 16\]/s);
  await drop(page, '#data-drop', userFile('photos'));
  await expectText(
    page,
    '#data-summary',
    /^60 images in 3 classes: <img.*\(20\), green 緑 \(20\), red \(20\). Skipped 4 other files/,
  );
  expect(await page.inputValue('[name=head]')).toBe('last');
  await page.getByLabel('Normalise pixels').selectOption('signed');
  await page.getByLabel('What to train').selectOption('ticked');
  expect(await train(page, { 'Learning rate': 0.03, Epochs: 10, 'Batch size': 8 })).toBe(100);
  expect(await page.locator('#confusion th').allTextContents()).toContain(MARKUP);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  await page.screenshot({ path: inRepository('build/studio-phone.png'), fullPage: true });

  const red = { image: floats(new Float32Array(768).fill(-0.75).fill(0.75, 0, 256), [1, 3, 16, 16]) };
  const { data } = (await (await InferenceSession.create(await download(page, 'Download the model'))).run(red)).logits;
  expect(data.indexOf(Math.max(...data))).toBe(2);
  const checkpointState = await download(page, 'Download the checkpoint');
  const options = { loss: 'crossEntropy', head: { outputs: 3 }, trainable: [/./], checkpointState };
  expectClose(
    (await (await TrainingSession.fromModel(userFile('colours.onnx'), options)).predict(red)).logits.data,
    data,
    1e-5,
  );

  await page.reload();
  await press(page, 'Resume');
  expect(await finalScore(page)).toBe(100);
});

test('a model with a fixed batch size trains on pictures with their colours last, and can be stopped', async () => {
  const page = await openStudio();
  await page.setInputFiles('#data-file', userFile('pictures.npz'));
  await page.setInputFiles('#model-files', userFile('fixed.onnx'));
  await expectText(page, '#arrays', /Array for labels/);
  expect(await train(page, { 'Learning rate': 0.05, Epochs: 10, 'Batch size': 8 })).toBe(100);
  await expectText(page, '#status', /On 12 held-out/);
  await page.getByLabel('Epochs').fill('100000');
  await press(page, 'Train');
  await expectText(page, '#epoch', /of 100000/);
  await press(page, 'Stop');
  await expectText(page, '#status', /^Stopped. On 12/);
  await press(page, 'Forget it');
  await expect.poll(() => page.isHidden('#saved')).toBe(true);
  expect(
    await page.evaluate("import('./gradlet/gradlet.min.mjs').then(({ checkpoints }) => checkpoints.list())"),
  ).toEqual([]);
});

test.each(['points.npz', 'named.npz'])('artifacts train on %s', async (name) => {
  const page = await openStudio();
  const files = ['checkpoint', 'training_model.onnx', 'eval_model.onnx', 'optimizer_model.onnx', 'model.onnx'];
  await page.setInputFiles(
    '#model-files',
    files.map((file) => fixture(`mlp/${file}`)),
  );
  await page.setInputFiles('#data-file', userFile(name));
  await expectText(page, '#arrays', /Array for labels/);
  expect([await page.isHidden('[name=loss]'), await page.isHidden('[name=device]')]).toEqual([true, true]);
  expect(await train(page, { 'Learning rate': 0.03, Epochs: 20 })).toBeGreaterThan(85);
  expect(await page.textContent('#confusion')).toMatch(name === 'named.npz' ? /antbeecat/ : /012/);
});

test('a run that release 0.1.0 kept is offered, and resumes where it was', async () => {
  const page = await openStudio();
  // An open studio would keep its databases from being replaced.
  await page.route('**/blank', (route) =>
    route.fulfill({ contentType: 'text/html', body: '<link rel=icon href=icon.svg>' }),
  );
  await page.goto(`${served.url}blank`);
  await page.evaluate(restoreDatabases, readRecord('browser').databases);
  await page.goto(served.url);
  await expectText(page, '#saved-text', /noisy\.onnx/);
  await page.evaluate(() => {
    const bar = document.querySelector('#progress');
    window.shown = [];
    new MutationObserver(() => window.shown.push(bar.value)).observe(bar, { attributes: true });
  });
  await press(page, 'Resume');
  expect(await finalScore(page)).toBe(100);
  expect(await page.evaluate('shown.find(Boolean)')).toBeGreaterThan(0.1);
  expect(await page.getByLabel('Epochs', { exact: true }).inputValue()).toBe('30');
});

test('the GPU is offered where there is one', async () => {
  const withGpu = await launchChromium(WEBGPU_FLAGS);
  onTestFinished(() => withGpu.close());
  const page = await openStudio(1280, withGpu);
  await page.setInputFiles('#model-files', fixture('mlp/model.onnx'));
  await page.setInputFiles('#data-file', userFile('points.npz'));
  await page.getByLabel('Train on').selectOption('webgpu');
  const score = train(page, { 'Learning rate': 0.05, 'Batch size': 1000, Epochs: 40 });
  await expectText(page, '#status', /with the GPU/);
  expect(await score).toBeGreaterThan(80);
});

test('a regression trains only the ticked parameters, with SGD', async () => {
  const page = await openStudio();
  await page.setInputFiles('#model-files', fixture('mlp/model.onnx'));
  await page.getByLabel(/^Loss/).first().selectOption('mse');
  await page.getByLabel('Optimizer').selectOption('sgd');
  await page.setInputFiles('#data-file', userFile('targets.npz'));
  await page.getByText(/^\d parameters/).click();
  await page.getByLabel('0.bias').uncheck();
  expect(await train(page, { 'Learning rate': 0.05, Epochs: 30 })).toBeLessThan(0.05);
  const weightsOf = async (model) => (await TrainingSession.fromModel(model, { loss: 'mse' })).getParameters();
  const [before, after] = [
    await weightsOf(fixture('mlp/model.onnx')),
    await weightsOf(await download(page, 'Download the model')),
  ];
  expect(after['0.bias']).toEqual(before['0.bias']);
  expect(after['0.weight']).not.toEqual(before['0.weight']);
});

test('what is wrong is said in words', async () => {
  const page = await openStudio();
  await press(page, 'Train');
  await expectText(page, '#training-error', /Choose a model first/);
  await page.setInputFiles('#model-files', userFile('unsupported.onnx'));
  await expectText(page, '#model-view', /Unsupported.*Mystery <img src=x/s);
  await page.setInputFiles('#model-files', {
    name: 'page.onnx',
    mimeType: 'text/html',
    buffer: Buffer.from('<!doctype html>'),
  });
  await expectText(page, '#model-error', /HTML/);
  await page.setInputFiles('#model-files', fixture('mlp/training_model.onnx'));
  await expectText(page, '#model-error', /still need the checkpoint/);
  await page.setInputFiles('#model-files', fixture('mlp/model.onnx'));
  await page.setInputFiles('#data-file', userFile('narrow.npz'));
  await expectText(page, '#data-error', /x has the shape \[300, 5\], but input takes \[batch, 6\]/);
  await page.setInputFiles('#data-folder', userFile('photos'));
  await expectText(page, '#data-error', /not that of images/);
});
