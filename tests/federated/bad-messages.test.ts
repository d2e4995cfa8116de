// What a node does with messages that it cannot use, and with rounds that fail.

import * as fc from 'fast-check';
import { GradletError } from 'gradlet';
import { expect, test } from 'vitest';
import { writeFloats } from '../../js/src/data/npy.ts';
import { dataset, openNoisy } from '../support/datasets.ts';
import { expectError, expectSameTensors, floats } from '../support/index.ts';
import { array, arrayOfFile, message, messageOf, object, references, startMockServer } from './mock-server.ts';
import { linearWeights, openLinear, startNode, until } from './nodes.ts';

const shared = linearWeights(9);
const good = { weight: array(shared.weight), bias: array(shared.bias) };
const biasFile = Buffer.from(writeFloats(shared.bias));

const withBias = (bias) => message({ ...good, bias });
const withEditedBias = (from, to) =>
  withBias(arrayOfFile(Buffer.from(biasFile.toString('latin1').replace(from, to), 'latin1')));

function withChangedBit() {
  const { id, all } = message(good);
  const [chunkId, chunk] = [...all].findLast(([, bytes]) => bytes.includes('NUMPY'));
  return { id, all: new Map([...all, [chunkId, chunk.with(-1, chunk.at(-1) ^ 1)]]) };
}

async function setUp(options = {}, session = undefined) {
  const [mock, opened] = [await startMockServer(), session ?? (await openLinear())];
  const before = await opened.getParameters();
  const node = startNode(mock.url, opened, { trainingData: dataset(8), pollSeconds: 0.01, ...options });
  return { mock, node, expectUnchanged: async () => expectSameTensors(await opened.getParameters(), before, 0, 0) };
}

test.each([
  ['a wrong hash', withChangedBit, 7, /damaged: the object \w{64} has the hash \w{64}/],
  ['an oversized object', () => withBias(arrayOfFile(Buffer.alloc(9 * 2 ** 20))), 7, /too large: .* exceeds 8 MiB/],
  [
    'one chunk many times over',
    () => withBias(arrayOfFile(Buffer.alloc(2 ** 22), { arraychunk_ids: Array(1e5).fill(0) })),
    7,
    /too large: .* 'maxMessageBytes'/,
  ],
  [
    'a chunk that is not listed',
    () => withBias(array(shared.bias, { arraychunk_ids: [1] })),
    7,
    /lacks its ArrayChunk/,
  ],
  ['a shape that is no list', () => withBias(array(shared.bias, { shape: 3 })), 7, /lacks its type, its shape/],
  ['the wrong kind of object', () => withBias(object('Fab', 'print(1)')), 7, /'Fab' in place of 'Array'/],
  ['a false length', () => withBias(object('Array 1', '{}')), 7, /does not describe its body/],
  ['a record that is not JSON', () => messageOf({ arrays: object('ArrayRecord', '{') }), 7, /ArrayRecord is not JSON/],
  ['a record of numbers', () => messageOf({ arrays: object('ArrayRecord', '{"a": 1}') }), 7, /does not map names/],
  [
    'a broken configuration',
    () => messageOf({ arrays: references('ArrayRecord', good), config: object('ConfigRecord', '\n\x7f') }),
    7,
    /configuration is not valid protobuf/,
  ],
  ['no ArrayRecord', () => messageOf({}), 2, /one ArrayRecord, but it has 0/],
  ['a wrong shape', () => withBias(array(floats([1, 2]))), 2, /'bias' has the shape \[2\], but the model needs \[3\]/],
  [
    'a transposed weight',
    () => message({ ...good, weight: array({ ...shared.weight, dims: [3, 6] }) }),
    2,
    /needs \[6,3\]. Check its 'transpose'/,
  ],
  [
    'an unknown array',
    () => message({ ...good, constructor: good.bias }),
    2,
    /'constructor', which the model does not/,
  ],
  ['a missing array', () => message({ weight: good.weight }), 2, /did not send 'bias'/],
  ['a NaN', () => withBias(array(floats([1, Number.NaN, 2]))), 2, /'bias' has values that are not finite/],
  ['integers', () => withEditedBias('<f4', '<i4'), 2, /'bias' has the type '<i4'/],
  ['a pickle', () => withEditedBias("'<f4'", " '|O'"), 2, /'bias' has the type '\|O'/],
  ['another format', () => withBias(array(shared.bias, { stype: 'torch' })), 2, /'bias' is not a NumPy array/],
  ['a short file', () => withBias(arrayOfFile(biasFile.subarray(0, -1))), 2, /more or fewer bytes/],
  ['no epochs', () => message(good, { epochs: 0 }), 2, /'epochs' must be a whole number of at least 1, but it is 0/],
  ['a rate as text', () => message(good, { lr: '0.1' }), 2, /'lr' must be .* the string '0.1'/],
  ['a negative clipping norm', () => message(good, { clipping_norm: -1 }), 2, /'clipping_norm' must be/],
  ['clipping with nothing to measure from', () => message({}, { clipping_norm: 1 }), 2, /clipped update, but did not/],
])('%s is refused, the weights stay, and the node leaves', async (_, make, code, pattern) => {
  const { mock, node, expectUnchanged } = await setUp();
  mock.send(make());
  await expectError(node.ended, code, pattern);
  await expectUnchanged();
  expect(mock.replies.map(({ error }) => error.reason)).toEqual([expect.stringMatching(pattern)]);
  expect(mock.names().slice(-2)).toEqual(['deactivate-node', 'unregister-node']);
});

