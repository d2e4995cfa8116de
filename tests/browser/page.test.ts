// Living in a page: staying responsive, and keeping checkpoints in the browser's storage.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { launchChromium, openPage } from '../../tools/browser.ts';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

/** Pages of one context share their storage. */
async function newPage() {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  return openPage(context, false);
}

const evaluate = (page, proxy, code) =>
  page.evaluate(`(async () => {
    const { checkpoints, env, Tensor, TrainingSession } = await import('gradlet');
    env.wasm.proxy = ${proxy};
    const open = () => TrainingSession.fromModel('examples/mnist/cnn.onnx', { loss: 'crossEntropy', seed: 1 });
    const pixels = Float32Array.from({ length: 64 * 784 }, (_, index) => (index % 97) / 97);
    const data = { input: new Tensor(pixels, [64, 1, 28, 28]), labels: new Tensor(new Int32Array(64).map((_, i) => i % 10)) };
    const noise = (size) => new Uint8Array(size).map((_, index) => index < 8 ? 'ODTC'.charCodeAt(index % 4) : 256 * Math.random());
    ${code}
  })()`);

describe.each([false, true])('with proxy: %s', (proxy) => {
  test('the page draws during fit', async () => {
    const code = `
      const [session, stopper] = [await open(), new AbortController()];
      const onStep = ({ epoch, step }) => {
        if (epoch + step === 2) requestAnimationFrame(() => requestAnimationFrame(() => stopper.abort('drawn')));
      };
      return session.fit(data, { epochs: 2000, signal: stopper.signal, onStep }).catch(String);`;
    expect(await evaluate(await newPage(), proxy, code)).toBe('drawn');
  });

  test('fit needs neither timers nor frames, which a hidden tab holds back', async () => {
    const code = `
      window.setTimeout = window.setInterval = window.requestAnimationFrame = window.requestIdleCallback = () => 0;
      return (await (await open()).fit(data, { epochs: 3, validation: data, checkpoint: 'run' })).epochs.length;`;
    expect(await evaluate(await newPage(), proxy, code)).toBe(3);
  });

  test('fit resumes after a reload', async () => {
    const page = await newPage();
    const train = (options) =>
      evaluate(page, proxy, `return (await open()).fit(data, { epochs: 2, batchSize: 16, ${options} }).catch(String);`);
    const expected = await train('');
    await train(
      `checkpoint: { name: 'run', everySteps: 1 }, onStep: ({ progress }) => progress > 0.6 && Promise.reject()`,
    );
    await page.reload();
    expect(
      await train(`checkpoint: 'run', resume: true, onStep: ({ progress }) => progress < 0.7 && Promise.reject()`),
    ).toEqual(expected);
    const code = `const names = await checkpoints.list(); await checkpoints.delete('run'); return [names, await checkpoints.load('run')];`;
    expect(await evaluate(page, proxy, code)).toEqual([['run'], undefined]);
  });

  test('a full quota is a clear error, and leaves the earlier checkpoint', async () => {
    const page = await newPage();
    const devtools = await page.context().newCDPSession(page);
    await devtools.send('Storage.overrideQuotaForOrigin', { origin: new URL(page.url()).origin, quotaSize: 100_000 });
    const code = `
      await checkpoints.save('run', noise(100));
      const errors = [await checkpoints.save('run', noise(1e6)).catch(String), await (await open()).fit(data, { checkpoint: 'run' }).catch(String)];
      return [...errors, (await checkpoints.load('run')).length];`;
    const full = expect.stringMatching(
      /^GradletError: Cannot save the checkpoint 'run': this site's storage quota is full/,
    );
    expect(await evaluate(page, proxy, code)).toEqual([full, full, 100]);
  });
});

test("with the proxy, no WebAssembly runs on the page's thread, and the engine's warnings reach it", async () => {
  const code = `
    WebAssembly.instantiate = WebAssembly.instantiateStreaming = WebAssembly.Instance = undefined;
    const warnings = [];
    console.warn = (text) => warnings.push(text);
    env.wasm.numThreads = 2;
    const { epochs } = await (await open()).fit(data, { epochs: 2 });
    return { learns: epochs[1].loss < epochs[0].loss, warnings, threads: env.wasm.numThreads };`;
  const warnings = [expect.stringMatching(/cross-origin isolated/)];
  expect(await evaluate(await newPage(), true, code)).toEqual({ learns: true, warnings, threads: 1 });
});

test('what release 0.1.0 kept in the browser opens', async () => {
  const code = `
    const file = await (await fetch('tests/fixtures/released/0.1.0-fit.checkpoint')).arrayBuffer();
    const request = indexedDB.open('gradlet', 1);
    request.onupgradeneeded = () => request.result.createObjectStore('checkpoints').put(file, 'old');
    await new Promise((onsuccess) => Object.assign(request, { onsuccess }));
    request.result.close();
    return [await checkpoints.list(), String(await checkpoints.load('old')) === String(new Uint8Array(file))];`;
  expect(await evaluate(await newPage(), false, code)).toEqual([['old'], true]);
});

test('a tab that closes as it saves leaves a whole checkpoint', async () => {
  const page = await newPage();
  const closing = await page.context().newPage();
  await closing.goto(page.url());
  const size = 2 ** 25;
  await evaluate(
    closing,
    false,
    `const file = new Uint8Array(${size});
    file.set(noise(8));
    await checkpoints.save('run', file);
    for (let round = 1; round < 6; round++) checkpoints.save('run', file.fill(round, 8));
    await new Promise((resolve) => setTimeout(resolve, 30));`,
  );
  await closing.close();
  const code = `const file = await checkpoints.load('run'); return [file.length, new Set(file.subarray(8)).size];`;
  expect(await evaluate(page, false, code)).toEqual([size, 1]);
});
