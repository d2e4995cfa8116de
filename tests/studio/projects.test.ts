// Projects and runs are kept, and nothing is lost unless the user says so.

import { readFileSync } from 'node:fs';
import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { fixture } from '../support/index.ts';
import { readRecord, restoreDatabases } from '../support/release.ts';
import {
  choose,
  classCard,
  download,
  drop,
  expectNotice,
  expectPage,
  expectText,
  field,
  fileOf,
  goTo,
  inspect,
  openOwn,
  press,
  region,
  SLOW,
  settle,
  shownScore,
  start,
  takeAway,
  useChromium,
  userFile,
  watchTraining,
} from './support.ts';

const openStudio = useChromium();
const ENDLESS = { Epochs: 1e6, 'Learning rate': 0.01 };

const savedCheckpoints = (page) =>
  page.evaluate("import('./gradlet/gradlet.min.mjs').then(({ checkpoints }) => checkpoints.list())");

async function beginEndlessRun(page) {
  await openOwn(page, fixture('mlp/model.onnx'), userFile('points.npz'));
  await settle(page, ENDLESS);
  await press(page, 'Train');
  await expectPage(page, /Epoch\s+\d\d+ of 1000000/);
}

test('runs are a list, from which only a deletion removes one', SLOW, async () => {
  const { page } = await openStudio();
  await beginEndlessRun(page);
  await page.getByRole('button', { name: 'Stop' }).dblclick({ delay: 300 });
  await expectText(region(page, 'Runs'), /Run 1: Stopped/);
  await settle(page, { Epochs: 0 });
  await press(page, 'Train');
  await page.locator('input:invalid:focus').fill('2');
  await press(page, 'Train');
  await shownScore(page);

  await goTo(page, 'Examples');
  await choose(page, 'Choose model files', userFile('retrieval_model.onnx'));
  await expectPage(page, /retrieval_model.onnx has/);
  await goTo(page, 'Take away');
  await expectPage(page, /This is run 2, of model.onnx on points.npz/);
  await goTo(page, 'Train');
  await press(page, 'Delete run 1');
  await press(page.locator('.notice'), 'Undo');
  await expectText(region(page, 'Runs'), /Run 2: Done.*Run 1: Stopped/s);
  await inspect(page, 'runs');
  expect(await savedCheckpoints(page)).toHaveLength(2);
  await press(page, 'Delete run 1');
  await page.getByText('Deleted runs (1)').click();
  page.once('dialog', (question) => question.accept());
  await press(page, 'Delete for good');
  await expect.poll(() => savedCheckpoints(page), SLOW).toHaveLength(1);
});

test('a resumed run takes the new epochs and rate', SLOW, async () => {
  const { page } = await openStudio();
  await openOwn(page, fixture('mlp/model.onnx'), userFile('points.npz'));
  await settle(page, { Epochs: 2, 'Learning rate': 0.01 });
  await press(page, 'Train');
  await shownScore(page);
  await settle(page, { Epochs: 5, 'Learning rate': 0.125 });
  const firstShown = await watchTraining(page);
  await press(page, 'Train further');
  await shownScore(page);
  await goTo(page, 'Take away');
  const options = { loss: 'crossEntropy', checkpointState: await download(page, 'Download the checkpoint') };
  const session = await TrainingSession.fromModel(fixture('mlp/model.onnx'), options);
  expect([await session.getLearningRate(), (await firstShown()).epoch]).toEqual([0.125, '3 of 5']);
});

test('a second tab takes a project over, with the run that was training', SLOW, async () => {
  const { page } = await openStudio();
  await beginEndlessRun(page);
  const second = await page.context().newPage();
  await second.goto(page.url());
  await expectPage(second, /open in another tab/);
  await inspect(second, 'other-tab');
  await goTo(second, 'All projects');
  await press(second, 'Delete “My model”');
  await expectNotice(second, /is training, or open in another tab/);
  await goTo(second, 'My model');
  await press(second, 'Use it here');
  await expectText(region(second, 'Runs'), /Run 1: Stopped at \d+%, [\d.]+% right.*Resume/s);
  await expectPage(page, /open in another tab/);
});

