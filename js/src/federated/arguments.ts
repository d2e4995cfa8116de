// Checks what `joinFederation` is given, before it calls the server.
import { requireCount, requireObject, requireOptions, requireSignal, requireTypes } from '../base/checks.js';
import { invalidArgument } from '../base/errors.js';
import type { FederationOptions } from './options.js';

const DATA = ['trainingData', 'evaluationData'] as const;
const COUNTS = ['epochs', 'batchSize', 'accumulate', 'maxMessageBytes'] as const;
const SWITCHES = ['shuffle', 'dropLast'] as const;
const FUNCTIONS = ['metrics', 'onStatus', 'onRoundStart', 'onStep', 'onEpoch', 'onRound', 'onError'] as const;
const RANGES = { heartbeatSeconds: [10, 1800], pollSeconds: [0.01, 3600], retrySeconds: [0, Infinity] } as const;
const OTHERS = ['serverNames', 'exclude', 'key', 'headers', 'signal'];

/** In a page it may be relative. */
export function serverUrl(server: string | URL): URL {
  if (typeof server !== 'string' && !(server instanceof URL))
    throw new TypeError("'server' must be a string or a URL.");
  try {
    const url = new URL(server, globalThis.location?.href);
    if (/^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search) return url;
  } catch {
    // The error below says more.
  }
  throw invalidArgument("The server's URL must start with https:// or http://, and have no login or query in it.");
}

export function checkOptions(options: FederationOptions): void {
  requireOptions(options, 'options', [
    ...DATA,
    ...COUNTS,
    ...SWITCHES,
    ...FUNCTIONS,
    ...Object.keys(RANGES),
    ...OTHERS,
  ]);
  const given = DATA.filter((name) => options[name] !== undefined);
  if (given.length === 0) throw invalidArgument("A node needs 'trainingData', 'evaluationData' or both.");
  for (const name of given) if (typeof options[name] !== 'function') requireObject(options[name], name);
  for (const name of COUNTS) requireCount(options[name], name);
  requireTypes(options, 'boolean', ...SWITCHES);
  requireTypes(options, 'function', ...FUNCTIONS);
  requireSignal(options.signal);
  for (const [name, [least, most]] of Object.entries(RANGES)) {
    const value = options[name as keyof typeof RANGES];
    if (value !== undefined && !(typeof value === 'number' && value >= least && value <= most))
      throw invalidArgument(`The option '${name}' must be a number from ${least} to ${most}, but it is ${value}.`);
  }
}
