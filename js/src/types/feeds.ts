// The arguments and results of the calls that run a model.
import type { Tensor } from 'onnxruntime-common';
import type { RunOptions } from './session-options.js';

export type Feeds = Readonly<Record<string, Tensor>>;
/** The outputs to return: their names, or a map from each name to `null` or to a tensor to fill. */
export type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;
export type Outputs = Record<string, Tensor>;
export type RunArguments = [options?: RunOptions] | [fetches: Fetches | undefined, options?: RunOptions];

/** An input of a train step. */
export interface FeedDescription {
  name: string;
  /** The type to feed, such as `float32`. Labels may be of any integer type. */
  type: string;
  /** Sizes, or the names of symbolic ones. Absent if nothing tells them. */
  dims?: (number | string)[];
  optional?: true;
  /** Set on labels and targets, whose dims follow from the model's output. */
  addedByLoss?: true;
  /** Other forms that the input takes, such as probabilities in place of class numbers. */
  alternatives?: FeedDescription[];
}

export interface Signature {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
}