test('a run goes on when the storage fills', SLOW, async () => {
  const { page, url } = await openStudio();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Storage.overrideQuotaForOrigin', { origin: new URL(url).origin, quotaSize: 1e7 });
  await beginEndlessRun(page);
  await devtools.send('Storage.overrideQuotaForOrigin', { origin: new URL(url).origin, quotaSize: 1 });
  // Chromium asks for the quota again only when a write is larger than the room that it knew of.
  await page.evaluate(() => {
    const opening = indexedDB.open('filler');
    opening.onupgradeneeded = () => opening.result.createObjectStore('bytes').put(new Blob([new Uint8Array(2e7)]), 0);
  });
  await expectPage(page, /it goes on unsaved/);
  const epoch = async () => Number(/Epoch\s+(\d+)/.exec(await page.locator('main').innerText())[1]);
  await expect.poll(epoch, SLOW).toBeGreaterThan((await epoch()) + 20);
  await press(page, 'Stop');
  await press(page, 'Try it');
  expect(await shownScore(page)).toBeGreaterThan(60);
  await expectPage(page, /only in this tab/);
  expect(JSON.parse(readFileSync(`${await takeAway(page)}/about.json`, 'utf8')).test.accuracy).toBeGreaterThan(0.6);
});

test('a project is deleted and restored, exported, and imported in another profile', SLOW, async () => {
  const { page } = await openStudio();
  await press(region(page, 'Sort pictures'), 'Run an example');
  const score = await shownScore(page);
  const archive = await download(page, 'Export');
  await goTo(page, '‹ Projects');
  await press(page, 'Delete “Fruit”');
  await expectNotice(page, /Deleted “Fruit”/);
  await page.reload();
  await page.getByText('Deleted projects (1)').click();
  await press(page, 'Restore');
  await expectText(region(page, 'Your projects'), /Fruit\s+60 examples · 1 run/);

  const { page: other } = await openStudio();
  const damaged = Buffer.from(archive);
  damaged[damaged.length >> 1] ^= 1;
  await choose(other, 'Import a project', fileOf('damaged.zip', damaged));
  await expectNotice(other, /“damaged.zip” is not a whole project/);
  await choose(other, 'Import a project', fileOf('fruit.zip', archive));
  await expectText(other.locator('.count'), /^(20 pictures\n?){3}$/);
  await goTo(other, 'Try');
  expect(await shownScore(other)).toBe(score);
  await press(other, 'Show a test picture');
  await expectText(field(other, 'Answer'), /^(apple|banana|grapes)$/);
  await goTo(other, '‹ Projects');
  await expect.poll(() => region(other, 'Your projects').getByRole('link').count(), SLOW).toBe(1);
});

test('a table keeps its choices, asks what is unclear, and is replaced only when the user says so', SLOW, async () => {
  const { page } = await openStudio();
  await start(page, 'Predict a column');
  const rows = Array.from(
    { length: 60 },
    (_, at) => `${at % 2 ? 'big' : 'small'}\t${1 + (at % 2)},${100 + at}\t${at % 7}`,
  );
  await choose(page, 'Choose files', fileOf('sizes.tsv', ['size\tweight\tday', ...rows].join('\n')));
  await press(page, 'Add');
  await field(page, 'Column to predict').selectOption({ label: 'size' });
  await field(page, 'day').selectOption('unused');
  await expectPage(page, /“1,100” can be read in two ways/);
  await inspect(page, 'table');
  await field(page, 'Numbers are written as').selectOption(',');
  await choose(page, 'Choose files', fileOf('other.csv', 'a,b\n1,2\n3,4'));
  await press(page, 'Cancel');
  await choose(page, 'Choose files', fileOf('other.csv', 'a,b\n1,2\n3,4'));
  await press(page, 'Replace the table');
  await expectPage(page, /\n2 rows/);
  await press(page.locator('.notice'), 'Undo');
  await goTo(page, 'Train');
  await press(page, 'Train');
  expect(await shownScore(page)).toBe(100);
  expect([await field(page, 'weight').inputValue(), await field(page, 'day').count()]).toEqual(['1.1', 0]);
});

