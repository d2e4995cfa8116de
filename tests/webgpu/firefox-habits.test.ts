// Two habits of Firefox's WebGPU, imitated in Chromium.
import { expect, onTestFinished, test } from 'vitest';
import { launchChromium, openPage, WEBGPU_FLAGS } from '../../tools/browser.ts';
import { fixture } from '../support/index.ts';
import { HAS_BROWSER } from './remote.ts';

test.runIf(HAS_BROWSER)(
  'a step ends where results come only with a later submit, and uploads name no more than they need',
  async () => {
    const browser = await launchChromium(WEBGPU_FLAGS);
    onTestFinished(() => browser.close());
    const page = await openPage(browser, false, fixture('mlp'));
    const { losses, largestSource } = await page.evaluate(`(async () => {
    Object.defineProperty(navigator, 'userAgent', { value: 'Gecko/20100101 Firefox/153.0' });
    const [{ submit, writeBuffer }, { mapAsync }] = [GPUQueue.prototype, GPUBuffer.prototype];
    let [waiting, largestSource] = [[], 0];
    GPUQueue.prototype.submit = function (commands) {
      for (const wake of waiting.splice(0)) wake();
      return submit.call(this, commands);
    };
    GPUBuffer.prototype.mapAsync = function (...args) {
      return mapAsync.apply(this, args).then(() => new Promise((wake) => waiting.push(wake)));
    };
    GPUQueue.prototype.writeBuffer = function (...args) {
      largestSource = Math.max(largestSource, args[2].byteLength);
      return writeBuffer.apply(this, args);
    };
    const { Tensor, TrainingSession } = await import('gradlet');
    const session = await TrainingSession.fromModel('/extra/model.onnx', { loss: 'crossEntropy' }, { executionProviders: ['webgpu'] });
    const feeds = { input: new Tensor('float32', [1, 2, 3, 4, 5, 6], [1, 6]), labels: new Tensor('int32', [2]) };
    return { losses: [(await session.step(feeds)).loss.data[0], (await session.step(feeds)).loss.data[0]], largestSource };
  })()`);
    expect(losses[1]).toBeLessThan(losses[0]);
    expect(largestSource).toBeLessThan(2 ** 20);
  },
);
