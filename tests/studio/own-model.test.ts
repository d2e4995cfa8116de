// "I have my own model".
import { globSync, readFileSync } from 'node:fs';
import { TrainingSession } from 'gradlet';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { WEBGPU_FLAGS } from '../../tools/browser.ts';
import { loadStockRuntime } from '../../tools/peer.ts';
import { ISOLATION } from '../../tools/serve.ts';
import { expectClose, fixture, floats } from '../support/index.ts';
import {
  choose,
  download,
  drop,
  expectNotice,
  expectPage,
  expectText,
  field,
  fileOf,
  goTo,
  inspect,
  MARKUP,
  meanOf,
  openOwn,
  press,
  region,
  rowsOfCsv,
  runUsage,
  SLOW,
  settle,
  shownScore,
  start,
  takeAway,
  train,
  useChromium,
  userFile,
  watchTraining,
} from './support.ts';

const aboutOf = (folder) => JSON.parse(readFileSync(`${folder}/about.json`, 'utf8'));

async function stockOutput(folder, values, dims) {
  const { InferenceSession, Tensor } = loadStockRuntime();
  const externalData = globSync('*_data', { cwd: folder }).map((path) => ({
    path,
    data: readFileSync(`${folder}/${path}`),
  }));
  const session = await InferenceSession.create(readFileSync(`${folder}/model.onnx`), { externalData });
  const { inputs, output } = aboutOf(folder);
  return [...(await session.run({ [inputs[0].name]: new Tensor('float32', values, dims) }))[output.name].data];
}

const likeliest = (scores) => scores.indexOf(Math.max(...scores));

