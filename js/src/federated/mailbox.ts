// Takes a node's messages from the server, and delivers its replies.
import { CallFailure } from './failures.js';
import type { Membership } from './membership.js';
import { allObjects, encodeTree, makeObject, type OutgoingObject } from './objects.js';
import { type Instruction, type Reply, readInstruction, writeReply } from './records.js';
import { Message, type Metadata } from './schema.js';
import { mapInLanes, nowInSeconds, pause } from './waiting.js';

/** Flower's code for a reply that says that the client failed. */
const CLIENT_FAILED = 2n;
/** How long a ServerApp may take to upload an object. */
const UPLOAD_SECONDS = 1800;
/** How long it may take to collect a reply. It looks every 3 s. */
const COLLECTION_SECONDS = 15;
const PUSH_ATTEMPTS = 3;
/** Messages that are made closer together than this were sent to be answered together. */
const SAME_SENDING_SECONDS = 1;
const MOST_WAITING = 100;

/** How long to wait before looking again whether the ServerApp has done its part. */
const glanceAfter = (waitedSeconds: number): number => Math.min(0.25 + waitedSeconds / 2, 3);

function replyMetadata(request: Metadata): Metadata {
  return {
    // The request's own times make the two expire together, whatever this device's clock says.
    ...request,
    messageId: '',
    replyTo: request.messageId,
    sourceNodeId: request.destinationNodeId,
    destinationNodeId: request.sourceNodeId,
    sourceTaskId: request.destinationTaskId,
    destinationTaskId: request.sourceTaskId,
  };
}

export class Mailbox {
  readonly #membership: Membership;
  /** Those of the last sound message. A round trains the weights that the round before evaluated. */
  #latestObjects = new Map<string, Uint8Array>();
  /** Those that have been pulled and not yet given out, oldest first. */
  readonly #waiting: Metadata[] = [];
  #latestReply: { runId: bigint; objectId: string; sentAt: number } | undefined;

  constructor(membership: Membership) {
    this.#membership = membership;
  }

  async next(pollSeconds: number): Promise<Metadata> {
    for (;;) {
      await this.collect();
      const request = this.#waiting.shift();
      if (request) return request;
      await pause(pollSeconds, this.#membership.patience.signal);
    }
  }

  /** Flower keeps a message for hours after a strategy has stopped waiting. The only sign is a later one in its run. */
  isOvertaken({ runId, createdAt }: Metadata): boolean {
    return this.#waiting.some((later) => later.runId === runId && later.createdAt > createdAt + SAME_SENDING_SECONDS);
  }

  /** Takes what the server holds for this node, which it hands out one at a time. */
  async collect(): Promise<void> {
    while (this.#waiting.length < MOST_WAITING) {
      const [message] = (await this.#membership.call('pull-messages', {})).messages;
      if (!message) return;
      this.#waiting.push(message.metadata);
    }
  }

  async read({ runId, messageId }: Metadata, maxBytes: number): Promise<Instruction> {
    const objects = new Map<string, Uint8Array>();
    const obtain = async (id: string): Promise<Uint8Array> => {
      const bytes = objects.get(id) ?? this.#latestObjects.get(id) ?? (await this.#pull(runId, id));
      objects.set(id, bytes);
      return bytes;
    };
    const instruction = await readInstruction(messageId, obtain, maxBytes);
    this.#latestObjects = objects;
    return instruction;
  }

  /** Lets the server free the message's objects. */
  async confirm({ runId, messageId }: Metadata): Promise<void> {
    await this.#membership.call('confirm-message-received', { runId, objectId: messageId });
  }

  async reply(request: Metadata, reply: Reply): Promise<void> {
    await this.#send(request, await writeReply(reply), undefined);
  }

  refuse(request: Metadata, reason: string): Promise<void> {
    return this.#send(request, undefined, { code: CLIENT_FAILED, reason });
  }

  /** Flower discards the reply of a node that has left before the ServerApp collects it, which deletes it. */
  async awaitCollection(): Promise<void> {
    if (this.#latestReply === undefined) return;
    const { sentAt, ...reply } = this.#latestReply;
    while (nowInSeconds() < sentAt + COLLECTION_SECONDS) {
      if (!(await this.#membership.callOnLeaving('pull-object', reply))?.isFound) return;
      await pause(glanceAfter(nowInSeconds() - sentAt));
    }
  }

  async #pull(runId: bigint, objectId: string): Promise<Uint8Array> {
    const start = nowInSeconds();
    for (;;) {
      const { isFound, isAvailable, content } = await this.#membership.call('pull-object', { runId, objectId });
      if (isFound && isAvailable) return content;
      const waited = nowInSeconds() - start;
      if (!isFound || waited > UPLOAD_SECONDS)
        throw new CallFailure('dropRound', 'The server no longer has all of the message that it announced.');
      await pause(glanceAfter(waited), this.#membership.patience.signal);
    }
  }

  async #send(
    request: Metadata,
    records: OutgoingObject | undefined,
    error: { code: bigint; reason: string } | undefined,
  ): Promise<void> {
    const [metadata, { runId }] = [replyMetadata(request), request];
    const root = await makeObject('Message', Message.encode({ metadata, error }), records && [records]);
    const objects = new Map(allObjects(root).map(({ id, bytes }) => [id, bytes]));
    const message = { metadata: { ...metadata, messageId: root.id }, content: records && {}, error };
    // An object that arrived although its call failed is refused the second time. The server then says what it lacks.
    for (let attempt = 0; attempt < PUSH_ATTEMPTS; attempt++) {
      const { objectsToPush, sessionId } = await this.#membership.call('push-messages', {
        message,
        tree: encodeTree(root),
      });
      // The server lacks at least the root of any reply that it accepts.
      if (attempt === 0 && objectsToPush.length === 0) break;
      const wanted = new Set(objectsToPush);
      const receipts = await mapInLanes(
        [...objects].filter(([id]) => wanted.has(id)),
        ([objectId, content]) => this.#membership.call('push-object', { runId, objectId, content, sessionId }),
      );
      if (receipts.some(({ isStored }) => !isStored)) continue;
      this.#latestReply = { runId, objectId: root.id, sentAt: nowInSeconds() };
      return;
    }
    throw new CallFailure('dropRound', 'The server did not take the reply. It may have stopped waiting for it.');
  }
}
