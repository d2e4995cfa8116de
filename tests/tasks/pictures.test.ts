// Classification of pictures, from folders and zips, checked against transformers.js.
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { loadTransformers } from '../../tools/peer.ts';
import { create, expectSameScores, MODELS, newFolder, picture, pictureFiles, pipelineOf, saved } from './support.ts';

const BASE = `${MODELS}/pictures`;
const classifier = (model = BASE, options?) => create('image-classification', model, options);
const photos = async () => ({
  'wide.png': await picture('across', 50, 61, 33).png().toBuffer(),
  'tall.jpg': await picture('down', 51, 35, 90).jpeg().toBuffer(),
  'grey.png': await picture('down', 52).toColourspace('b-w').png().toBuffer(),
  'clear.png': await picture('down', 53).ensureAlpha(0.5).png().toBuffer(),
  'turned.jpg': await picture('down', 54, 30, 40).withMetadata({ orientation: 6 }).jpeg().toBuffer(),
});

test("a model's own preprocessing is that of transformers.js", async () => {
  const [trainer, run] = [await classifier(), await loadTransformers().pipeline('image-classification', BASE)];
  const files = await photos();
  const folder = newFolder(files);
  for (const name of Object.keys(files))
    expectSameScores(await trainer.predict(`${folder}/${name}`), await run(`${folder}/${name}`), 1e-5);
});

test.each([
  [BASE, {}],
  [BASE, { method: 'full', epochs: 1 }],
  ['scratch', { epochs: 8 }],
])('%s with %o learns, ships and takes a new class', async (model, options) => {
  const trainer = await classifier(model);
  await trainer.fit(newFolder(await pictureFiles(12)), options);
  const [run, folder] = [await pipelineOf(trainer), newFolder(await photos())];
  for (const [name, label] of Object.entries({ 'wide.png': 'across', 'tall.jpg': 'down', 'turned.jpg': 'across' })) {
    const scores = await trainer.predict(`${folder}/${name}`);
    expect(scores[0].label).toBe(label);
    expectSameScores(scores, await run(`${folder}/${name}`));
  }
  const again = await classifier(await saved(trainer));
  await again.fit(newFolder(await pictureFiles(6, '', ['plain'])));
  expect((await again.evaluate(newFolder(await pictureFiles(6, '', ['across', 'down', 'plain'])))).accuracy).toBe(1);
});

test('every layout gives the result of the plain folder', async () => {
  const learn = async (data) => (await classifier()).fit(data, { epochs: 2 });
  const plain = await pictureFiles(5);
  const renamed = (rename) => Object.fromEntries(Object.entries(plain).map(([path, file]) => [rename(path), file]));
  const strays = {
    '.DS_Store': 'x',
    'down/Thumbs.db': 'x',
    'down/._0.png': 'x',
    '__MACOSX/down/0.png': 'x',
    'notes.txt': 'x',
  };
  const parted = { ...renamed((path) => `set/Train/${path}`), ...(await pictureFiles(2, 'set/test/')) };
  const list = Object.keys(plain).map((path) => `${path},${path.split('/')[0]}`);
  const expected = await learn(newFolder(plain));
  for (const data of [
    newFolder({ ...plain, ...strays, 'cover.png': plain['down/0.png'] }),
    newFolder(renamed((path) => `photos/${path.replace('/', ' /2024/').replace('png', 'PNG')}`)),
    newFolder(renamed((path) => path.replace('/', '/train/'))),
    newFolder(parted),
    zipSync(parted),
    `${newFolder({ 'set.zip': zipSync(plain, { level: 0 }) })}/set.zip`,
    `${newFolder({ ...plain, 'list.csv': `file,class\n${list.join('\n')}` })}/list.csv`,
    Object.entries(plain).map(([path, file]) => new File([file], path)),
    Object.entries(plain).map(([path, image]) => ({ image, label: path.split('/')[0] })),
  ])
    expect(await learn(data)).toEqual(expected);

  const trainer = await classifier();
  await trainer.fit(newFolder(renamed((path) => path.replace('across', 'train').replace('down', 'car'))), {
    epochs: 1,
  });
  expect(trainer.labels).toEqual(['car', 'train']);
  await trainer.fit(zipSync(parted), { epochs: 1 });
  expect((await trainer.evaluate(zipSync(parted))).perClass.down.support).toBe(2);
});

test('a bad picture, folder or zip is named', async () => {
  const [trainer, plain] = [await classifier(), await pictureFiles(3)];
  await expect(trainer.fit(newFolder({ ...plain, 'down/bad.jpg': 'not a picture' }))).rejects.toThrow(
    /picture 'down\/bad.jpg'/,
  );
  await expect(trainer.fit(newFolder({ 'a.png': plain['down/0.png'] }))).rejects.toThrow(/Each class needs a folder/);
  await expect(trainer.fit(zipSync(plain).subarray(0, 999))).rejects.toThrow(/zip.*its end is missing/);
  const bomb = zipSync(plain);
  new DataView(bomb.buffer).setUint32(Buffer.from(bomb).lastIndexOf('PK\x01\x02') + 24, 2 ** 31, true);
  await expect(trainer.fit(bomb)).rejects.toThrow(/'down\/2.png'.*limit of 128 MB/);
});
