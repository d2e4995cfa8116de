// Losses that are models, soft labels, weights and pairs give the same gradients on WebGPU as on WebAssembly.
import { TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { expect, test } from 'vitest';
import { expectSameTensors, floats, gradientsOn, ints, randomFloats, seededRandom } from '../support/index.ts';
import { gpuPage } from './remote.ts';

const gpu = gpuPage();

test('the sum of all of them', async () => {
  const random = seededRandom(1);
  const model = buildModel({ x: ['batch', 4] }, ({ x }) => ({ logits: nn.linear(4, 3)(x) }), { seed: 1 });
  const reinforce = buildModel(
    { logits: ['batch', 3], action: { type: 'int64', dims: ['batch'] } },
    ({ logits, action }) => ({
      loss: nn.crossEntropy(logits, action, { reduction: 'none' }).mul(logits.sum(1).detach()).mean(),
    }),
  );
  const options = {
    loss: [{ type: 'model', model: reinforce }, { type: 'crossEntropy', weighted: true }, 'contrastive'],
  };
  const feeds = {
    x: randomFloats(random, [4, 4]),
    action: ints([0, 2, 1, 1]),
    labels: randomFloats(random, [4, 3], 0, 1),
    weights: floats([1, 0, 2, 0.5]),
  };
  const [onGpu, onCpu] = [await gpu.fromModel(model, options), await TrainingSession.fromModel(model, options)];
  expect(onGpu.executionProvider).toBe('webgpu');
  expectSameTensors(await gradientsOn(onGpu, feeds), await gradientsOn(onCpu, feeds), 1e-4);
});