test('with onError the node stays, through any damage to the files of arrays', async () => {
  const errors = [];
  const { mock, node } = await setUp({ onError: (error) => errors.push(error) });
  const edits = fc.tuple(fc.nat(70), fc.constantFrom(...Buffer.from("\0\xff(),'9 T")), fc.nat(biasFile.length * 3));
  const damages = await fc.sample(edits, { seed: 1, numRuns: 40 });
  for (const [at, byte, length] of damages)
    mock.send(withBias(arrayOfFile(biasFile.with(at, byte).subarray(0, length))));
  mock.send(message(good, { 'server-round': 41 }));
  await Promise.race([until(() => node.reports.at(-1)?.round === 41), node.ended]);
  expect(errors.length).toBeGreaterThan(15);
  expect(errors.filter((error) => !(error instanceof GradletError && error.code === 2))).toEqual([]);
  expect(mock.replies).toHaveLength(41);
});

test('an answer with no end is cut off', async () => {
  const { mock, node, expectUnchanged } = await setUp();
  mock.once['pull-object'] = [
    (_, response) => {
      const pour = () => response.write(Buffer.alloc(2 ** 20));
      response.setHeader('content-type', 'application/protobuf').on('drain', pour);
      pour();
    },
  ];
  mock.send(message(good));
  await expectError(node.ended, 7, /too large/);
  await expectUnchanged();
});

test('a round that fails midway is undone, statistics too, and its error stays on the device', async () => {
  const [session, secret] = [await openNoisy(), new Error('patient 17 has no label')];
  function* trainingData() {
    yield dataset(4);
    throw secret;
  }
  const { mock, node, expectUnchanged } = await setUp({ trainingData }, session);
  const trained = Object.entries(await session.getParameters(['first', 'scale', 'shift', 'second']));
  const doubled = trained.map(([name, { dims, data }]) => [
    name,
    array({ dims, data: data.map((value) => 2 * value) }),
  ]);
  mock.send(message(Object.fromEntries(doubled)));
  await expect(node.ended).rejects.toBe(secret);
  await expectUnchanged();
  expect(mock.replies[0].error.reason).toBe('The round failed on the node.');
});

test('a round that the signal cuts short is undone, and its proximal term ends', async () => {
  const { mock, node, expectUnchanged } = await setUp({ batchSize: 1, onStep: () => void node.leave() });
  mock.send(message(good, { 'proximal-mu': 5 }));
  expect(await node.ended).toEqual({ trainRounds: 0, evaluateRounds: 0 });
  await expectUnchanged();
  const fresh = await openLinear();
  for (const session of [fresh, node.session]) await session.step(dataset(3));
  expectSameTensors(await node.session.getParameters(), await fresh.getParameters());
});

test('other types of message are declined unread', async () => {
  const { mock, node } = await setUp();
  const types = ['query', 'evaluate', 'train.secagg'];
  for (const type of types) mock.send(object('Fab', 'print(1)'), type);
  mock.send(message(good), 'train.default');
  await node.reported(1);
  expect(mock.replies.map(({ error }) => error?.reason)).toEqual([
    ...types.map((type) => `This node does not answer '${type}' messages.`),
    undefined,
  ]);
});

test("each round starts the optimizer afresh, and 'metrics' decides what is told", async () => {
  const metrics = (standard, { round }) => ({ 'num-examples': standard['num-examples'], round });
  const { mock, node } = await setUp({ metrics, batchSize: 2, shuffle: false }, await openLinear({ optimizer: {} }));
  for (const round of [1, 2]) mock.send(message(good, { 'server-round': round }));
  const second = await node.reported(2);
  expectSameTensors(second.weights, node.reports[0].weights, 0, 0);
  expect(second.metrics).toEqual({ 'num-examples': 8, round: 2 });
});
