import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import { captureWarnings, expectClose, lossOf } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

const stock = loadStockRuntime();

test.each(readCases('exporters'))('$name follows its framework for five steps', async (run) => {
  const warnings = captureWarnings();
  const { loss, optimizer } = run.options;
  // An LSTM operator has two biases where Keras has one, so each takes half a step.
  const groups = run.name.includes('LSTM') ? [{ match: /^B\d/, learningRate: optimizer.learningRate / 2 }] : [];
  const session = await TrainingSession.fromModel(decodeBytes(run.model), {
    loss,
    optimizer: { ...optimizer, groups },
  });
  const feeds = decodeTensors(run.feeds);
  const losses = [];
  while (losses.length < run.losses.length) losses.push(lossOf(await session.step(feeds)));
  expectClose(losses, run.losses, 1e-5, 1e-4);
  expectClose(Object.values(await session.predict(feeds)).at(-1).data, run.outputs, 1e-4);
  expect(warnings()).toBe('');

  // The export has the source's outputs, and takes the whole batch. JavaScript's ONNX Runtime cannot return maps.
  const [source, exported] = await Promise.all(
    [decodeBytes(run.model), await session.exportModel()].map((file) => stock.InferenceSession.create(file)),
  );
  expect(exported.outputNames).toEqual(source.outputNames);
  const [name] = exported.outputNames;
  const { data } = (await exported.run({ x: feeds.x }, [name]))[name];
  if (exported.outputNames.length === 1) return expectClose(data, run.outputs, 1e-4);
  expect([...data].map(String)).toEqual(run.classes);
});
