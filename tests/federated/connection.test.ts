// Joining, retrying and leaving, against a server that fails on cue.
import { joinFederation, keepKey } from 'gradlet/federated';
import { expect, test } from 'vitest';
import { dataset } from '../support/datasets.ts';
import { captureWarnings, expectError, temporaryFolder } from '../support/index.ts';
import { array, dropConnection, failWith, message, startMockServer } from './mock-server.ts';
import { linearWeights, openLinear, startNode, until } from './nodes.ts';

const { weight, bias } = linearWeights(9);
const round = message({ weight: array(weight), bias: array(bias) });
const trainingData = dataset(8);

const join = async (url, options = {}) =>
  startNode(url, await openLinear(), { trainingData, pollSeconds: 0.01, ...options });
const troubles = (node) => node.statuses.flatMap(({ error }) => error?.message ?? []);
const untilWaiting = (node) => Promise.race([until(() => node.statuses.at(-1)?.state === 'waiting'), node.ended]);

test('a node joins under a path, with its headers, and leaves', async () => {
  const mock = await startMockServer();
  const node = await join(`${mock.url}/flower`, { headers: { Authorization: 'Bearer 1' } });
  mock.send(round);
  await node.reported(1);
  await node.leave();
  expect(node.statuses.map(({ state }) => state).join(' ')).toBe(
    'joining waiting receiving training sending waiting left',
  );
  expect(node.statuses.at(-1).nodeId).toBe(2n ** 64n - 1n);
  for (const { path, headers } of mock.calls)
    expect([path, headers.authorization]).toEqual([expect.stringMatching(/^\/flower\/v1\/fleet\//), 'Bearer 1']);
});

test('arrays that the last message had are not fetched again', async () => {
  const mock = await startMockServer();
  const node = await join(mock.url, { evaluationData: trainingData });
  mock.send(round, 'evaluate');
  mock.send(message({ weight: array(weight), bias: array(bias) }, { 'server-round': 2 }));
  await node.reported(2);
  const pulled = mock.calls.flatMap(({ name, objectId }) => (name === 'pull-object' ? objectId : []));
  // The second message adds its root, its dictionary and its configuration.
  expect(pulled).toHaveLength(round.all.size + 3);
});

test('a kept key is not unregistered, and waits while the server counts it as online', async () => {
  const mock = await startMockServer();
  mock.handlers['register-node'] = failWith(412, { code: 23 });
  mock.once['activate-node'] = [failWith(412, { code: 2004 })];
  const node = await join(mock.url, { key: await keepKey(`${temporaryFolder()}/key`) });
  await untilWaiting(node);
  await node.leave();
  expect(troubles(node)).toEqual([expect.stringMatching(/same key is still online/)]);
  expect(mock.names().at(-1)).toBe('deactivate-node');
});

test('every call of a round may fail once', async () => {
  const mock = await startMockServer();
  mock.once = {
    'register-node': [dropConnection],
    // The first of these took effect.
    'activate-node': [failWith(502), failWith(412, { code: 2004 })],
    'pull-messages': [failWith(503)],
    'pull-object': [failWith(504), () => ({ isFound: true, isAvailable: false })],
    'confirm-message-received': [failWith(429)],
    'push-messages': [dropConnection],
    // The object arrived, but the answer did not.
    'push-object': [dropConnection, () => ({ isStored: false })],
  };
  const node = await join(mock.url);
  mock.send(round);
  await node.reported(1);
  expect(Object.values(mock.once).flat()).toEqual([]);
  expect(troubles(node)).toHaveLength(7);
  expect(mock.replies).toEqual([mock.replies[0], mock.replies[0]]);
});

test('the pauses grow, one warning tells of them, and the signal ends one', async () => {
  const [mock, warnings] = [await startMockServer(), captureWarnings()];
  mock.handlers['register-node'] = failWith(503, { detail: 'Starting.' });
  const node = await join(mock.url, { onStatus: undefined });
  await until(() => mock.calls.length >= 5);
  await node.leave();
  expect(mock.calls[4].time - mock.calls[3].time).toBeGreaterThan(900);
  expect(warnings()).toMatch(/^[^\n]*register-node answered 503: Starting. The node carries on.$/);
});

test.each([
  ['never answers well', dropConnection, /Cannot reach .*register-node: .* gave up after 0.2 s/],
  ['is something else', failWith(404), /answered 404. The URL must lead to a SuperLink/],
  ['gives a page', failWith(200), /something other than protobuf/],
  ['redirects', failWith(307, {}, { location: '/other/v1/fleet/activate-node' }), /a redirect/],
  ['wants a login', failWith(401), /answered 401.*login/],
  ['enrols its nodes', failWith(412, { code: 2001 }), /Give an enrolled 'key'/],
])('a server that %s is a clear error', async (_, handler, pattern) => {
  const mock = await startMockServer();
  mock.handlers['register-node'] = handler;
  await expectError((await join(mock.url, { retrySeconds: 0.2 })).ended, 1, pattern);
  expect(new Set(mock.names())).toEqual(new Set(['register-node']));
});

test.each([
  ['the run ends', 'push-messages', failWith(403, { code: 2007 }), 1],
  ['the server stops waiting', 'push-messages', () => ({ objectsToPush: [] }), 1],
  ['the message expires', 'pull-object', () => ({ isFound: false }), 1],
  ['the server restarts', 'push-object', failWith(401), 2],
])('when %s in mid-round, the node takes the next round', async (_, call, handler, joins) => {
  const mock = await startMockServer();
  mock.once[call] = [handler];
  const node = await join(mock.url);
  mock.send(round);
  mock.send(round);
  await node.reported(1);
  expect(await node.leave()).toEqual({ trainRounds: 1, evaluateRounds: 0 });
  expect(troubles(node)).toHaveLength(1);
  expect(mock.names().filter((name) => name === 'activate-node')).toHaveLength(joins);
});

test.each([-3600, 3600])("a clock that is %d s from the server's is corrected", async (seconds) => {
  const mock = await startMockServer();
  for (const name of ['register-node', 'activate-node', 'pull-messages']) {
    const usual = mock.handlers[name];
    mock.handlers[name] = (call, response) => {
      const now = Date.now() + 1000 * seconds;
      response.setHeader('date', new Date(now).toUTCString());
      const age = now - Date.parse(call.headers['flwr-timestamp']);
      return (age > -5000 && age < 305_000 ? usual : failWith(401))(call, response);
    };
  }
  await untilWaiting(await join(mock.url));
  expect(mock.names().slice(0, 3)).toEqual(['register-node', 'register-node', 'activate-node']);
});

test('bad arguments are refused before any call', async () => {
  const [mock, session] = [await startMockServer(), await openLinear()];
  const attempt = (options, url = mock.url) => joinFederation(url, session, { trainingData, ...options });
  await expectError(attempt({}, 'ftp://127.0.0.1'), 2, /must start with https/);
  await expectError(attempt({ trainingData: undefined }), 2, /needs 'trainingData'/);
  await expectError(attempt({ onRounds() {} }), 2, /Did you mean 'onRound'/);
  await expectError(attempt({ heartbeatSeconds: 5 }), 2, /from 10 to 1800/);
  await expectError(attempt({ serverNames: { weights: 'w' } }), 2, /no parameter of that name/);
  await expectError(attempt({ serverNames: { weight: 'bias' } }), 2, /both have the server's name 'bias'/);
  await expectError(attempt({ key: 'key.pem' }), 2, /must be an ECDSA key/);
  for (const options of [{ exclude: 'bias' }, { headers: { 'a b': '' } }, { trainingData: 1 }, { onError: 1 }])
    await expect(attempt(options)).rejects.toThrow(TypeError);
  await expect(joinFederation(mock.url, {}, { trainingData })).rejects.toThrow(/must be a TrainingSession/);
  expect(await attempt({ signal: AbortSignal.abort() })).toEqual({ trainRounds: 0, evaluateRounds: 0 });
  expect(mock.calls).toEqual([]);

  await untilWaiting(startNode(mock.url, session, { trainingData }));
  await expectError(attempt({}), 2, /already in a federation/);
});