describe('on the processor', () => {
  const openStudio = useChromium();

  test('the example starts by keyboard, pauses, resumes after a reload, and reads a drawn digit', SLOW, async () => {
    const { page } = await openStudio();
    const progress = () => page.getByRole('progressbar').evaluate(({ value }) => value);
    await page.locator('h1:focus').waitFor();
    for (let stop = 0; stop < 10; stop++) await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await expectPage(page, /Epoch\s+1 of 2/);
    await expect.poll(progress, SLOW).toBeGreaterThan(0.1);
    await press(page, 'Pause');
    await download(page, 'Download the checkpoint so far');
    const paused = await download(page, 'Download the checkpoint so far');
    expect((await download(page, 'Download the checkpoint so far')).equals(paused)).toBe(true);
    await expectPage(page, /Paused.*Time left\s+\d+ \w+.*Accuracy\s+[\d.]+%/s);
    expect((await page.locator('polyline').first().getAttribute('points')).split(' ').length).toBeGreaterThan(1);
    await inspect(page, 'training');
    await press(page, 'Continue');
    await expect.poll(progress, SLOW).toBeGreaterThan(0.25);

    await page.reload();
    await settle(page, { Epochs: 1 });
    const firstShown = await watchTraining(page);
    await press(page, 'Resume');
    expect(await shownScore(page)).toBeGreaterThan(96);
    expect((await firstShown()).progress).toBeGreaterThan(0.1);
    const counts = await page.locator('.matrix tbody td').allTextContents();
    expect([counts.length, counts.reduce((sum, count) => sum + Number(count), 0)]).toEqual([100, 10_000]);
    expect(await page.locator('.mistakes img').count()).toBe(12);
    await field(page, 'Drawing area').scrollIntoViewIfNeeded();
    const { x, y } = await field(page, 'Drawing area').boundingBox();
    await page.mouse.move(x + 50, y + 45);
    await page.mouse.down();
    await page.mouse.move(x + 150, y + 45, { steps: 5 });
    await page.mouse.move(x + 90, y + 170, { steps: 5 });
    await page.mouse.up();
    await expectText(page.locator('[aria-busy=false] output'), /^7$/);
    await inspect(page, 'digits-try');
  });

  test('a model gets a new head for folders of pictures, and ships with its classes and scaling', SLOW, async () => {
    const { page } = await openStudio({ width: 360 });
    await start(page, 'I have my own model');
    const [modelZone, dataZone] = ['Your model', 'Your data'].map((name) => region(page, name).locator('.drop'));
    await drop(page, modelZone, userFile('colours.onnx'));
    await expectPage(page, /keeps its weights in another file, “colours.data”/);
    await drop(page, modelZone, userFile('colours.data'));
    await expectPage(page, /colours.onnx has 567 weights.*image.*\[batch, 3, 16, 16\]/s);
    for (const [at, name] of ['red', 'green 緑', MARKUP].entries()) {
      await drop(page, dataZone, userFile(`photos/${name}`));
      await expect.poll(() => page.locator('.class').count(), SLOW).toBe(at + 1);
    }
    await field(page, 'Pixel values').selectOption('signed');
    await inspect(page, 'own-phone');
    const score = await train(page, {
      'What to train': 'What is ticked',
      'Learning rate': 0.03,
      Epochs: 10,
      'Batch size': 8,
    });
    await choose(page, 'Choose a picture', userFile('shop/train/shoes/2023/0.png'));
    await expectText(field(page, 'Answer'), MARKUP);

    const folder = await takeAway(page);
    const {
      inputs: [{ scaling }],
      output,
    } = aboutOf(folder);
    expect(output.classes).toEqual([MARKUP, 'green 緑', 'red']);
    const valuesOf = async (path) => {
      const pixels = await sharp(path).resize(16, 16).removeAlpha().raw().toBuffer();
      return Float32Array.from(
        pixels,
        (_, at) => (pixels[3 * (at % 256) + (at >> 8)] - scaling.mean[0]) / scaling.deviation[0],
      );
    };
    const verdicts = [];
    for (const name of output.classes)
      for (const path of globSync('[0-9]*.{png,webp}', { cwd: userFile(`photos/${name}`) }))
        verdicts.push(
          output.classes[
            likeliest(await stockOutput(folder, await valuesOf(userFile(`photos/${name}/${path}`)), [1, 3, 16, 16]))
          ] === name,
        );
    expect([score, 100 * meanOf(verdicts), verdicts.length]).toEqual([100, 100, 24]);
    expect(runUsage(folder)).toMatch(/^logits Float32Array\(3\).*green 緑/s);

    const checkpointState = await download(page, 'Download the checkpoint');
    const options = { loss: 'crossEntropy', head: { outputs: 3 }, trainable: [/./], checkpointState };
    const [session, red] = [
      await TrainingSession.fromModel(userFile('colours.onnx'), options),
      await valuesOf(userFile('photos/red/0.png')),
    ];
    const { logits } = await session.predict({ image: floats(red, [1, 3, 16, 16]) });
    expectClose(logits.data, await stockOutput(folder, red, [1, 3, 16, 16]), 1e-4);
  });

  test('pictures with their colours last are fed to a model that has them first, on threads', SLOW, async () => {
    const { page } = await openStudio({ headers: ISOLATION });
    await openOwn(page, userFile('fixed.onnx'), userFile('pictures.npz'));
    await expectPage(page, /has its colours moved to the front.*Most models want them scaled/s);
    await field(page, 'Pixel values').selectOption('unit');
    expect(await train(page, { 'Learning rate': 0.05, Epochs: 20, 'Batch size': 8 })).toBe(100);
    await expectPage(page, /On 12 examples/);
  });

  test.each([
    ['named.npz', /ant\s+bee\s+cat/],
    ['one-hot.npz', /0\s+1\s+2/],
  ])('artifacts train on %s', SLOW, async (name, classes) => {
    const { page } = await openStudio();
    const files = ['checkpoint', 'training_model.onnx', 'eval_model.onnx', 'optimizer_model.onnx', 'model.onnx'];
    await openOwn(
      page,
      files.map((file) => fixture(`mlp/${file}`)),
      userFile(name),
    );
    expect(await train(page, { 'Learning rate': 0.03, Epochs: 20 })).toBeGreaterThan(85);
    await expectText(page.locator('.matrix thead'), classes);
  });

  test('a regression trains only the ticked parameters, with SGD', SLOW, async () => {
    const { page } = await openStudio();
    await openOwn(page, fixture('mlp/model.onnx'), userFile('targets.npz'));
    await page.getByText(/^\d parameters/).click();
    await page.getByLabel('0.bias').uncheck();
    expect(await train(page, { Optimizer: 'SGD with momentum', 'Learning rate': 0.05, Epochs: 30 })).toBeLessThan(0.05);
    const weightsOf = async (model) => (await TrainingSession.fromModel(model, { loss: 'mse' })).getParameters();
    const [before, after] = [
      await weightsOf(fixture('mlp/model.onnx')),
      await weightsOf(`${await takeAway(page)}/model.onnx`),
    ];
    expect(after['0.bias']).toEqual(before['0.bias']);
    expect(after['0.weight']).not.toEqual(before['0.weight']);
  });

  test('one output with whole targets is a regression on unscaled bytes, and a chosen target stays', SLOW, async () => {
    const { page } = await openStudio();
    await openOwn(page, userFile('one.onnx'), userFile('prices.npz'));
    await expectPage(page, /The array “x” goes as it is into “x”/);
    await settle(page, { Epochs: 1 });
    await press(page, 'Train');
    await expectText(region(page, 'Score'), /off by/);
    await goTo(page, 'Train');
    await expectText(page.locator('.chart').first(), /^Loss/);
    expect((await page.locator('.chart text').allTextContents()).join(' ')).toMatch(/^0( [\d.]+B)+$/);
    await goTo(page, 'Examples');
    await field(page, 'Array for the answers').selectOption('weight');
    expect(await train(page, { Loss: 'Huber', Epochs: 60, 'Learning rate': 0.003 })).toBeLessThan(1.5);
    await goTo(page, 'Examples');
    expect(await field(page, 'Array for the answers').inputValue()).toBe('weight');
  });

  test('a model that ends in Softmax is as sure as ONNX Runtime says, whatever its name', SLOW, async () => {
    const { page } = await openStudio();
    await openOwn(page, userFile('retrieval_model.onnx'), userFile('points.npz'));
    await train(page, { Epochs: 1 });
    await field(page, 'x').fill('0, 1, 0, 0, 0, 0');
    const shown = page.locator('[aria-busy=false] .chance').first();
    await expectText(shown, /^1\s/);
    const confidence = Number.parseFloat((await shown.innerText()).slice(1));
    const [, chance] = await stockOutput(await takeAway(page), [0, 1, 0, 0, 0, 0], [1, 6]);
    expect(confidence).toBeCloseTo(100 * chance, 0);
    expect(confidence).toBeGreaterThan(95);
  });

  test('a fixed batch that is larger than the test is scored', SLOW, async () => {
    const { page } = await openStudio();
    await openOwn(page, userFile('eight.onnx'), userFile('few.npz'));
    await train(page, { Epochs: 1 });
    await expectPage(page, /On 3 examples/);
  });

  test('a refused file is explained, and changes nothing', SLOW, async () => {
    const { page } = await openStudio();
    await openOwn(page, fixture('mlp/model.onnx'), userFile('points.npz'));
    const before = await page.locator('main').innerText();
    const refusals = [
      ['Choose model files', userFile('unsupported.onnx'), /uses “Mystery”, which gradlet cannot run/],
      ['Choose model files', fileOf('page.onnx', '<!doctype html>'), /“page.onnx” is a web page/],
      ['Choose model files', fileOf('notes.txt', 'Hello'), /no model among these files/],
      [
        'Choose files',
        userFile('narrow.npz'),
        /Nothing was changed.*“x” has the shape \[300, 5\], but “input” takes \[batch, 6\]/,
      ],
      ['Choose files', userFile('bad-test.npz'), /Nothing was changed.*“X_test” has the shape \[50, 5\]/],
      ['Choose files', fileOf('cut.npz', 'PK'), /not a whole .npz file/],
      ['Choose files', fileOf('notes.txt', 'Hello'), /no pictures in “notes.txt”/],
      ['Choose a folder', userFile('photos/red'), /Nothing was changed.*not that of pictures/],
    ];
    for (const [button, file, cause] of refusals) {
      await choose(page, button, file);
      await expectNotice(page, cause);
      expect(await page.locator('main').innerText()).toBe(before);
    }
    await choose(page, 'Choose model files', fixture('mlp/training_model.onnx'));
    await expectPage(page, /still need the eval model and the optimizer model and the checkpoint.*model.onnx has/s);
  });
});

describe('on WebGPU', () => {
  const openStudio = useChromium(WEBGPU_FLAGS);

  test('a model trains, and stock ONNX Runtime gives the score that the page showed', SLOW, async () => {
    const { page } = await openStudio();
    await openOwn(page, fixture('mlp/model.onnx'), userFile('points.npz'));
    const settings = { 'Train on': 'The graphics card', 'Learning rate': 0.05, 'Batch size': 1000, Epochs: 40 };
    const score = await train(page, settings);
    await goTo(page, 'Train');
    await expectText(region(page, 'Runs'), /on the graphics card/);
    const folder = await takeAway(page);
    const points = JSON.parse(readFileSync(userFile('points.json'), 'utf8'));
    const verdicts = [];
    for (const { example } of rowsOfCsv(await download(page, 'Download the test results'))) {
      const point = points[example.replace('Row ', '')];
      verdicts.push(likeliest(await stockOutput(folder, point, [1, 6])) === likeliest(point.slice(0, 3)));
    }
    expect(score).toBeCloseTo(100 * meanOf(verdicts), 0);
    expect(score).toBeGreaterThan(80);
  });
});
