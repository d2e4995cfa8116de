import { requireObject } from '../base/checks.js';
import { invalidArgument } from '../base/errors.js';
import type { TrainingSession } from '../index.js';
import { checkOptions, serverUrl } from './arguments.js';
import { generateKey, importKey, signerFor } from './key.js';
import { nameParameters } from './naming.js';
import type { FederationOptions, FederationResult, TaskFederationOptions, TaskTrainer } from './options.js';
import { Participant } from './participant.js';
import { Transport } from './transport.js';

const DEFAULT_HEARTBEAT_SECONDS = 30;

const federated = new WeakSet<TrainingSession>();

/**
 * Makes the session a node of the Flower SuperLink at `server`, which trains and evaluates as the server asks. A node
 * serves one run after another until `signal` ends that, and the call resolves once it has left.
 */
export function joinFederation(
  server: string | URL,
  session: TrainingSession,
  options: FederationOptions,
): Promise<FederationResult>;
export function joinFederation<Data, Setup>(
  server: string | URL,
  trainer: TaskTrainer<Data, Setup>,
  options: NoInfer<TaskFederationOptions<Data, Setup>>,
): Promise<FederationResult>;
export async function joinFederation(
  server: string | URL,
  learner: TrainingSession | TaskTrainer<unknown, object>,
  options: TaskFederationOptions<unknown, object>,
): Promise<FederationResult> {
  const url = serverUrl(server);
  if (!('prepare' in Object(learner))) return joinWith(url, learner as TrainingSession, options as FederationOptions);
  requireObject(options, 'options');
  const { task, trainingData, evaluationData, batchSize, shuffle, dropLast, ...others } = options;
  // The trainer makes the batches.
  const setup = { batchSize, shuffle, dropLast, ...task };
  const trainer = learner as TaskTrainer<unknown, object>;
  const { session, ...data } = await trainer.prepare({ trainingData, evaluationData }, setup);
  return joinWith(url, session, { ...others, ...data });
}

async function joinWith(url: URL, session: TrainingSession, options: FederationOptions): Promise<FederationResult> {
  if (typeof session?.listParameters !== 'function') throw new TypeError("'session' must be a TrainingSession.");
  checkOptions(options);
  const { key, heartbeatSeconds = DEFAULT_HEARTBEAT_SECONDS } = options;
  // Headers that are not valid fail here. In a request, they would look like a network failure.
  const headers: Record<string, string> = {};
  new Headers(options.headers).forEach((value, name) => {
    headers[name] = value;
  });
  const naming = nameParameters(await session.listParameters(), options);
  const signer = await signerFor(await (key === undefined ? generateKey() : importKey(key)));
  const identity = { publicKey: signer.publicKey, isTemporary: key === undefined, heartbeatSeconds };

  if (federated.has(session))
    throw invalidArgument('This session is already in a federation. Each node needs its own.');
  federated.add(session);
  try {
    return await new Participant({ session, naming, options }, new Transport(url, signer, headers), identity).run();
  } finally {
    federated.delete(session);
  }
}
