// A node's place in a federation: joining it, staying known to it, and leaving it.
import { CallFailure } from './failures.js';
import { type Call, FlowerCode, type RequestOf, type ResponseOf } from './schema.js';
import type { Transport } from './transport.js';
import { type Patience, pause, persist } from './waiting.js';

/** A server that is down must not keep a node from leaving. */
const FAREWELL_SECONDS = 5;

export interface Identity {
  publicKey: Uint8Array;
  /** Flower never takes an unregistered key back, so only a key that was made for this visit is unregistered. */
  isTemporary: boolean;
  heartbeatSeconds: number;
}

const flowerCodeOf = (error: unknown): unknown => (error instanceof CallFailure ? error.flowerCode : undefined);

export class Membership {
  nodeId: bigint | undefined;
  readonly patience: Patience;
  readonly #transport: Transport;
  readonly #identity: Identity;
  #heart: AbortController | undefined;

  constructor(transport: Transport, identity: Identity, patience: Patience) {
    this.#transport = transport;
    this.#identity = identity;
    this.patience = patience;
  }

  get #node(): { nodeId: bigint } {
    return { nodeId: this.nodeId ?? 0n };
  }

  /** Also after the server has forgotten the node. */
  async join(): Promise<void> {
    this.#heart?.abort();
    this.nodeId = undefined;
    await persist(() => this.#activate(), this.patience);
    this.#heart = new AbortController();
    const { signal } = this.#heart;
    // Without this, a round would wait two heartbeats for a tab that has closed.
    globalThis.addEventListener?.('pagehide', () => this.#transport.callAndForget('deactivate-node', this.#node), {
      signal,
    });
    void this.#beat(signal);
  }

  /** A call as this node, which is repeated while its failures may pass. */
  call<Name extends Call>(name: Name, request: Omit<RequestOf<Name>, 'node'>): Promise<ResponseOf<Name>> {
    return persist(() => this.#transport.call(name, this.#asNode(request), this.patience.signal), this.patience);
  }

  /** One short attempt, even after the signal. A failure gives `undefined`. */
  callOnLeaving<Name extends Call>(
    name: Name,
    request: Omit<RequestOf<Name>, 'node'>,
  ): Promise<ResponseOf<Name> | undefined> {
    return this.#transport.call(name, this.#asNode(request), undefined, FAREWELL_SECONDS).catch(() => undefined);
  }

  async leave(): Promise<void> {
    this.#heart?.abort();
    if (this.nodeId === undefined) return;
    await this.callOnLeaving('deactivate-node', this.#node);
    if (this.#identity.isTemporary) await this.callOnLeaving('unregister-node', this.#node);
  }

  #asNode<Name extends Call>(request: Omit<RequestOf<Name>, 'node'>): RequestOf<Name> {
    return { ...request, node: this.#node } as RequestOf<Name>;
  }

  /** Tells whether the server admits only the keys that its operator has enrolled. */
  async #register(): Promise<{ needsEnrolment: boolean }> {
    const { publicKey, isTemporary } = this.#identity;
    try {
      const { nodeId } = await this.#transport.call('register-node', { publicKey }, this.patience.signal);
      // With any other key, the place may yet go to another node.
      if (isTemporary) this.nodeId = nodeId;
      return { needsEnrolment: false };
    } catch (error) {
      const needsEnrolment = flowerCodeOf(error) === FlowerCode.registrationDisabled;
      if (!needsEnrolment && flowerCodeOf(error) !== FlowerCode.keyInUse) throw error;
      if (!needsEnrolment || !isTemporary) return { needsEnrolment };
      throw new CallFailure('none', "This server admits only nodes that it has enrolled. Give an enrolled 'key'.");
    }
  }

  async #activate(): Promise<void> {
    const { publicKey, heartbeatSeconds } = this.#identity;
    const { needsEnrolment } = await this.#register();
    try {
      const request = { publicKey, heartbeatSeconds };
      this.nodeId = (await this.#transport.call('activate-node', request, this.patience.signal)).nodeId;
    } catch (error) {
      if (flowerCodeOf(error) !== FlowerCode.activationFailed) throw error;
      // An earlier attempt got through, although its answer did not.
      if (this.nodeId !== undefined) return;
      // Flower does not say which it is. A node that died counts as online until it has missed two heartbeats.
      throw new CallFailure(
        'repeat',
        `The server does not admit this node: its key ${needsEnrolment ? 'is not enrolled' : 'has been unregistered'}, ` +
          'or a node with the same key is still online.',
      );
    }
  }

  async #beat(signal: AbortSignal): Promise<void> {
    const { heartbeatSeconds } = this.#identity;
    while (!signal.aborted) {
      try {
        await pause(heartbeatSeconds / 2, signal);
        const request = { node: this.#node, heartbeatSeconds };
        await this.#transport.call('send-node-heartbeat', request, signal, heartbeatSeconds);
      } catch {
        // The next beat is this one's repeat, and the node's other calls report trouble that lasts.
      }
    }
  }
}
