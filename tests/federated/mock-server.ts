// A Fleet API that says whatever a test wants. The tests against a real SuperLink vouch for the shared encodings.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { writeFloats } from '../../js/src/data/npy.ts';
import { CALLS, ValueRecord } from '../../js/src/federated/schema.ts';

/** An object, with all of those below it by id. */
export function object(type, body, children = []) {
  const head = `${type} ${children.map(({ id }) => id)} ${Buffer.byteLength(body)}\0`;
  const bytes = Buffer.concat([Buffer.from(head), Buffer.from(body)]);
  const id = createHash('sha256').update(bytes).digest('hex');
  return { id, all: new Map([[id, bytes], ...children.flatMap(({ all }) => [...all])]) };
}

export const references = (type, members) =>
  object(
    type,
    JSON.stringify(members, (key, member) => (key ? member.id : member)),
    Object.values(members),
  );

/** `changes` are to its description. */
export function arrayOfFile(file, changes = {}) {
  const description = { dtype: 'float32', shape: [], stype: 'numpy.ndarray', arraychunk_ids: [0], ...changes };
  return object('Array', JSON.stringify(description), [object('ArrayChunk', file)]);
}

export const array = (tensor, changes) => arrayOfFile(writeFloats(tensor), changes);

export const messageOf = (records) => object('Message', '', [references('RecordDict', records)]);

export function message(arrays, config = {}) {
  const items = Object.entries(config).map(([key, value]) => ({
    key,
    value: typeof value === 'string' ? { string: value } : { double: value },
  }));
  return messageOf({
    arrays: references('ArrayRecord', arrays),
    config: object('ConfigRecord', ValueRecord.encode({ items })),
  });
}

export const failWith =
  (status, body = {}, headers = {}) =>
  (_, response) =>
    void response.writeHead(status, headers).end(JSON.stringify(body));

export const dropConnection = (_, response) => void response.destroy();

/**
 * A handler gets a call's request and the HTTP response, and returns the answer unless it uses the latter. Those in
 * `once[call]` each stand in for the usual one a single time.
 */
export async function startMockServer() {
  const [inbox, objects] = [[], new Map()];
  const mock = {
    calls: [],
    replies: [],
    once: {},
    handlers: {
      'register-node': () => ({ nodeId: 2n ** 64n - 1n }),
      'activate-node': () => ({ nodeId: 2n ** 64n - 1n }),
      'pull-messages': () => ({ messages: inbox.splice(0, 1) }),
      'pull-object': ({ objectId }) => ({
        isFound: objects.has(objectId),
        isAvailable: true,
        content: objects.get(objectId),
      }),
      'push-messages'({ message }) {
        mock.replies.push(message);
        return { objectsToPush: [message.metadata.messageId] };
      },
      'push-object': () => ({ isStored: true }),
    },
    send({ id, all }, type = 'train') {
      for (const entry of all) objects.set(...entry);
      inbox.push({ metadata: { messageId: id, type } });
    },
    /** The calls so far, without the polling. */
    names: () => mock.calls.map(({ name }) => name).filter((name) => name !== 'pull-messages'),
  };
  const server = createServer(async (request, response) => {
    const name = request.url.split('/v1/fleet/')[1];
    const fields = CALLS[name][0].decode(await buffer(request).catch(() => Buffer.of()));
    const call = { ...fields, name, path: request.url, headers: request.headers, time: performance.now() };
    mock.calls.push(call);
    const answer = (mock.once[name]?.shift() ?? mock.handlers[name] ?? (() => ({})))(call, response);
    if (answer) response.setHeader('content-type', 'application/protobuf').end(CALLS[name][1].encode(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(mock, { url: `http://127.0.0.1:${server.address().port}` });
}
