// Nodes in Node, against a real SuperLink and Flower's own strategies.
import { mkdirSync, writeFileSync } from 'node:fs';
import { env, inspectModel, TrainingSession } from 'gradlet';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../tools/services.ts';
import { decodeBytes, decodeTensors, readCases } from '../oracle/cases.ts';
import { dataset, openNoisy, rowsOf } from '../support/datasets.ts';
import { guideCode } from '../support/guides.ts';
import {
  expectSameTensors,
  floats,
  inRepository,
  ints,
  openFixture,
  randomFloats,
  seededRandom,
} from '../support/index.ts';
import { textModel, tokensWithLabels } from '../support/models.ts';
import { elementwise, linearWeights, openLinear, SGD, startNode, until, weightedMean } from './nodes.ts';
import { decodeArrays, encodeArrays, useSuperLink } from './superlink.ts';

const server = useSuperLink();
const shared = linearWeights(9);
const arrays = encodeArrays(shared);

const startLinearNodes = (sizes, options = {}) =>
  Promise.all(
    sizes.map(async (rows) =>
      startNode(server.url, await openLinear(), { trainingData: dataset(rows, rows), ...options }),
    ),
  );
const firstReports = (nodes) => Promise.all(nodes.map((node) => node.reported(1)));
const namesOf = (reply) => reply.arrays.map(([name]) => name);

test("FedAvg gets the trained weights and the stated metrics, and the round's settings apply", async () => {
  const [data, heldOut] = [dataset(10), dataset(7, 1)];
  env.wasm.proxy = true;
  const session = await openLinear().finally(() => Object.assign(env.wasm, { proxy: false }));
  const options = { trainingData: data, evaluationData: heldOut, shuffle: false, epochs: 9, batchSize: 9 };
  const node = startNode(server.url, session, options);
  const config = { 'local-epochs': 2, batch_size: 4, lr: 0.3, note: 'é', sizes: [1, -2], rates: [0.5], on: false };
  const { exchanges, models } = await server.run({ nodes: 1, arrays, config, evaluates: true });

  const alone = await openLinear({ optimizer: { type: 'sgd', learningRate: 0.3 } }, shared);
  const { epochs } = await alone.fit(data, { epochs: 2, batchSize: 4, shuffle: false });
  const { loss, accuracy } = await alone.evaluate(heldOut);
  expectSameTensors(models[1], await alone.getParameters());
  expect(exchanges.flat().map(({ records, metrics }) => [records, metrics])).toEqual([
    [['arrays', 'metrics'], { 'num-examples': 10, train_loss: expect.closeTo(epochs[1].loss, 5) }],
    [['metrics'], { 'num-examples': 7, eval_loss: expect.closeTo(loss, 5), eval_acc: accuracy }],
  ]);
  expect(await node.leave()).toEqual({ trainRounds: 1, evaluateRounds: 1 });
  expect(node.reports[0]).toMatchObject({ type: 'train', round: 1, config });
  expect(String(node.statuses.at(-1).nodeId)).toBe(exchanges[0][0].nodeId);
});

test("a transformer trains from a PyTorch state_dict, and FedProx gives PyTorch's result", async () => {
  const { model, feeds, config, mu, before, after } = readCases('federated-transformer');
  const serverNames = {};
  for (const { name, weight } of (await inspectModel(decodeBytes(model))).linearLayers) {
    const path = name.split('/').slice(1, -1).join('.');
    if (weight.startsWith('onnx::')) serverNames[weight] = { name: `${path}.weight`, transpose: true };
  }
  expect(Object.keys(serverNames)).toHaveLength(12);
  const session = await TrainingSession.fromModel(decodeBytes(model), SGD);
  startNode(server.url, session, { trainingData: decodeTensors(feeds), serverNames });
  const job = { nodes: 1, arrays: before, config, strategy: 'FedProx', settings: { proximal_mu: mu } };
  const { exchanges, models } = await server.run(job);
  expect(namesOf(exchanges[0][0])).toEqual(before.map(([name]) => name));
  expectSameTensors(models[1], decodeArrays(after));
});

test('FedAdam, whose weights are float64 after the first round', async () => {
  const received = [];
  const session = await openLinear();
  const onRoundStart = async () => received.push(await session.getParameters());
  const node = startNode(server.url, session, { trainingData: dataset(20), onRoundStart });
  const { models } = await server.run({ nodes: 1, arrays, rounds: 4, strategy: 'FedAdam' });
  expect(models[1].weight.type).toBe('float64');
  for (const [round, weights] of received.entries()) expectSameTensors(weights, models[round]);
  expect((await node.reported(4)).loss).toBeLessThan(node.reports[0].loss);
});

