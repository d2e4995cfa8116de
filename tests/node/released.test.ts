// What release 0.1.0 offered is still there, and its checkpoints go on as they did in it.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import * as gradlet from 'gradlet';
import * as federated from 'gradlet/federated';
import { describe, expect, test } from 'vitest';
import { expectClose, inRepository, lossOf, openFixture, trainedNames } from '../support/index.ts';
import {
  callsOfEngine,
  declarationsIn,
  digestOf,
  namesInModule,
  readRecord,
  releasedFile,
} from '../support/release.ts';

const released = readRecord('interface');
const read = (path) => readFileSync(inRepository(path), 'utf8');

function expectAll(pinned, present) {
  expect(pinned.length).toBeGreaterThan(0);
  expect(pinned.filter((name) => !present.includes(name))).toEqual([]);
}

describe('the interface', () => {
  test('has every entry point', () =>
    expectAll(released.entries, Object.keys(JSON.parse(read('package.json')).exports)));

  test('has every export and member, as an ES module and in CommonJS', () => {
    const require = createRequire(inRepository('package.json'));
    for (const module of [gradlet, require('gradlet')]) expectAll(released.gradlet, namesInModule(module));
    for (const module of [federated, require('gradlet/federated')])
      expectAll(released.federated, namesInModule(module));
  });

  test('has every C call with its types, and every constant with its value', () =>
    expectAll(released.header, declarationsIn(read('include/gradlet/gradlet.h'))));

  test('has every call of the WebAssembly engine', async () => {
    const { default: start } = await import(inRepository('dist/gradlet-plain.mjs'));
    expectAll(released.engine, callsOfEngine(await start({ numThreads: 1 })));
  });
});

describe.each(readRecord('runs'))('the checkpoint $name', ({ name, model, options, batch, ...expected }) => {
  const path = releasedFile(`${name}.checkpoint`);
  const open = (start) =>
    model
      ? gradlet.TrainingSession.fromModel(releasedFile(model), { ...options, seed: 99, ...start })
      : openFixture('mlp', start);

  async function expectToGoOn(session) {
    expect(digestOf(await session.getParameters())).toEqual(expected.parameters);
    expect(await trainedNames(session)).toEqual(expected.trained);
    expect([await session.getProperty('note'), await session.getLearningRate()]).toEqual([name, expected.rate]);
    const feeds = Object.fromEntries(
      Object.entries(batch).map(([input, parts]) => [input, new gradlet.Tensor(...parts)]),
    );
    const losses = [];
    while (losses.length < expected.losses.length) losses.push(lossOf(await session.step(feeds)));
    expectClose(losses, expected.losses, 1e-5);
  }

  test('opens with a session', async () => expectToGoOn(await open({ checkpointState: path })));

  test('loads into a session', async () => {
    const session = await open({});
    await session.loadCheckpoint(readFileSync(path));
    await expectToGoOn(session);
  });

  test('survives being saved again', async () => {
    const checkpointState = await (await open({ checkpointState: path })).saveCheckpoint();
    await expectToGoOn(await open({ checkpointState }));
  });
});