test('files that are still being read when the user leaves do not reach the next project', SLOW, async () => {
  const { page } = await openStudio();
  await start(page, 'Sort texts');
  // The file arrives only when the test lets it, as one from a slow disk would.
  const arrive = await page.evaluateHandle(() => {
    const { promise, resolve } = Promise.withResolvers();
    const entry = { isFile: true, fullPath: '/slow.txt', file: (give) => promise.then(give) };
    DataTransferItem.prototype.webkitGetAsEntry = () => entry;
    return () => resolve(new File(['red\nblue'], 'slow.txt'));
  });
  await drop(page, page.locator('.class').first(), userFile('points.json'));
  await goTo(page, '‹ Projects');
  await start(page, 'Predict a column');
  await expectPage(page, /Add a table, with a row/);
  await arrive.evaluate((call) => call());
  await expectNotice(page, /You left “My texts” before the files were read/);
});

test('typed texts stay with their class, long names show whole, and a run may end behind the list', SLOW, async () => {
  const { page } = await openStudio({ width: 360 });
  const names = ['Customer complaint about delivery', 'Customer complaint about billing'];
  await start(page, 'Sort texts');
  await press(page, 'Add a class');
  await field(page, 'New texts of “Class 2”').fill('late\nbox\nparcel');
  await field(page, 'New texts of “Class 3”').fill('refund\nmoney\ninvoice');
  await press(page, 'Remove the class “Class 1”');
  for (const [at, name] of names.entries()) {
    await field(classCard(page, `Class ${at + 2}`), 'Class name').fill(name);
    await page.keyboard.press('Enter');
  }
  expect(await field(page, `New texts of “${names[0]}”`).inputValue()).toBe('late\nbox\nparcel');
  const cutOnes = (selector) =>
    page
      .locator(selector)
      .evaluateAll((all) => all.map((one) => one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight));
  expect(await cutOnes('.class .name textarea')).toEqual([false, false]);
  await inspect(page, 'names-phone');

  const { promise: hasLeft, resolve: leave } = Promise.withResolvers();
  await page.context().route('**/hub/**/*.onnx', (request) => hasLeft.then(() => request.continue()));
  await goTo(page, 'Next: train');
  await expectNotice(page, /Added 6 texts/);
  await press(page, 'Train');
  await goTo(page, '‹ Projects');
  await expectText(region(page, 'Your projects'), /training now/);
  leave();
  await expectText(region(page, 'Your projects'), /6 examples · 1 run/);
  await expectNotice(page, /Run 1 is done/);
  await press(page, 'Delete “My texts”');
  await press(page.locator('.notice'), 'Undo');
  await goTo(page, 'My texts');
  await shownScore(page);
  expect(await cutOnes('.matrix th span')).toEqual([false, false, false, false]);
  await inspect(page, 'matrix-phone');
});

test('texts with no network say so in plain words, and keep their examples', SLOW, async () => {
  const { page, disconnect } = await openStudio();
  await start(page, 'Sort texts');
  await choose(page, 'Choose files', fileOf('texts.csv', 'text,label\nred,a\nblue,a\nlate,b\nbox,b'));
  await press(page, 'Add');
  disconnect();
  await goTo(page, 'Train');
  await press(page, 'Train');
  await expectText(region(page, 'Runs'), /Run 1: Failed.*Check your internet connection/s);
  await expectPage(page, /learn from 4 examples/);
});

test('the run that release 0.1.0 kept becomes a project, and resumes where it was', SLOW, async () => {
  const { page, url } = await openStudio();
  // An open studio would keep its databases from being replaced.
  await page.goto(`${url}icon.svg`);
  await page.evaluate(restoreDatabases, readRecord('browser').databases);
  await page.goto(url);
  await goTo(page, 'noisy');
  await expectText(region(page, 'Runs'), /Run 1: Stopped at [1-9]\d%\s+noisy.onnx on points.npz/);
  const firstShown = await watchTraining(page);
  await press(page, 'Resume');
  expect(await shownScore(page)).toBe(100);
  expect((await firstShown()).epoch).toMatch(/^([4-9]|\d\d) of 30$/);
  await goTo(page, '‹ Projects');
  await expectPage(page, /points.npz · 1 run/);
  await page.reload();
  await expectText(region(page, 'Your projects').getByRole('listitem'), /^noisy\s+points.npz · 1 run[^\n]*\s+Delete$/);
});
