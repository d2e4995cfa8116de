// What every call that takes feeds and returns outputs has in common.
import type { Tensor } from 'onnxruntime-common';
import { requireObject } from '../base/checks.js';
import { invalidArgument, quotedList } from '../base/errors.js';
import { isTensorLike, requireFeeds } from '../data/tensors.js';
import type { Feeds, Outputs, RunArguments, Signature } from '../types/feeds.js';
import type { RunOptions } from '../types/session-options.js';
import type { Frame } from './frame.js';
import { writeRunOptions } from './ort-options.js';
import { readOutput, writeTensor } from './tensors.js';

/** The engine's side of a run. `inputs` and `outputs` are the addresses of arrays of handles. */
export type Invoke = (call: {
  inputs: number;
  outputs: number;
  outputNames: readonly string[];
  options: number;
}) => void;

interface Request {
  fetches: Map<string, Tensor | null>;
  options: RunOptions | undefined;
}

function listedFetches(names: readonly unknown[], outputNames: readonly string[]): Request['fetches'] {
  if (names.length === 0) throw new TypeError("'fetches' cannot be an empty array.");
  return new Map(
    names.map((name) => {
      if (typeof name !== 'string') throw new TypeError("'fetches' must be a string array or an object.");
      if (!outputNames.includes(name)) {
        throw new RangeError(
          `'fetches' contains invalid output name: ${name}. The outputs are ${quotedList(outputNames)}.`,
        );
      }
      return [name, null];
    }),
  );
}

/** Tells fetches from options, by ONNX Runtime's rules. */
function parseRequest([second, third]: readonly unknown[], outputNames: readonly string[]): Request {
  const everything = new Map(outputNames.map((name) => [name, null]));
  if (second === undefined) return { fetches: everything, options: third as RunOptions | undefined };
  requireObject(second, 'fetches or options');
  if (isTensorLike(second)) throw new TypeError("'fetches' cannot be a Tensor.");

  const isFetch = ([name, value]: [string, unknown]): boolean =>
    outputNames.includes(name) && (value === null || isTensorLike(value));
  const fetches = Array.isArray(second)
    ? listedFetches(second, outputNames)
    : new Map(Object.entries(second as object).filter(isFetch));
  return fetches.size > 0
    ? { fetches, options: third as RunOptions | undefined }
    : { fetches: everything, options: second as RunOptions };
}

/** Returns a handle for each input, or 0 for an optional one that is left out. */
export function writeFeeds(frame: Frame, feeds: Feeds, names: readonly string[], leeway: FeedLeeway): number[] {
  const { spareNames = [], optionalNames = [], filledNames = [], label = "'feeds'" } = leeway;
  requireFeeds(feeds, label);
  const given = Object.keys(feeds);
  const missing = names.find((name) => feeds[name] === undefined && !filledNames.includes(name));
  if (missing !== undefined) {
    throw invalidArgument(
      `input '${missing}' is missing in ${label}. Expected ${quotedList(names)}, and got ${quotedList(given)}.`,
    );
  }
  const unknown = given.find((name) => ![names, optionalNames, spareNames].some((list) => list.includes(name)));
  if (unknown !== undefined)
    throw invalidArgument(`invalid input '${unknown}' in ${label}. The inputs are ${quotedList(names)}.`);
  return [...names, ...optionalNames].map((name) => {
    const feed = feeds[name];
    return feed === undefined ? 0 : writeTensor(frame, feed, `The input '${name}'`, true);
  });
}

interface FeedLeeway {
  /** Names the feeds in errors. */
  label?: string;
  /** Feeds that this run does not need but does not mind, such as labels for a prediction. */
  spareNames?: readonly string[];
  /** Inputs that follow the signature's, and may be left out. */
  optionalNames?: readonly string[];
  /** Those of the signature's that the engine fills if they are left out. */
  filledNames?: readonly string[];
}

interface RunSettings extends FeedLeeway {
  /** The engine computes every output, whichever are fetched. */
  computesAll: boolean;
}

export function run(
  frame: Frame,
  signature: Signature,
  feeds: Feeds,
  rest: RunArguments,
  settings: RunSettings,
  invoke: Invoke,
): Outputs {
  const { fetches, options } = parseRequest(rest, signature.outputNames);
  const inputs = frame.copyWords(writeFeeds(frame, feeds, signature.inputNames, settings));
  const outputNames = settings.computesAll ? signature.outputNames : [...fetches.keys()];
  const given = outputNames.map((name) => {
    const target = fetches.get(name);
    return target ? writeTensor(frame, target, `The tensor given for the output '${name}'`, true) : 0;
  });
  const outputs = frame.copyWords(given);
  frame.gpu?.routeOutputs(outputNames, fetches);
  invoke({ inputs, outputs, outputNames, options: writeRunOptions(frame, options) });

  const handles = frame.readWords(outputs, given.length);
  for (const handle of handles.filter((_, index) => given[index] === 0)) frame.ownTensorOfRun(handle);
  return frame.conclude((reader) =>
    Object.fromEntries(
      [...fetches].map(([name, target]) => {
        const index = outputNames.indexOf(name);
        return [name, readOutput(reader, handles[index] as number, index, target)];
      }),
    ),
  );
}
