// The arguments and results of the calls that run a model.
import type { Tensor } from 'onnxruntime-common';
import type { RunOptions } from './session-options.js';

export type Feeds = Readonly<Record<string, Tensor>>;
/** Tensors from other libraries, such as transformers.js, have this much in common with ours. */
export interface TensorLike {
  readonly type: string;
  readonly dims: readonly number[];
  readonly data: ArrayLike<unknown>;
}
export type FeedsLike = Readonly<Record<string, TensorLike>>;
/** The outputs to return: their names, or a map from each name to `null` or to a tensor to fill. */
export type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;
export type Outputs = Record<string, Tensor>;

type MethodsOf<Array> = Omit<Array, number | typeof Symbol.toStringTag>;

/** The model decides the type. This reads as a Float32Array, the usual one, and may be cast to any other. */
export type ResultData = Float32Array<ArrayBuffer> &
  MethodsOf<Float64Array> &
  MethodsOf<Int8Array> &
  MethodsOf<Uint8Array> &
  MethodsOf<Int16Array> &
  MethodsOf<Uint16Array> &
  MethodsOf<Int32Array> &
  MethodsOf<Uint32Array> &
  MethodsOf<BigInt64Array> &
  MethodsOf<BigUint64Array> &
  // biome-ignore lint/suspicious/noExplicitAny: Nothing else is at once a number, a bigint and a string.
  MethodsOf<string[]> & { [index: number]: any; readonly [Symbol.toStringTag]: any };

export interface ResultTensor extends Omit<Tensor, 'data'> {
  readonly data: ResultData;
}
export type Results = Record<string, ResultTensor>;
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
