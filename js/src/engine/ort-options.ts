// Passes ONNX Runtime's session and run options to the engine.

import { requireObject } from '../base/checks.js';
import { invalidArgument, quotedList } from '../base/errors.js';
import { type Loading, readSource } from '../storage/source.js';
import type { RunOptions, SessionOptions } from '../types/session-options.js';
import type { ExternalData, Source } from '../types/source.js';
import type { Frame } from './frame.js';

const OPTIMIZATION_LEVELS = { disabled: 0, basic: 1, extended: 2, layout: 2, all: 99 };
const EXECUTION_MODES = { sequential: 0, parallel: 1 };

function choice(choices: Record<string, number>, name: string, value: string): number {
  const found = Object.entries(choices).find(([key]) => key === value);
  if (found === undefined) {
    throw invalidArgument(
      `The option '${name}' must be one of ${quotedList(Object.keys(choices))}, but it is '${value}'.`,
    );
  }
  return found[1];
}

function wholeNumber(name: string, value: number, highest: number): number {
  if (!Number.isInteger(value) || value < 0 || value > highest) {
    throw invalidArgument(
      `The option '${name}' must be a whole number from 0 to ${highest}, but it is ${String(value)}.`,
    );
  }
  return value;
}

/** The entries of `extra`, with nested keys joined by dots. */
function configEntries(extra: object, prefix = '', parents: readonly object[] = []): [string, string][] {
  if (parents.includes(extra)) throw invalidArgument("The option 'extra' has a circular reference.");
  return Object.entries(extra).flatMap(([key, value]: [string, unknown]) => {
    if (typeof value === 'object' && value !== null)
      return configEntries(value, `${prefix}${key}.`, [...parents, extra]);
    if (!['string', 'number', 'boolean'].includes(typeof value)) {
      throw invalidArgument(`The option 'extra.${prefix}${key}' must be a string, a number or a boolean.`);
    }
    return [[prefix + key, String(typeof value === 'boolean' ? Number(value) : value)]];
  });
}

export type SideFiles = ReadonlyMap<string, Uint8Array>;

export function listSideFiles(list: readonly ExternalData[] = []): ReadonlyMap<string, Source> {
  if (!Array.isArray(list)) throw new TypeError("'externalData' must be an array.");
  return new Map(
    list.map((entry: ExternalData) => {
      const { path, data } = typeof entry === 'string' ? { path: entry, data: entry } : entry;
      return [String(path).replace(/^\.\//, ''), data];
    }),
  );
}

export async function readSideFiles(list: readonly ExternalData[] | undefined, loading: Loading): Promise<SideFiles> {
  const entries = [...listSideFiles(list)].map(
    async ([path, data]) => [path, await readSource(data, `side file '${path}'`, loading)] as const,
  );
  return new Map(await Promise.all(entries));
}

/** Returns a handle that lasts as long as the frame. */
export function writeSessionOptions(frame: Frame, options: SessionOptions, sideFiles: SideFiles = new Map()): number {
  if (typeof (options.enableGraphCapture ?? false) !== 'boolean') {
    throw invalidArgument("The option 'enableGraphCapture' must be a boolean.");
  }
  const handle = frame.create(
    'OrtCreateSessionOptions',
    choice(OPTIMIZATION_LEVELS, 'graphOptimizationLevel', options.graphOptimizationLevel ?? 'all'),
    false,
    false,
    choice(EXECUTION_MODES, 'executionMode', options.executionMode ?? 'sequential'),
    Boolean(options.enableProfiling),
    0,
    String(options.logId ?? ''),
    wholeNumber('logSeverityLevel', options.logSeverityLevel ?? 2, 4),
    wholeNumber('logVerbosityLevel', options.logVerbosityLevel ?? 0, 4),
    0,
  );
  frame.own('OrtReleaseSessionOptions', handle);
  if (options.memoryLimit !== undefined) {
    if (typeof options.memoryLimit !== 'number')
      throw invalidArgument("The option 'memoryLimit' must be a number of bytes.");
    frame.call('GradletSetMemoryLimit', handle, options.memoryLimit);
  }
  if (options.precision !== undefined) frame.call('GradletSetPrecision', handle, String(options.precision));
  for (const [name, size] of Object.entries(options.freeDimensionOverrides ?? {})) {
    frame.call(
      'OrtAddFreeDimensionOverride',
      handle,
      name,
      wholeNumber(`freeDimensionOverrides.${name}`, size, 2 ** 31 - 1),
    );
  }
  for (const entry of configEntries(options.extra ?? {})) frame.call('OrtAddSessionConfigEntry', handle, ...entry);
  for (const [path, file] of sideFiles)
    frame.call('GradletAddExternalData', handle, path, frame.copyBytes(file), file.length);
  return handle;
}

/** Returns a handle that lasts as long as the frame, or 0 for no options. */
export function writeRunOptions(frame: Frame, options: RunOptions | undefined): number {
  if (options === undefined) return 0;
  requireObject(options, 'options');
  const verbosity = options.logVerbosityLevel ?? 0;
  if (!Number.isInteger(verbosity)) throw invalidArgument("The option 'logVerbosityLevel' must be a whole number.");
  const severity = wholeNumber('logSeverityLevel', options.logSeverityLevel ?? 2, 4);
  const handle = frame.create(
    'OrtCreateRunOptions',
    severity,
    verbosity,
    options.terminate === true,
    String(options.tag ?? ''),
  );
  frame.own('OrtReleaseRunOptions', handle);
  for (const entry of configEntries(options.extra ?? {})) frame.call('OrtAddRunConfigEntry', handle, ...entry);
  return handle;
}
