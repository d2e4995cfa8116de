// The command with a loss that is a model, and with the contrastive one.
import { buildModel, nn } from 'gradlet/nn';
import { expect, test } from 'vitest';
import { expectSameTensors } from '../support/index.ts';
import { MLP, training, weightsOf, workplace } from './support.ts';

const start = [...training(MLP, 'clean.npz'), '--seed', '1', '--batch-size', '8'];

test('a loss from a file trains as the same built-in one does, and is not exported', async () => {
  const place = workplace();
  const inputs = { output: ['batch', 3], labels: { type: 'int64', dims: ['batch'] } } as const;
  const loss = buildModel(inputs, ({ output, labels }) => ({
    loss: nn.crossEntropy(output.mul(nn.parameter([], 1, { name: 'gain' })), labels),
  }));
  place.write('loss.onnx', loss);
  place.succeed(start, '--loss-model loss.onnx -o own.onnx');
  place.succeed(start, '--loss crossEntropy -o built-in.onnx');
  expectSameTensors(await weightsOf(place.path('own.onnx')), await weightsOf(place.path('built-in.onnx')));

  place.succeed(start, '--loss-model loss.onnx --trainable gain -o same.onnx');
  expect(await weightsOf(place.path('same.onnx'))).toEqual(await weightsOf(MLP));
});

test('the contrastive loss refuses a batch size that would part a pair', () => {
  const flags = '--loss contrastive --temperature 0.1 --batch-size 7 -o out.onnx';
  workplace().refuse(1, /in pairs/, training(MLP, 'clean.npz'), flags);
});
