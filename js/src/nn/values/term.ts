// The base of Value: a type, a shape, and the means to apply an operator. Each subclass adds one family of methods.
import { choice, kind } from '../arguments.js';
import { check, demand } from '../mistakes.js';
import { type Dim, type Dims, factorsOf, isKnown, product, showDims } from './dims.js';
import {
  type Attributes,
  context,
  type DataType,
  type Edge,
  newSource,
  type Source,
  TYPE_NAMES,
  TYPES,
} from './graph.js';

/** What arithmetic takes: a value, a number, or the name of a size. */
export type Operand = Term | number | bigint | boolean | string;

/** Several results that destructure as in Python. Where one value is expected, they stand for the first. */
export type Results<Items extends readonly [Term, ...unknown[]]> = Items[0] & Readonly<Items>;

export const term = kind<Term>('a value', (given) => given instanceof Term);
export const dataType = (given: DataType | undefined, name: string): DataType =>
  choice(...TYPE_NAMES)(given ?? 'float32', name);

export class Term {
  readonly dtype: DataType;
  readonly shape: Dims;
  /** @internal */
  readonly source: Source;
  /** @internal */
  readonly index: number;

  /** @internal */
  constructor(source: Source, dtype: DataType, shape: Dims, index = 0) {
    this.dtype = dtype;
    this.shape = Object.freeze([...shape]);
    this.source = source;
    this.index = index;
    for (const dim of shape) if (!isKnown(dim) && !context.holders.has(dim)) context.holders.set(dim, this);
  }

  /** The same as `shape`, under the name that a `Tensor` has for it. */
  get dims(): Dims {
    return this.shape;
  }

  get ndim(): number {
    return this.shape.length;
  }

  dim(): number {
    return this.ndim;
  }

  size(): Dims;
  size(dim: number): Dim;
  size(dim?: number): Dim | Dims {
    return dim === undefined ? this.shape : (this.shape[this.axis(dim)] as Dim);
  }

  numel(): Dim {
    return product(this.shape);
  }

  to(type: DataType): this {
    const wanted = dataType(type, 'type');
    return wanted === this.dtype ? this : this.apply('Cast', [], { to: TYPES[wanted][0] }, this.shape, wanted);
  }

  float(): this {
    return this.to('float32');
  }

  long(): this {
    return this.to('int64');
  }

  bool(): this {
    return this.to('bool');
  }

  /** Stops gradients in gradlet. To other runtimes it is an Identity. */
  detach(): this {
    return this.apply('Detach');
  }

  /** Values have no layout and never change, so this has nothing to do. */
  contiguous(): this {
    return this;
  }

  toString(): string {
    return this.dtype + showDims(this.shape);
  }

  /** @internal */
  get isFloat(): boolean {
    return this.dtype === 'float32';
  }

  /** @internal */
  derive(source: Source, dtype: DataType, shape: Dims, index = 0): this {
    return Reflect.construct(this.constructor, [source, dtype, shape, index]);
  }

  /** @internal An ONNX operator that has this as its first input. */
  apply(
    name: string,
    others: readonly (Edge | undefined)[] = [],
    attributes: Attributes = {},
    shape = this.shape,
    dtype = this.dtype,
  ): this {
    const inputs = [this, ...others];
    return this.derive(newSource({ role: 'operation', name, inputs, attributes, outputCount: 1 }), dtype, shape);
  }

  /** @internal The next result of the operator that gave this one. */
  nextResult(shape: Dims, dtype = this.dtype): this {
    const { source } = this;
    return this.derive(source, dtype, shape, source.role === 'operation' ? source.outputCount++ : 0);
  }

  /** @internal */
  along<Others extends unknown[]>(...others: Others): Results<[this, ...Others]> {
    const items = [this, ...others];
    return Object.assign(this.derive(this.source, this.dtype, this.shape, this.index), items, {
      [Symbol.iterator]: () => items.values(),
    }) as never;
  }

  /** @internal A scalar or a vector. */
  literal(values: number | bigint | boolean | readonly number[], dtype: DataType = 'int64'): this {
    const list = [values].flat();
    const source = newSource({ role: 'literal', name: 'Constant', fill: (index) => list[index] as number });
    return this.derive(source, dtype, Array.isArray(values) ? [list.length] : []);
  }

  /** @internal `dims` as an int64 vector, in which the named sizes are read as the model runs. */
  sizes(dims: Dims): this {
    if (dims.every(isKnown)) return this.literal(dims);
    const [first, ...others] = dims.map((dim) => (isKnown(dim) ? this.literal([dim]) : this.#namedSize(dim)));
    return (first as this).apply('Concat', others, { axis: 0 }, [dims.length]);
  }

  #namedSize(name: string): this {
    const holder = this.shape.includes(name) ? this : (context.holders.get(name) as this | undefined);
    if (holder) {
      const start = holder.shape.indexOf(name);
      return holder.apply('Shape', [], { start, end: start + 1 }, [1], 'int64');
    }
    check(name.includes('*'), `No input has a size named '${name}'.`);
    const [number, names] = factorsOf([name]);
    return names.reduce((total, factor) => total.apply('Mul', [this.#namedSize(factor)]), this.literal([number]));
  }

  /** @internal `dim` counted from the front, among `extra` more axes than this has. */
  axis(dim: number, extra = 0): number {
    const rank = this.ndim + extra;
    demand(Number.isInteger(dim) && dim >= -rank && dim < rank, 'dim', `an axis of ${this}`, dim);
    return (dim + rank) % rank;
  }

  /** @internal Distinct axes; by default all. */
  axes(dims: number | readonly number[] = [...this.shape.keys()]): number[] {
    const axes = [dims].flat().map((dim) => this.axis(dim));
    demand(new Set(axes).size === axes.length, 'dim', 'distinct axes', dims);
    return axes;
  }

  /** @internal This, if it is of floats. `role` names it in the message. */
  requireFloat(role = 'input'): this {
    demand(this.isFloat, role, 'float32', this);
    return this;
  }

  /** @internal This as int64, if it is of integers. */
  requireIndices(role: string): this {
    demand(this.dtype.includes('int'), role, 'int64', this);
    return this.long();
  }
}
