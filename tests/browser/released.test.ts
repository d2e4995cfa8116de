// The records that release 0.1.0 left in IndexedDB, put back into Chromium.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium, openPage } from '../../tools/browser.ts';
import { expectClose } from '../support/index.ts';
import { fitNoisyModel, readRecord, restoreDatabases } from '../support/release.ts';

const { rows, losses, databases } = readRecord('browser');

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

async function visitAgain() {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  const page = await openPage(context, false);
  return { page, points: await page.evaluate(restoreDatabases, databases) };
}

test('its checkpoints are listed and loaded, byte for byte', async () => {
  const { page } = await visitAgain();
  const found = await page.evaluate(`(async () => {
    const { checkpoints } = await import('gradlet');
    const read = async (name) => [name, { $buffer: btoa(String.fromCharCode(...(await checkpoints.load(name)))) }];
    return Promise.all((await checkpoints.list()).map(read));
  })()`);
  expect(found).toEqual(databases.gradlet.stores.checkpoints);
});

test.each([false, true])('its runs resume where they were, with proxy: %s', async (proxy) => {
  const { page } = await visitAgain();
  await page.evaluate(`import('gradlet').then(({ env }) => { env.wasm.proxy = ${proxy}; })`);
  const run = { model: '/tests/fixtures/released/0.1.0/noisy.onnx', rows };
  const gradlet = await page.evaluateHandle("import('gradlet')");
  const resume = (checkpoint) => gradlet.evaluate(fitNoisyModel, { ...run, checkpoint });
  const [stopped, finished] = [await resume('stopped'), await resume('finished')];
  expect([stopped.steps[0], stopped.steps.length, finished.steps]).toEqual([[2, 2], 5, []]);
  for (const resumed of [stopped, finished]) expectClose(resumed.losses, losses, 1e-5);
});

test("its node's key is still the one that is kept", async () => {
  const { page, points } = await visitAgain();
  const point = await page.evaluate(`(async () => {
    const { publicKey } = await (await import('/dist/gradlet-federated.min.mjs')).keepKey('node');
    return [...new Uint8Array(await crypto.subtle.exportKey('raw', publicKey))];
  })()`);
  expect([point]).toEqual(points);
});
