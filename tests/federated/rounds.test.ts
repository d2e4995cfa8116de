// Rounds that have closed, Flower's older strategies, and adapters on WebGPU, against a real SuperLink.
import { writeFileSync } from 'node:fs';
import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { WEBGPU_FLAGS } from '../../tools/browser.ts';
import { serveExample } from '../../tools/federated.ts';
import { dataset } from '../support/datasets.ts';
import { expectSameTensors, fixture } from '../support/index.ts';
import { linearWeights, openLinear, SGD, startNode } from './nodes.ts';
import { encodeArrays, useSuperLink } from './superlink.ts';
import { inTab, useChromium } from './tabs.ts';

const server = useSuperLink();
const newProfile = useChromium(WEBGPU_FLAGS);
const arrays = encodeArrays(linearWeights(9));

test('a node that stalls past several rounds skips to the newest', async () => {
  const started = [];
  const { promise: stall, resolve: wake } = Promise.withResolvers();
  const node = startNode(server.url, await openLinear(), {
    trainingData: dataset(4),
    onRoundStart({ round, config }) {
      started.push(config.job ?? round);
      return stall;
    },
  });
  const closed = await server.run({ nodes: 1, arrays, rounds: 3, timeout: 1.5 });
  expect(closed.exchanges).toEqual([]);
  // The jobs are one run, so the next one's message is the newest.
  const open = server.run({ nodes: 1, arrays, config: { job: 'open' } });
  wake();
  const { exchanges } = await open;
  expect(exchanges[0][0].metrics['num-examples']).toBe(4);
  await node.leave();
  // Round 3 is the newest until the next job's message has come.
  expect(started.slice(1).filter((round) => round !== 3)).toEqual(['open']);
  expect(node.reports.filter(({ round }) => round !== 3).map(({ config }) => config.job)).toEqual(['open']);
  expect(node.statuses.filter(({ error }) => /later round/.test(error?.message)).length).toBeGreaterThanOrEqual(2);
});

test.each(['fit', 'get_parameters'])("an older strategy's %s is a clear error on both sides", async (olderCall) => {
  const node = startNode(server.url, await openLinear(), { trainingData: dataset(4) });
  const advice = /older strategies.*flwr\.serverapp\.strategy/;
  await expect(server.run({ nodes: 1, olderCall })).rejects.toThrow(advice);
  await expect(node.ended).rejects.toThrow(advice);
  expect(node.reports).toEqual([]);
});

test('a tab on WebGPU sends only its adapter, with the values that WebAssembly gives', async () => {
  const site = await serveExample(server.flower);
  const options = { ...SGD, lora: { rank: 2 } };
  const alone = await TrainingSession.fromModel(fixture('mlp/model.onnx'), options);
  const data = dataset(8);
  const names = (await alone.listParameters()).filter(({ trainable }) => trainable).map(({ name }) => name);
  expect(names).toEqual(names.map(() => expect.stringMatching(/lora/i)));
  const start = encodeArrays(await alone.getParameters(names));
  await alone.fit(data, { epochs: 3, shuffle: false });

  writeFileSync(`${server.flower.folder}/site/empty.html`, '<!doctype html>');
  const page = await (await newProfile()).newPage();
  await page.route('**/mlp.onnx', (route) => route.fulfill({ path: fixture('mlp/model.onnx') }));
  await page.goto(`${site}empty.html`);
  const tensor = ({ type, data, dims }) => `new Tensor('${type}', [${data}], [${dims}])`;
  const provider = await inTab(
    page,
    'gradlet',
    `const session = await TrainingSession.fromModel('mlp.onnx', ${JSON.stringify({ ...options, seed: 2 })}, { executionProviders: ['webgpu'] });
    const trainingData = { input: ${tensor(data.input)}, labels: ${tensor(data.labels)} };
    joinFederation('/', session, { trainingData, epochs: 3, shuffle: false, pollSeconds: 0.1 });
    return session.executionProvider;`,
  );
  expect(provider).toBe('webgpu');
  const { exchanges, models } = await server.run({ nodes: 1, arrays: start });
  expect(exchanges[0][0].arrays.map(([name]) => name)).toEqual(names);
  expectSameTensors(models[1], await alone.getParameters(names));
});
