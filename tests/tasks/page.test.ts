// Tasks in Chromium.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { launchChromium, openPage, WEBGPU_FLAGS } from '../../tools/browser.ts';
import { MODELS, picture, pictureFiles, tickets } from './support.ts';

let browser;
beforeAll(async () => {
  browser = await launchChromium(WEBGPU_FLAGS);
});
afterAll(() => browser.close());

/** The code is a string, so that the test runner leaves its imports alone. */
const inPage = (page, given, code) =>
  page.evaluate(`(async () => {
    const { Trainer } = await import('gradlet/tasks');
    const { downloads, env } = await import('gradlet');
    const given = ${JSON.stringify(given)};
    const storage = await navigator.storage.getDirectory();
    ${code}
  })()`);

test('texts train in the worker, from a cached model, and are saved to a directory handle', async () => {
  const page = await openPage(browser, false, MODELS);
  const engines = [];
  await page.exposeFunction('noteEngine', () => engines.push('on the page'));
  const csv = `text,label\n${tickets(10)
    .map(({ text, label }) => `${text},${label}`)
    .join('\n')}`;
  const code = `
    WebAssembly.instantiate = WebAssembly.instantiateStreaming = noteEngine;
    const trainer = await Trainer.create('text-classification', '/extra/encoder');
    await trainer.fit(new File([given], 'tickets.csv'));
    await trainer.save(storage);
    const again = await Trainer.create('text-classification', storage);
    const cached = (await downloads.list()).some(({ url }) => url.endsWith('model.onnx'));
    return [(await again.predict('late parcel'))[0].label, trainer.session.executionProvider, cached, env.wasm.proxy];`;
  expect(await inPage(page, csv, code)).toEqual(['delivery', 'wasm', true, undefined]);
  expect(engines).toEqual([]);
});

test('pictures are read from a directory handle and turned upright, and run on WebGPU when asked', async () => {
  const turned = await picture('down', 54, 30, 40).withMetadata({ orientation: 6 }).jpeg().toBuffer();
  const files = Object.entries(await pictureFiles(8)).map(([path, file]) => [...path.split('/'), [...file]]);
  const code = `
    for (const [label, name, bytes] of given.files) {
      const folder = await storage.getDirectoryHandle(label, { create: true });
      await new Blob([Uint8Array.from(bytes)]).stream().pipeTo(await (await folder.getFileHandle(name, { create: true })).createWritable());
    }
    const trainer = await Trainer.create('image-classification', '/extra/pictures', { device: 'webgpu' });
    await trainer.fit(storage);
    return [trainer.labels, (await trainer.predict(Uint8Array.from(given.turned)))[0].label, trainer.session.executionProvider];`;
  const page = await openPage(browser, false, MODELS);
  expect(await inPage(page, { files, turned: [...turned] }, code)).toEqual([['across', 'down'], 'across', 'webgpu']);
});
