// The built package in Chromium. Page code is text, because the test runner rewrites a function's imports.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { launchChromium, openPage } from '../../tools/browser.ts';
import {
  batchFor,
  expectClose,
  expectGolden,
  fixture,
  GOLDEN_FOLDER,
  RECORDED_STEPS,
  skipWithoutShared,
} from '../support/index.ts';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

async function inPage(isIsolated, folder, code) {
  const page = await openPage(browser, isIsolated, folder);
  onTestFinished(() => page.close());
  const warnings = [];
  page.on('console', (message) => message.type() === 'warning' && warnings.push(message.text()));
  const artifacts = {
    checkpointState: '/extra/checkpoint',
    trainModel: '/extra/training_model.onnx',
    evalModel: '/extra/eval_model.onnx',
    optimizerModel: '/extra/optimizer_model.onnx',
  };
  return { ...(await page.evaluate(`(async (artifacts) => { ${code} })(${JSON.stringify(artifacts)})`)), warnings };
}

describe.each([
  [1, false, 'relaxed'],
  [2, true, 'relaxed-threads'],
])('on %i thread(s)', (threads, isIsolated, variant) => {
  const start = `const gradlet = await import('gradlet'); const { wasm } = gradlet.env; wasm.numThreads = ${threads};`;

  test('the golden trace replays', async (context) => {
    skipWithoutShared(context);
    const outcome = await inPage(
      isIsolated,
      GOLDEN_FOLDER,
      `${start}
      const { replayGolden } = await import('/tests/support/golden.js');
      return { ...(await replayGolden(gradlet, artifacts)), wasm };`,
    );
    expect(outcome.wasm).toEqual({ variant, numThreads: threads });
    expectGolden(outcome);
  });

  test("a CNN repeats onnxruntime-web's losses", async () => {
    const batches = JSON.stringify(
      Array.from({ length: RECORDED_STEPS }, (_, step) =>
        Object.values(batchFor('cnn', step)).map(({ type, data, dims }) => [type, Array.from(data, Number), dims]),
      ),
    );
    const outcome = await inPage(
      isIsolated,
      fixture('cnn'),
      `${start}
      const session = await gradlet.TrainingSession.create(artifacts);
      const losses = [];
      for (const [input, labels] of ${batches}) {
        const outputs = await session.step({ input: new gradlet.Tensor(...input), labels: new gradlet.Tensor(...labels) });
        losses.push(Object.values(outputs)[0].data[0]);
      }
      return { losses, wasm };`,
    );
    expect([outcome.wasm, outcome.warnings]).toEqual([{ variant, numThreads: threads }, []]);
    expectClose(outcome.losses, JSON.parse(readFileSync(fixture('cnn/recording.json'), 'utf8')).losses, 1e-5);
  });
});

test("a script tag gives `ort`, which copes with no isolation and with onnxruntime-web's wasmPaths", async () => {
  const outcome = await inPage(
    false,
    fixture('mlp'),
    `
    await new Promise((onload) => document.head.append(Object.assign(document.createElement('script'), { src: '/dist/gradlet.min.js', onload })));
    Object.assign(ort.env.wasm, { numThreads: 4, wasmPaths: '/ort/' });
    const session = await ort.TrainingSession.fromModel('/extra/model.onnx', { loss: 'crossEntropy' });
    const feeds = { input: new ort.Tensor('float32', [1, 2, 3, 4, 5, 6], [1, 6]), labels: new ort.Tensor('int32', [2]) };
    const losses = [(await session.step(feeds)).loss.data[0], (await session.step(feeds)).loss.data[0]];
    const missing = await ort.TrainingSession.create({ ...artifacts, checkpointState: '/nothing' }).catch(String);
    return { losses, missing, threads: ort.env.wasm.numThreads };`,
  );
  expect(outcome.losses[1]).toBeLessThan(outcome.losses[0]);
  expect(outcome.threads).toBe(1);
  expect(outcome.missing).toMatch(/GradletError.*checkpoint from '\/nothing'.*404/);
  expect(outcome.warnings).toEqual([
    expect.stringMatching(/cross-origin isolated/),
    expect.stringMatching(/packaged one is used/),
  ]);
});
