// Which of the server's arrays is which of the model's parameters.
import { requireObject, requireOptions, requireTypes } from '../base/checks.js';
import { invalidArgument } from '../base/errors.js';
import { sizeOf } from '../data/npy.js';
import type { NamePattern, ParameterInfo } from '../types/training-options.js';
import type { FederationOptions, ServerName } from './options.js';

export interface Binding {
  serverName: string;
  parameter: ParameterInfo;
  transpose: boolean;
}

export interface Naming {
  /** By the server's name. Excluded parameters have none. */
  bindings: ReadonlyMap<string, Binding>;
  /** How many numbers the server's copy of the whole model has. */
  elements: number;
  /** Whether an array that has no binding may go back as it came. */
  passesThrough(serverName: string): boolean;
}

/** PyTorch's state_dict has this counter for each BatchNorm, and its exports do not. */
const BATCH_COUNTER = /(^|\.)num_batches_tracked$/;

function matches(patterns: readonly NamePattern[], name: string): boolean {
  return patterns.some((pattern) => (typeof pattern === 'string' ? pattern === name : name.search(pattern) >= 0));
}

function bind(parameter: ParameterInfo, given: ServerName): Binding {
  const entry = typeof given === 'string' ? { name: given } : given;
  requireOptions(entry, `serverNames['${parameter.name}']`, ['name', 'transpose']);
  requireTypes(entry, 'boolean', 'transpose');
  if (typeof entry.name !== 'string')
    throw new TypeError(`The server's name for '${parameter.name}' must be a string.`);
  return { serverName: entry.name, parameter, transpose: entry.transpose ?? false };
}

export function nameParameters(parameters: readonly ParameterInfo[], options: FederationOptions): Naming {
  const { serverNames = {}, exclude = [] } = options;
  requireObject(serverNames, 'serverNames');
  if (!Array.isArray(exclude) || !exclude.every((pattern) => typeof pattern === 'string' || pattern instanceof RegExp))
    throw new TypeError("'exclude' must be an array of names and regular expressions.");
  const renamed = new Map(Object.entries(serverNames));
  const known = new Set(parameters.map(({ name }) => name));
  const unknown = [...renamed.keys()].find((name) => !known.has(name));
  if (unknown !== undefined)
    throw invalidArgument(`'serverNames' has the key '${unknown}', but the model has no parameter of that name.`);

  const [bindings, passing] = [new Map<string, Binding>(), [BATCH_COUNTER, ...exclude]];
  let elements = 0;
  for (const parameter of parameters) {
    const own = [renamed.get(parameter.name) ?? parameter.name].flat().map((given) => bind(parameter, given));
    const names = own.map(({ serverName }) => serverName);
    elements += names.length * sizeOf(parameter.dims);
    if ([parameter.name, ...names].some((name) => matches(exclude, name))) {
      passing.push(...names);
      continue;
    }
    for (const binding of own) {
      const rival = bindings.get(binding.serverName)?.parameter.name;
      if (rival !== undefined)
        throw invalidArgument(
          `'${rival}' and '${parameter.name}' both have the server's name '${binding.serverName}'.`,
        );
      bindings.set(binding.serverName, binding);
    }
  }
  return { bindings, elements, passesThrough: (serverName) => matches(passing, serverName) };
}
