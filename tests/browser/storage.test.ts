// Checkpoints of several pieces in IndexedDB, and downloads in Cache Storage.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium, openPage } from '../../tools/browser.ts';

const PIECE = 2 ** 22;

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

async function newPage() {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  return openPage(context, false);
}

const evaluate = (page, code) =>
  page.evaluate(`(async () => {
    const { checkpoints, downloads, env, inspectModel } = await import('gradlet');
    const fileOf = (size) => new Uint8Array(size).map((_, at) => at < 8 ? 'ODTC'.charCodeAt(at % 4) : (at + size) % 251);
    const isWhole = async (name, size) => indexedDB.cmp(await checkpoints.load(name), fileOf(size)) === 0;
    const inStore = (ask) => new Promise((resolve) => {
      const opening = indexedDB.open('gradlet', 1);
      opening.onsuccess = () => {
        const request = ask(opening.result.transaction('checkpoints', 'readwrite').objectStore('checkpoints'));
        request.onsuccess = () => resolve(request.result);
        opening.result.close();
      };
    });
    const records = async () => (await inStore((store) => store.getAll())).map((value) => value.byteLength ?? value);
    ${code}
  })()`);

test('a large checkpoint is kept in pieces, and leaves none behind', async () => {
  const sizes = [2 * PIECE + 9, PIECE, 100];
  const code = `
    const found = [];
    for (const size of ${JSON.stringify(sizes)}) {
      await checkpoints.save('run', fileOf(size));
      found.push([await isWhole('run', size), await checkpoints.list(), await records()]);
    }
    await checkpoints.save('run', fileOf(${PIECE + 1}));
    await checkpoints.save('run2', fileOf(${PIECE + 2}));
    await checkpoints.delete('run');
    return [...found, await records()];`;
  expect(await evaluate(await newPage(), code)).toEqual([
    [true, ['run'], [PIECE, sizes[0], PIECE, 9]],
    [true, ['run'], [PIECE]],
    [true, ['run'], [100]],
    [PIECE, PIECE + 2, 2],
  ]);
});

test('one large record, as release 0.1.0 wrote, still opens', async () => {
  const code = `
    await checkpoints.list();
    await inStore((store) => store.put(fileOf(${PIECE + 5}).buffer, 'old'));
    return isWhole('old', ${PIECE + 5});`;
  expect(await evaluate(await newPage(), code)).toBe(true);
});

test('a save that fails at a later piece leaves all of the earlier checkpoint', async () => {
  const code = `
    await checkpoints.save('run', fileOf(${PIECE + 5}));
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (value, key) {
      if (key[1] === 2) throw new DOMException('full', 'QuotaExceededError');
      return put.call(this, value, key);
    };
    return [await checkpoints.save('run', fileOf(${3 * PIECE})).catch(String), await isWhole('run', ${PIECE + 5})];`;
  expect(await evaluate(await newPage(), code)).toEqual([expect.stringMatching(/quota is full/), true]);
});

test.each([false, true])('with the cache, a second visit fetches no model, with proxy: %s', async (proxy) => {
  const page = await newPage();
  const requests = [];
  page.context().on('request', (request) => request.url().endsWith('.onnx') && requests.push(request.url()));
  const visit = `
    Object.assign(env, { cache: true }).wasm.proxy = ${proxy};
    return [(await inspectModel('tests/fixtures/mlp/model.onnx')).parameters.length, await downloads.list()];`;
  const first = await evaluate(page, visit);
  await page.reload();
  expect(await evaluate(page, visit)).toEqual(first);
  expect([requests.length, first]).toEqual([1, [6, [{ url: requests[0], size: expect.any(Number) }]]]);
  expect(await evaluate(page, 'await downloads.clear(); return downloads.list();')).toEqual([]);
});
