// From an empty profile to a download, which other software must find as good as the page said.

import { globSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadTransformers } from '../../tools/peer.ts';
import { tickets } from '../tasks/support.ts';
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
  MARKUP,
  meanOf,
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
} from './support.ts';

const openStudio = useChromium(['--use-fake-device-for-media-stream', '--use-fake-ui-for-media-stream']);

test('pictures are sorted, a mistake is relabelled, and transformers.js agrees', SLOW, async () => {
  const { page } = await openStudio();
  await inspect(page, 'home');
  await start(page, 'Sort pictures');
  await choose(page, 'Choose files', userFile('shop.zip'));
  await expectText(page.getByRole('dialog'), /One for each folder: “bags” and “shoes”/);
  await press(page, 'Add');
  await expectNotice(page, /Added 32 pictures, 8 of them to test on/);
  const refusals = {
    scans: /cannot open 1 TIFF picture.*JPEG or PNG/,
    empty: /no files in that folder/,
    'points.npz': /no pictures in “points.npz”/,
  };
  for (const [name, cause] of Object.entries(refusals)) {
    await drop(page, page.locator('.drop'), userFile(name));
    await expectNotice(page, cause);
  }
  await expectText(page.locator('.count'), /^16 pictures\n16 pictures$/);
  await inspect(page, 'pictures');

  await settle(page);
  await expectPage(
    page,
    /learn from 24 examples.*the 8 that you gave.*Download\s+\d+ kB.*Time\s+About.*Memory\s+About/s,
  );
  await inspect(page, 'train');
  await press(page, 'Train');
  const score = await shownScore(page);
  await expectText(region(page, 'Score'), /Always answering “bags”\s+50.0% right.*bags\s+4\s+0\s+shoes\s+1\s+3/s);
  await choose(page, 'Choose a picture', userFile('photos/red/0.png'));
  await expectText(field(page, 'Answer'), /^bags$/);
  await inspect(page, 'pictures-try');

  const folder = await takeAway(page);
  await inspect(page, 'take');
  const pipeline = await loadTransformers().pipeline('image-classification', folder);
  const tests = globSync(userFile('shop/test/*/*/*.png'));
  const verdicts = await Promise.all(
    tests.map(async (path) => path.split('/').at(-3) === (await pipeline(path))[0].label),
  );
  expect([score, 100 * meanOf(verdicts)]).toEqual([87.5, 87.5]);
  expect(runUsage(folder, userFile('photos/red/0.png'))).toMatch(/^\[\s+\{ label: 'bags'/);

  await goTo(page, 'Try');
  await press(page, 'Relabel as “bags”');
  await expectPage(page, /This is run 1. It does not have your later changes/);
  await press(page, 'Train with these changes');
  await expectText(region(page, 'Score'), /100.0% right/);
  await page.reload();
  await choose(page, 'Choose a picture', userFile('shop/train/shoes/2023/0.png'));
  await expectText(field(page, 'Answer'), /^shoes$/);
});

test('transparent pictures of any size look the same in training, the try-out and the download', SLOW, async () => {
  const { page } = await openStudio();
  await start(page, 'Sort pictures');
  await choose(page, 'Choose a folder', userFile('cutouts'));
  await press(page, 'Add');
  expect(await train(page)).toBe(100);
  for (const side of [40, 600]) {
    for (const name of ['thin', 'thick']) {
      await choose(page, 'Choose a picture', userFile(`cutouts/${name}/${side}-0.png`));
      await expectText(field(page, 'Answer'), new RegExp(`^${name}$`));
    }
  }
  const folder = await takeAway(page);
  expect(runUsage(folder, userFile('cutouts/thin/600-1.png'))).toMatch(/^\[\s+\{ label: 'thin'/);
});

test('with no network, classes from the camera and a folder train, on a phone in the dark', SLOW, async () => {
  const { page, disconnect } = await openStudio({ width: 360, colorScheme: 'dark' });
  await inspect(page, 'home-phone');
  await start(page, 'Sort pictures');
  await field(classCard(page, 'Class 1'), 'Class name').fill('me');
  await page.keyboard.press('Enter');
  await press(classCard(page, 'me'), 'Use the camera');
  await press(page, 'Record');
  await expectText(page.getByRole('dialog'), /\d\d pictures so far/);
  await press(page, 'Stop recording');
  await inspect(page, 'camera-phone');
  await press(page, 'Done');
  await expectNotice(page, /Added \d+ pictures/);
  await expectPage(page, /“Class 2” has no examples/);
  const taken = Number.parseInt(await page.locator('.count').first().innerText(), 10);
  await press(classCard(page, 'me'), 'Use the camera');
  await press(page, 'Take a picture');
  await expectText(page.getByRole('dialog'), /1 picture so far/);
  await page.goBack();
  await expectText(region(page, 'Your projects'), `${taken + 1} examples`);
  await goTo(page, 'My pictures');
  await choose(page, 'Choose a folder', userFile('photos/red'));
  await expectNotice(page, /Added 20 pictures.*Left out 1 damaged picture.*notes.txt/s);
  await expectText(page.locator('.count'), /^\d+ pictures\n20 pictures$/);

  // The estimate shows that the engine has been loaded.
  await goTo(page, 'Train');
  await expectPage(page, /Time\s+About/);
  disconnect();
  await press(page, 'Train');
  expect(await shownScore(page)).toBeGreaterThan(75);
  await expectPage(page, /learned from your pictures alone/);
  await press(page, 'Use the camera');
  await expectText(field(page, 'Answer'), /^me$/);
  await inspect(page, 'camera-try-phone');
  const stream = await page.locator('video').evaluateHandle((video) => video.srcObject);
  await goTo(page, '‹ Projects');
  await expect.poll(() => stream.evaluate(({ active }) => active), SLOW).toBe(false);

  await press(region(page, 'Predict a column'), 'Run an example');
  expect(await shownScore(page)).toBeLessThan(100);
  await inspect(page, 'table-try-phone');
  await field(page, 'Rooms').clear();
  await field(page, 'Rooms').pressSequentially('1e');
  await expectText(page.getByRole('alert'), /Type a number under “Rooms”/);
});

test('texts are sorted, stay text, and transformers.js agrees', SLOW, async () => {
  const { page } = await openStudio();
  await start(page, 'Sort texts');
  const rowsOf = (examples) =>
    examples.map(({ text, label }, at) => `${at};${label === 'billing' ? MARKUP : label};${text}`);
  const sheetOf = (rows) =>
    fileOf('tickets.csv', `Tickets of May\r\n\r\nNo;Desk;What they wrote\r\n${rows.join('\r\n')}`);
  await choose(page, 'Choose files', sheetOf(rowsOf(tickets(25))));
  await expectText(page.getByRole('dialog'), /75 rows from “tickets.csv”/);
  await inspect(page, 'columns');
  await press(page, 'Add');
  const tests = [...tickets(5, 2), { text: '=SUM(late parcel box)', label: 'account' }, tickets(1)[0]];
  await choose(page, 'Choose files', sheetOf(rowsOf(tests)));
  await field(page, 'Use these only to test the model').check();
  await press(page, 'Add');
  await press(page.locator('.message', { hasText: 'also among the test examples' }), 'Remove them');
  await press(page, 'Add a class');
  await field(page, 'New texts of “Class 4”').fill('red gold\n\n green blue \nblue red');
  await press(classCard(page, 'Class 4'), 'Add these texts');
  await expectPage(page, /“Class 4” has fewer than 10 examples.*The classes are uneven/s);
  await press(page, 'green blue');
  await inspect(page, 'editor');
  await field(page, 'Class').selectOption('account');
  await press(page, 'Save');
  await expectText(classCard(page, 'Class 4'), /2 texts/);
  await inspect(page, 'texts');

  const score = await train(page);
  await field(page, 'Type a text').fill('my refund money invoice');
  await expectText(field(page, 'Answer'), MARKUP);
  const confidence = Number.parseFloat(await page.locator('.chance > :last-child').first().innerText());
  await inspect(page, 'texts-try');

  const folder = await takeAway(page);
  const pipeline = await loadTransformers().pipeline('text-classification', folder);
  const answers = await pipeline(tests.map(({ text }) => text));
  const accuracy = 100 * meanOf(answers.map(({ label }, at) => label.replace(MARKUP, 'billing') === tests[at].label));
  expect(score).toBeCloseTo(accuracy, 0);
  expect(score).toBeGreaterThan(70);
  expect(100 * (await pipeline('my refund money invoice'))[0].score).toBeCloseTo(confidence, 0);
  expect(globSync('training/*', { cwd: folder }).join()).not.toMatch(/features|examples/);
  const results = rowsOfCsv(await download(page, 'Download the test results'));
  expect(results.map(({ text }) => text)).toEqual(tests.map(({ text }) => text.replace(/^=/, "'=")));
});

async function perplexityOf(folder, chats) {
  const { model, tokenizer } = await loadTransformers().pipeline('text-generation', folder);
  const surprises = [];
  for (const [question, answer] of chats) {
    const prompt = `<user>${question}<end><assistant>`;
    const inputs = tokenizer(`${prompt}${answer}<end>`);
    const [[ids], [rows]] = [inputs.input_ids.tolist(), (await model(inputs)).logits.tolist()];
    for (let at = tokenizer.encode(prompt).length; at < ids.length; at++)
      surprises.push(Math.log(rows[at - 1].reduce((sum, logit) => sum + Math.exp(logit), 0)) - rows[at - 1][ids[at]]);
  }
  return Math.exp(meanOf(surprises));
}

test('a chat model is tuned, talks beside the untuned one, and transformers.js agrees', SLOW, async () => {
  const { page } = await openStudio();
  await start(page, 'Tune a chat model');
  const chatOf = (question) => ({
    messages: [
      ...(question === 'hi 29' ? [{ role: 'system', content: 'be brief' }] : []),
      { role: 'user', content: question },
      { role: 'assistant', content: 'arr' },
    ],
  });
  const lines = Array.from({ length: 30 }, (_, at) => JSON.stringify(chatOf(`hi ${at}`)));
  await choose(page, 'Choose files', fileOf('chats.jsonl', lines.join('\n')));
  await expectNotice(page, /Added 30 examples/);
  await page.getByRole('button', { name: 'hi 29' }).click();
  await expectText(page.getByRole('dialog'), /System prompt\s+be brief/);
  await inspect(page, 'chat-editor');
  await press(page, 'Cancel');
  await field(page, 'If someone asks').fill('hi you');
  await field(page, 'It should answer').fill('arr');
  await press(page, 'Add this example');
  const tests = [
    ['hi 77', 'arr'],
    ['hi 88', 'arr!'],
  ];
  await press(page, 'Paste rows');
  await page.getByLabel('paste them here').fill('hi\nho');
  await press(page, 'Read them');
  await expectText(page.getByRole('dialog'), /What you pasted has only one column/);
  expect(await page.getByLabel('paste them here').inputValue()).toBe('hi\nho');
  await page
    .getByLabel('paste them here')
    .fill(['Question\tAnswer', ...tests.map((cells) => cells.join('\t'))].join('\n'));
  await press(page, 'Read them');
  await field(page, 'Use these only to test the model').check();
  await press(page, 'Add');
  await expectPage(page, /33 examples/);
  await inspect(page, 'chat');

  const score = await train(page, { 'What to train': 'The whole model', 'Learning rate': 0.01, Epochs: 10 });
  const untuned = Number((await page.locator('.score dd').last().innerText()).replace(/[^\d.]/g, ''));
  await field(page, 'Your message').fill('hi 50');
  await page.keyboard.press('Enter');
  await page.locator('[aria-busy=false] > .turn').waitFor();
  expect(await page.locator('.tuned span').innerText()).toBe('arr');
  expect(await page.locator('.untuned span').innerText()).not.toMatch(/^(arr|…)$/);
  await inspect(page, 'chat-try');

  const folder = await takeAway(page);
  expect(score / (await perplexityOf(folder, tests))).toBeCloseTo(1, 2);
  expect(untuned / (await perplexityOf(userFile('hub/decoder'), tests))).toBeCloseTo(1, 2);
  expect(runUsage(folder, 'hi 50')).toBe('arr\n');
  const results = rowsOfCsv(await download(page, 'Download the test results'));
  expect(results.map(({ question, answer }) => [question, answer])).toEqual(tests);
  expect(results[1].perplexity / (await perplexityOf(folder, tests.slice(1)))).toBeCloseTo(1, 2);
});

test.each([
  ['Sort texts', /On 12 examples.*% right/s],
  ['Tune a chat model', /On 7 examples.*perplexity/s],
])('the example of “%s” trains in one click', SLOW, async (kind, score) => {
  const { page } = await openStudio();
  await press(region(page, kind), 'Run an example');
  await expectText(region(page, 'Score'), score);
});