test.each([
  ['DifferentialPrivacyServerSideFixedClipping', 'clipping_norm'],
  ['DifferentialPrivacyServerSideAdaptiveClipping', 'initial_clipping_norm'],
  ['DifferentialPrivacyClientSideFixedClipping', 'clipping_norm'],
  ['DifferentialPrivacyClientSideAdaptiveClipping', 'initial_clipping_norm'],
])('%s clips the large update and not the small one', async (wrapper, limitName) => {
  // JavaScript would put these names in another order, and the server pairs arrays by position.
  const [limit, serverNames] = [0.15, { weight: '1', bias: '0' }];
  const nodes = await startLinearNodes([8, 200], { serverNames, batchSize: 8 });
  const numbered = arrays.map(([name, array]) => [serverNames[name], array]);
  const { exchanges, models } = await server.run({
    nodes: 2,
    arrays: numbered,
    privacy: [wrapper, { [limitName]: limit }],
  });

  const reports = await firstReports(nodes);
  const norms = reports.map(({ weights }) =>
    Math.hypot(...Object.values(elementwise([weights, shared], (a, b) => a - b)).flatMap(({ data }) => data)),
  );
  expect(norms.map((norm) => norm > limit)).toEqual([false, true]);
  const clipped = elementwise([reports[1].weights, shared], (own, start) => start + ((own - start) * limit) / norms[1]);
  const { weight, bias } = weightedMean([reports[0], { ...reports[1], weights: clipped }]);
  expectSameTensors(models[1], { 1: weight, 0: bias });
  expect(exchanges[0].map(namesOf)).toEqual(Array(2).fill(['1', '0']));
  expect(reports.map(({ metrics }) => metrics.norm_bit)).toEqual(
    wrapper.includes('Client') ? [0, 1] : [undefined, undefined],
  );
});

test('a stock Python client takes part beside ours, and from the same data sends the same reply', async () => {
  const [data, file] = [dataset(12), `${server.folder}/data.json`];
  writeFileSync(file, JSON.stringify({ input: [...data.input.data], labels: Array.from(data.labels.data, Number) }));
  const flags = [`--superlink=${server.flower.address}`, `--port=${await freePort()}`, `--node-config=data="${file}"`];
  const python = server.flower.start('flower-supernode', ['--insecure', ...flags]);
  onTestFinished(() => python.interrupt());
  startNode(server.url, await openLinear(), { trainingData: data });
  const { exchanges, models } = await server.run({
    nodes: 2,
    arrays,
    config: { 'local-epochs': 5, lr: 0.5 },
    strategy: 'FedProx',
    settings: { proximal_mu: 0.7 },
    privacy: ['DifferentialPrivacyClientSideAdaptiveClipping', { initial_clipping_norm: 0.2 }],
  });
  const [one, other] = exchanges[0];
  expectSameTensors(decodeArrays(one.arrays), decodeArrays(other.arrays));
  expect(one.metrics).toEqual({
    'num-examples': 12,
    norm_bit: 1,
    train_loss: expect.closeTo(other.metrics.train_loss, 5),
  });
  expectSameTensors(models[1], decodeArrays(one.arrays));
});

test("a session from ONNX Runtime's artifacts takes part, and keeps its properties", async () => {
  const [session, alone, data] = [await openFixture('mlp'), await openFixture('mlp'), dataset(8)];
  await session.setProperty('owner', 'me');
  startNode(server.url, session, { trainingData: data });
  const { models } = await server.run({ nodes: 1, arrays: encodeArrays(await alone.getParameters()) });
  await alone.step(data);
  expectSameTensors(models[1], await alone.getParameters());
  expect(await session.getProperty('owner')).toBe('me');
});

test('only the adapters travel, from a server that starts with no arrays', async () => {
  const options = { ...SGD, loss: 'causalLanguageModel', lora: { rank: 2, targets: [/up/] } };
  const session = await TrainingSession.fromModel(textModel(), options);
  const node = startNode(server.url, session, { trainingData: tokensWithLabels });
  const { models } = await server.run({ nodes: 1, arrays: [], rounds: 2 });
  const { weights } = await node.reported(2);
  const names = ['onnx::MatMul_12.lora_A', 'onnx::MatMul_12.lora_B'];
  expectSameTensors(models[2], Object.fromEntries(names.map((name) => [name, weights[name]])));
});

test.each([
  ['update', ['first', 'scale', 'shift', 'second', 'mean', 'variance']],
  ['frozen', ['first', 'scale', 'shift', 'second']],
])('with batchNorm: %s, the reply has %j', async (batchNorm, names) => {
  const session = await openNoisy({ batchNorm });
  const trained = await session.getParameters(['first', 'scale', 'shift', 'second']);
  const node = startNode(server.url, session, { trainingData: dataset(16) });
  const { exchanges, models } = await server.run({ nodes: 1, arrays: encodeArrays(trained), rounds: 2 });
  expect(exchanges.flat().map(namesOf)).toEqual([names, names]);
  expectSameTensors(models[2], await node.session.getParameters(names));
});

