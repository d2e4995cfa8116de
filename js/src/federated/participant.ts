// A node's life: it joins, answers one message after another, and leaves.
import { env } from '../index.js';
import { BadMessage, CallFailure, callsFor, excerpt, olderStrategy } from './failures.js';
import { Mailbox } from './mailbox.js';
import { type Identity, Membership } from './membership.js';
import type { FederationResult, FederationStatus } from './options.js';
import { type Learner, type Outcome, playRound } from './round.js';
import type { Metadata } from './schema.js';
import type { Transport } from './transport.js';
import { nowInSeconds, pause } from './waiting.js';

const DEFAULT_POLL_SECONDS = 3;
const DEFAULT_RETRY_SECONDS = 600;
/** Room in a message for its configuration, and for arrays that the model does not have. */
const SPARE_BYTES = 16 * 2 ** 20;

const ROUND_TYPES = [
  { type: 'train', state: 'training', data: 'trainingData', tally: 'trainRounds' },
  { type: 'evaluate', state: 'evaluating', data: 'evaluationData', tally: 'evaluateRounds' },
] as const;

export class Participant {
  readonly #learner: Learner;
  readonly #transport: Transport;
  readonly #membership: Membership;
  readonly #mailbox: Mailbox;
  readonly #maxMessageBytes: number;
  readonly #result: FederationResult = { trainRounds: 0, evaluateRounds: 0 };
  #state: FederationStatus['state'] = 'joining';
  #isTroubled = false;

  constructor(learner: Learner, transport: Transport, identity: Identity) {
    const { retrySeconds = DEFAULT_RETRY_SECONDS, signal, maxMessageBytes } = learner.options;
    this.#learner = learner;
    this.#transport = transport;
    this.#membership = new Membership(transport, identity, {
      seconds: retrySeconds,
      signal,
      report: (failure) => this.#announce(this.#state, failure),
    });
    this.#mailbox = new Mailbox(this.#membership);
    this.#maxMessageBytes = maxMessageBytes ?? 8 * learner.naming.elements + SPARE_BYTES;
  }

  async run(): Promise<FederationResult> {
    try {
      for (let trouble: CallFailure | undefined; ; trouble = await this.#serve()) {
        this.#announce('joining', trouble);
        await this.#membership.join();
      }
    } catch (error) {
      if (!this.#isAbort(error)) throw error;
      return this.#result;
    } finally {
      await this.#mailbox.awaitCollection();
      await this.#membership.leave();
      this.#announce('left');
    }
  }

  #isAbort(error: unknown): boolean {
    const { signal } = this.#learner.options;
    return signal?.aborted === true && error === signal.reason;
  }

  #announce(state: FederationStatus['state'], error?: Error): void {
    const { onStatus } = this.#learner.options;
    // Without this, a wrong address would mean minutes of silence.
    if (error && !onStatus && !this.#isTroubled && !['error', 'fatal'].includes(env.logLevel))
      console.warn(`[gradlet warning] ${error.message} The node carries on.`);
    this.#state = state;
    this.#isTroubled = error !== undefined;
    onStatus?.({ state, nodeId: this.#membership.nodeId, ...(error && { error }) });
  }

  /** Answers messages until the server no longer knows the node, as after a restart, and returns that failure. */
  async #serve(): Promise<CallFailure> {
    const { pollSeconds = DEFAULT_POLL_SECONDS, signal } = this.#learner.options;
    for (let trouble: CallFailure | undefined; ; ) {
      try {
        this.#announce('waiting', trouble);
        trouble = undefined;
        await this.#answer(await this.#mailbox.next(pollSeconds));
      } catch (error) {
        if (!callsFor('dropRound', error) && !callsFor('rejoin', error)) throw error;
        await pause(pollSeconds, signal);
        if (error.remedy === 'rejoin') return error;
        trouble = error;
      }
    }
  }

  async #answer(request: Metadata): Promise<void> {
    const { options } = this.#learner;
    if (this.#mailbox.isOvertaken(request)) {
      await this.#mailbox.confirm(request);
      return this.#skip(request);
    }
    if (request.type === 'get_parameters') {
      await this.#mailbox.confirm(request);
      return this.#fail(request, olderStrategy());
    }
    const kind = ROUND_TYPES.find(({ type }) => request.type === type || request.type === `${type}.default`);
    const data = kind && options[kind.data];
    if (kind === undefined || data === undefined) {
      await this.#mailbox.confirm(request);
      return this.#mailbox.refuse(request, `This node does not answer '${excerpt(request.type)}' messages.`);
    }

    const [start, { sent, received }] = [nowInSeconds(), { ...this.#transport.bytes }];
    let outcome: Outcome;
    try {
      this.#announce('receiving');
      const instruction = await this.#mailbox.read(request, this.#maxMessageBytes);
      await this.#mailbox.confirm(request);
      this.#announce(kind.state);
      outcome = await playRound(this.#learner, kind.type, data, instruction);
    } catch (error) {
      if (error instanceof CallFailure || this.#isAbort(error)) throw error;
      return this.#fail(request, error);
    }
    await this.#mailbox.collect();
    if (this.#mailbox.isOvertaken(request)) return this.#skip(request);
    this.#announce('sending');
    await this.#mailbox.reply(request, outcome.reply);
    this.#result[kind.tally]++;
    await options.onRound?.({
      ...outcome.report,
      seconds: nowInSeconds() - start,
      bytesReceived: this.#transport.bytes.received - received,
      bytesSent: this.#transport.bytes.sent - sent,
    });
  }

  /** The refusal is for a server that is still waiting after all. */
  async #skip(request: Metadata): Promise<void> {
    const closed = new CallFailure('dropRound', 'The server has gone on to a later round, so this one is skipped.');
    this.#announce('waiting', closed);
    await this.#mailbox.refuse(request, 'The node skipped this message for a later one.').catch((error) => {
      if (!callsFor('dropRound', error)) throw error;
    });
  }

  async #fail(request: Metadata, error: unknown): Promise<void> {
    const { onError } = this.#learner.options;
    // Any other error may quote the node's data.
    const reason = error instanceof BadMessage ? error.message : 'The round failed on the node.';
    // The error matters more than a failure to tell the server of it, which the next call will meet again.
    await this.#mailbox.refuse(request, reason).catch(() => undefined);
    if (onError === undefined) throw error;
    await onError(error);
  }
}
