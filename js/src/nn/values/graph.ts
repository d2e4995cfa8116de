// What a value is computed from. Values point to their sources, so there is no graph until a file is written.
import type { Dim, Dims } from './dims.js';

/** ONNX's number and the array of each type, in the order in which PyTorch promotes them. */
export const TYPES = {
  bool: [9, Uint8Array],
  uint8: [2, Uint8Array],
  int32: [6, Int32Array],
  int64: [7, BigInt64Array],
  float32: [1, Float32Array],
} as const;

export type DataType = keyof typeof TYPES;
export const TYPE_NAMES = Object.keys(TYPES) as DataType[];

/** One result of a source. */
export interface Edge {
  readonly source: Source;
  readonly index: number;
  readonly dtype: DataType;
  readonly shape: Dims;
}

/** A layer, whose name is the prefix of its parameters and nodes. */
export interface Scope {
  readonly id: number;
  readonly name: string;
  readonly parent: Scope | undefined;
}

export type Attribute = number | string | boolean | readonly number[] | readonly string[];
export type Attributes = Readonly<Record<string, Attribute | undefined>>;

export interface Operation {
  role: 'operation';
  name: string;
  inputs: readonly (Edge | undefined)[];
  attributes: Attributes;
  outputCount: number;
}

/** Draws from [0, 1). */
export type Random = () => number;
export type Element = number | bigint | boolean;
export type Fill = (index: number, random: Random) => Element;

/** A literal is a number that an operator needs, and no tensor of the user's. */
export interface Stored {
  role: 'parameter' | 'constant' | 'statistic' | 'literal';
  name: string;
  fill: Fill;
}

export interface Input {
  role: 'input';
  name: string;
}

/** The ids rise in the order of creation, which puts every source after those that it reads. */
export type Source = (Operation | Stored | Input) & { id: number; scope: Scope | undefined };

export const context = {
  lastId: 0,
  /** The layer that is being made or called. */
  scope: undefined as Scope | undefined,
  /** For each name of a size in the model that is being built, the first value that had it. */
  holders: new Map<Dim, Edge>(),
};

export function inScope<Result>(scope: Scope, work: () => Result): Result {
  const outer = context.scope;
  context.scope = scope;
  try {
    return work();
  } finally {
    context.scope = outer;
  }
}

export const newSource = (contents: Operation | Stored | Input): Source => ({
  ...contents,
  id: ++context.lastId,
  scope: context.scope,
});
