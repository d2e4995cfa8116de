import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { expectClose, inRepository, lossOf } from '../support/index.ts';
import { decodeTensors, readCases } from './cases.ts';

/** Our gradients, in the order of PyTorch's elements. An exporter may have stored a tied weight twice. */
function inPyTorchOrder(gradients, positions, size) {
  const sums = new Float64Array(size);
  for (const [name, { data }] of Object.entries(gradients)) {
    for (const [index, position] of positions[name].data.entries()) sums[position] += data[index];
  }
  return sums;
}

test.each(readCases('architectures'))('$name has the loss and the gradients of PyTorch', async (network) => {
  const session = await TrainingSession.fromModel(
    inRepository(`build/oracle/architectures/${network.file}`),
    network.options,
  );
  const positions = decodeTensors(network.positions);
  for (const batch of network.batches) {
    await session.lazyResetGrad();
    expectClose([lossOf(await session.runTrainStep(decodeTensors(batch.feeds)))], [batch.loss], 0, 1e-4);
    const gradients = await session.getGradients();
    // What trains by default is what PyTorch trains, and no table or constant beside it.
    expect(Object.keys(gradients).sort()).toEqual(Object.keys(positions).sort());

    const expected = Object.values(decodeTensors(batch.gradients)).map(({ data }) => data);
    const actual = inPyTorchOrder(
      gradients,
      positions,
      expected.reduce((size, { length }) => size + length, 0),
    );
    let start = 0;
    for (const gradient of expected) {
      const largest = gradient.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
      expectClose(actual.subarray(start, start + gradient.length), gradient, 1e-4 * largest + 1e-6, 1e-3);
      start += gradient.length;
    }
  }
  await session.release();
});

test.each(['torchscript', 'dynamo'])('equal fresh layers from the %s exporter train apart', async (exporter) => {
  const path = inRepository(`build/oracle/architectures/fresh-${exporter}.onnx`);
  const session = await TrainingSession.fromModel(path, { loss: 'mse' });
  expect(await session.getParametersSize()).toBe(readCases('fresh_layers').parameterCount);
});

test.each(['torchscript', 'dynamo'])(
  'LoRA finds layers by their names in PyTorch, from the %s exporter',
  async (exporter) => {
    const path = inRepository(`build/oracle/architectures/Llama-${exporter}-None.onnx`);
    const session = await TrainingSession.fromModel(path, {
      loss: 'causalLanguageModel',
      lora: { rank: 2, targets: [/[qv]_proj/] },
    });
    // In each of two layers, the queries are 16 by 16 and the values 16 by 8.
    expect(await session.getParametersSize()).toBe(2 * 2 * (16 + 16 + 16 + 8));
  },
);