test('tied, frozen and excluded arrays, and a batch counter, in other types and layouts', async () => {
  const session = await openNoisy({ batchNorm: 'frozen', frozen: ['shift'] });
  const [own, random] = [await session.getParameters(), seededRandom(5)];
  const first = randomFloats(random, [6, 8]);
  const turned = floats(
    Float32Array.from({ length: 48 }, (_, i) => first.data[(i % 6) * 8 + Math.floor(i / 6)]),
    [8, 6],
  );
  const halves = floats([1, -0.5, 2 ** -20, 0, 65504, 0.25, -3, 1.5]);
  const untouched = {
    second: randomFloats(random, [8, 3]),
    unused: floats([4]),
    'norm.num_batches_tracked': ints([7], []),
  };
  let loaded;
  startNode(server.url, session, {
    trainingData: dataset(16),
    serverNames: { first: ['first', { name: 'tied', transpose: true }] },
    exclude: ['second', /^unused$/],
    onRoundStart: async () => (loaded = await session.getParameters()),
  });
  const sent = [
    ...encodeArrays({ first, tied: turned, scale: own.scale }, { order: 'F' }),
    ...encodeArrays({ shift: halves }, { sendAs: 'float16' }),
    ...encodeArrays(untouched),
  ];
  const { exchanges } = await server.run({ nodes: 1, arrays: sent });

  expectSameTensors(loaded, { ...own, first, shift: halves }, 0, 0);
  const replied = Object.fromEntries(exchanges[0][0].arrays);
  expect(replied).toMatchObject(Object.fromEntries(encodeArrays(untouched)));
  expect(replied.shift.type).toBe('float16');
  const [now, { tied }] = [(await session.getParameters()).first, decodeTensors(replied)];
  expect(now.data).not.toEqual(first.data);
  expect([tied.dims, tied.data[1], tied.data[6]]).toEqual([[8, 6], now.data[8], now.data[1]]);
});

test('an array of several chunks, two of them equal', async () => {
  const rows = 1_400_000;
  const large = { weight: floats(new Float32Array(3 * rows), [rows, 3]), bias: shared.bias };
  const input = floats(new Float32Array(rows).fill(1, -2), [1, rows]);
  const node = startNode(server.url, await openLinear({}, large), { trainingData: { input, labels: ints([1]) } });
  const { models } = await server.run({ nodes: 1, arrays: encodeArrays(large) });
  const { weights, bytesSent } = await node.reported(1);
  expect(weights.weight.data.at(-1)).not.toBe(0);
  expect(Buffer.from(models[1].weight.data.buffer).equals(Buffer.from(weights.weight.data.buffer))).toBe(true);
  expect(bytesSent).toBeLessThan(12 * rows - 2 ** 22);
});

test('a refusal reaches the server, and the run goes on with the other node', async () => {
  const errors = [];
  const [good] = await startLinearNodes([5]);
  await startLinearNodes([6], { serverNames: { bias: 'offset' }, onError: (error) => errors.push(error) });
  const { exchanges, models } = await server.run({ nodes: 2, arrays });
  await until(() => errors.length > 0);
  expect(exchanges[0].flatMap(({ error }) => error ?? [])).toEqual([errors[0].message]);
  expectSameTensors(models[1], (await good.reported(1)).weights);
});

test('the reply of a node that leaves at once still counts', async () => {
  const [node] = await startLinearNodes([5], { onRound: () => void node.leave() });
  const { models } = await server.run({ nodes: 1, arrays, pollSeconds: 2 });
  expectSameTensors(models[1], node.reports[0].weights);
});

test("the guide's node runs, and its process ends when it has left", async () => {
  const script = inRepository('build/test-scripts/federated-guide.mjs');
  mkdirSync(inRepository('build/test-scripts'), { recursive: true });
  const [, beforeUrl, afterUrl] = /(.*)'https:[^']*'(.*)/s.exec(guideCode('federated'));
  const code = `${beforeUrl}'${server.url}'${afterUrl}`.replace('signal:', 'pollSeconds: 0.05, signal:');
  writeFileSync(script, code.replace('model.onnx', 'examples/mnist/cnn.onnx'));
  const guide = server.flower.start(process.execPath, [script]);
  const [{ exchanges }] = await Promise.all([
    server.run({ nodes: 1, arrays: [], rounds: 3, evaluates: true }),
    guide.ended,
  ]);
  expect(exchanges.flat().map(({ metrics }) => metrics['num-examples'])).toEqual(Array(6).fill(4));
});

test('a node outlives a restart of the server, and counts a stream of batches', async () => {
  const data = dataset(9);
  const trainingData = async function* () {
    yield* [rowsOf(data, 0, 4), rowsOf(data, 4, 9)];
  };
  const node = startNode(server.url, await openLinear(), { trainingData, epochs: 2 });
  await until(() => node.statuses.at(-1)?.state === 'waiting');
  await server.process.stop();
  await until(() => /Cannot reach/.test(node.statuses.at(-1).error));
  await server.start();
  const { exchanges } = await server.run({ nodes: 1, arrays });
  expect(exchanges[0][0].metrics['num-examples']).toBe(9);
  expect(new Set(node.statuses.flatMap(({ nodeId }) => nodeId ?? [])).size).toBe(2);
});
