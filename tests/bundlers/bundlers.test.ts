// A program written for onnxruntime-web, built with no configuration and run in Chromium.
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { launchChromium, openPage } from '../../tools/browser.ts';
import { installApp, pack, run } from '../support/install.ts';

const PROGRAM = `
  import * as ort from 'onnxruntime-web/training';
  window.outcome = (async () => {
    ort.env.wasm.numThreads = crossOriginIsolated ? 2 : 1;
    const session = await ort.TrainingSession.fromModel('/extra/model.onnx', { loss: 'crossEntropy' });
    const feeds = { input: new ort.Tensor(new Float32Array(64 * 784), [64, 1, 28, 28]), labels: new ort.Tensor(new Int32Array(64)) };
    const [first, second] = [await session.step(feeds), await session.step(feeds)];
    return { variant: ort.env.wasm.variant, learns: second.loss.data[0] < first.loss.data[0] };
  })();`;

test.each([
  [
    { vite: '8.4.5' },
    ['vite', 'build', '--base=/extra/dist/'],
    '<script type="module" src="/main.mjs"></script>',
    'dist/index.html',
  ],
  [
    { webpack: '5.114.2', 'webpack-cli': '7.3.3' },
    ['webpack', '--mode=production', '--entry=./main.mjs'],
    '<script src="dist/main.js"></script>',
    'index.html',
  ],
])('%j', async (bundler, command, html, entry) => {
  const app = installApp(process.env, { 'onnxruntime-web': pack(), ...bundler });
  writeFileSync(`${app}/main.mjs`, PROGRAM);
  writeFileSync(`${app}/index.html`, html);
  run(app, process.env, 'npx', ...command);

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  for (const [isIsolated, variant] of [
    [false, 'relaxed'],
    [true, 'relaxed-threads'],
  ]) {
    const page = await openPage(browser, isIsolated, app);
    await page.goto(`${page.url()}extra/${entry}`);
    expect(await page.evaluate('window.outcome')).toEqual({ variant, learns: true });
  }
});
