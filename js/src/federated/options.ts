// The types of the arguments and results of `joinFederation`.
import type { TrainingSession } from '../index.js';
import type { Dataset, FitOptions } from '../types/fit-options.js';
import type { NamePattern } from '../types/training-options.js';

/** An ECDSA key on the curve P-384: a WebCrypto pair, or the text of an OpenSSH or PKCS #8 private key. */
export type NodeKey = CryptoKeyPair | string;

/** What the server calls a parameter. With `transpose`, it holds the axes in reverse order. */
export type ServerName = string | { name: string; transpose?: boolean };

type ConfigScalar = number | bigint | boolean | string | Uint8Array;

/** Flower's ConfigRecord. Only integers that a number cannot hold are bigints. */
export type RoundConfig = Readonly<Record<string, ConfigScalar | readonly ConfigScalar[]>>;

export type Metrics = Record<string, number>;

export interface Round {
  type: 'train' | 'evaluate';
  /** The configuration's `server-round`, which Flower's strategies count from 1. */
  round: number | undefined;
  config: RoundConfig;
}

export interface RoundReport extends Round {
  examples: number;
  /** After training, the mean over the last epoch. */
  loss: number;
  /** Of an evaluation, for a loss over classes. */
  accuracy?: number;
  /** All that the server was told beside the weights. */
  metrics: Metrics;
  /** These three cover the round from its message to the end of the reply. The bytes leave out HTTP's headers. */
  seconds: number;
  bytesReceived: number;
  bytesSent: number;
}

export interface FederationStatus {
  state: 'joining' | 'waiting' | 'receiving' | 'training' | 'evaluating' | 'sending' | 'left';
  /** The server's number for this node, once it has one. */
  nodeId: bigint | undefined;
  /** Trouble that the node deals with by itself: a call that it will repeat, or a round that the server dropped. */
  error?: Error;
}

/** The options of `fit` apply to each round, and its configuration overrides `epochs` and `batchSize`. */
export interface FederationOptions
  extends Pick<FitOptions, 'epochs' | 'batchSize' | 'shuffle' | 'dropLast' | 'accumulate' | 'onStep' | 'onEpoch'> {
  /** A node needs at least one of these two, and declines the rounds that it has no data for. */
  trainingData?: Dataset;
  evaluationData?: Dataset;
  /** By initializer name, for the parameters that the server holds otherwise. Tied weights have several names. */
  serverNames?: Readonly<Record<string, ServerName | readonly ServerName[]>>;
  /** Arrays that take no part, by either name. The node keeps its own, and returns the server's unchanged. */
  exclude?: readonly NamePattern[];
  /** Gets the standard metrics of a round, and returns those to send. */
  metrics?: (standard: Metrics, round: Round) => Metrics | Promise<Metrics>;
  /** By default a new one, which the server forgets when the node leaves. */
  key?: NodeKey;
  /** Added to every request, such as for a proxy's login. */
  headers?: Readonly<Record<string, string>>;
  /** From 10 to 1800. The server counts a node as gone after twice this. Default 30. */
  heartbeatSeconds?: number;
  /** How long an idle node waits before it asks for work again. Default 3. */
  pollSeconds?: number;
  /** How long a failing call is repeated. Default 600; it may be `Infinity`. */
  retrySeconds?: number;
  /** By default, the model's parameters as float64, and 16 MiB more. */
  maxMessageBytes?: number;
  /** Leaves the federation. */
  signal?: AbortSignal;
  onStatus?: (status: FederationStatus) => void;
  /** Called once the session holds the server's weights. The node waits for a promise from this and the next two. */
  onRoundStart?: (round: Round) => unknown;
  /** Called once the server has the reply. */
  onRound?: (report: RoundReport) => unknown;
  /** Gets the error of a round that failed, and the node stays. Without it, the node leaves and the call rejects. */
  onError?: (error: unknown) => unknown;
}

/** The part of a `Trainer` from gradlet/tasks that a node uses. */
export interface TaskTrainer<Data, Setup> {
  prepare(
    data: { trainingData?: Data; evaluationData?: Data },
    options?: Setup,
  ): Promise<{ session: TrainingSession; trainingData?: Dataset; evaluationData?: Dataset }>;
}

/** With a trainer, the data are the task's examples. */
export interface TaskFederationOptions<Data, Setup> extends Omit<FederationOptions, 'trainingData' | 'evaluationData'> {
  trainingData?: Data;
  evaluationData?: Data;
  /** The options of the trainer's `prepare`, such as `labels` and `method`. They must be the same on every node. */
  task?: Setup;
}

export interface FederationResult {
  /** How many rounds of each type the node answered. */
  trainRounds: number;
  evaluateRounds: number;
}
