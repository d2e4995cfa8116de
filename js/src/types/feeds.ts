// The arguments and results of the calls that run a model.
import type { Tensor } from 'onnxruntime-common';
import type { RunOptions } from './session-options.js';

export type Feeds = Readonly<Record<string, Tensor>>;
/** The outputs to return: their names, or a map from each name to `null` or to a tensor to fill. */
export type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;
export type Outputs = Record<string, Tensor>;
export type RunArguments = [options?: RunOptions] | [fetches: Fetches | undefined, options?: RunOptions];

export interface Signature {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
}
