// The journey of a table, in Firefox.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { launchFirefox } from '../../tools/browser.ts';
import { loadStockRuntime } from '../../tools/peer.ts';
import { seededRandom, temporaryFolder } from '../support/index.ts';
import { meanOf, PATIENCE, rowsOfCsv, runUsage, SLOW, serveStudio, unpack } from './support.ts';

/** As a spreadsheet in Germany saves it. */
function writeFlats(path) {
  const random = seededRandom(1);
  const rows = Array.from({ length: 300 }, (_, id) => {
    const [area, place] = [30 + 90 * random(), Math.floor(3 * random())];
    const rent = Math.round(10 * area + 300 * place + 20 * random());
    return [id + 1, rent, area.toFixed(1).replace('.', ','), ['Köln', 'Bonn', 'Ulm'][place]].join(';');
  });
  writeFileSync(path, `\ufeffID;Miete;Fläche;Stadt\r\n${rows.join('\r\n')}\r\n`);
}

test('a column is predicted, and stock ONNX Runtime agrees', SLOW, async () => {
  const [downloads, sheet] = [temporaryFolder(), `${temporaryFolder()}/flats.csv`];
  writeFlats(sheet);
  const firefox = await launchFirefox({ 'browser.download.folderList': 2, 'browser.download.dir': downloads });
  onTestFinished(() => firefox.close());
  const page = await firefox.newPage();
  page.setDefaultTimeout(PATIENCE);
  await page.setViewport({ width: 1200, height: 1200 });
  await page.goto((await serveStudio()).url);
  const click = (selector) => page.locator(selector).click();
  const textOf = async (selector) => (await page.waitForSelector(selector)).evaluate((element) => element.textContent);
  const download = async (button, name) => {
    await click(`button::-p-text(${button})`);
    const path = `${downloads}/${name}`;
    const isWhole = () =>
      existsSync(path) && statSync(path).size > 0 && !readdirSync(downloads).join().includes('.part');
    await expect.poll(isWhole, { timeout: PATIENCE }).toBe(true);
    return readFileSync(path);
  };

  await click('[aria-label="Predict a column"] .primary');
  await (await page.waitForSelector('.drop input')).uploadFile(sheet);
  await (await page.waitForSelector('dialog select')).select('1');
  await click('dialog .primary');
  await page.waitForSelector('::-p-text(300 rows)');
  await click('nav a[href$=train]');
  await click('button.large');
  const score = Number((await textOf('.score dd')).replace('off by ', ''));
  const answer = Number((await textOf('[aria-label=Answer]')).replace(',', ''));
  const tried = await page.$$eval('[name=cell]', (fields) => fields.map(({ value }) => value));
  await click('nav a[href$=take]');
  const folder = unpack(await download('Download the model', 'my-table.zip'));
  const tests = rowsOfCsv(await download('Download the test results', 'my-table-test-results.csv'));

  const { InferenceSession, Tensor } = loadStockRuntime();
  const session = await InferenceSession.create(readFileSync(`${folder}/onnx/model.onnx`));
  const predict = async (area, city) => {
    const feeds = {
      Fläche: new Tensor('float32', [Number(area.replace(',', '.'))], [1, 1]),
      Stadt: new Tensor('string', [city], [1, 1]),
    };
    return (await session.run(feeds)).prediction.data[0];
  };
  const misses = [];
  for (const { Miete, Fläche, Stadt } of tests) misses.push(Math.abs((await predict(Fläche, Stadt)) - Miete));
  // Flats of the same area and town stay on one side, so the test is not exactly a fifth.
  expect([session.inputNames, tests.length]).toEqual([['Fläche', 'Stadt'], 61]);
  expect(score).toBeCloseTo(meanOf(misses), 1);
  expect(score).toBeLessThan(30);
  expect(answer).toBeCloseTo(await predict(...tried), 0);
  expect(Number(runUsage(folder))).toBeGreaterThan(600);
});
