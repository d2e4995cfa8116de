// Methods that combine the elements along axes.
import { type Arguments, bind, flag, integer, integers, optional, positive, real } from '../arguments.js';
import { product, replaced } from './dims.js';
import { DIM, Movement } from './movement.js';
import { type Results, Term } from './term.js';

const REDUCE = { dim: optional(integers()), keepdim: flag(false) };
const EXTREME = { dim: optional(integer()), keepdim: flag(false) };
const SPREAD = { dim: REDUCE.dim, unbiased: flag(true), keepdim: flag(false), correction: optional(real()) };
const NORM = { p: positive(2), ...REDUCE };
export const SOFTMAX = { dim: integer(-1) };

/** The values, which also have PyTorch's `values` and `indices`, and destructure into those. */
export type Found<Value extends Term> = Results<[Value, Value]> & { values: Value; indices: Value };

export class Reductions extends Movement {
  #reduce(name: string, args: readonly unknown[]): this {
    const { dim, keepdim } = bind(REDUCE, args);
    const axes = this.axes(dim);
    const shape = this.shape.flatMap((size, axis) => (!axes.includes(axis) ? [size] : keepdim ? [1] : []));
    return axes.length === 0 ? this : this.promoted()[0].apply(name, [], { axes, keepdims: keepdim }, shape);
  }

  sum(...args: Arguments<typeof REDUCE>): this {
    return this.#reduce('ReduceSum', args);
  }

  mean(...args: Arguments<typeof REDUCE>): this {
    return this.requireFloat().#reduce('ReduceMean', args);
  }

  prod(...args: Arguments<typeof REDUCE>): this {
    return this.#reduce('ReduceProd', args);
  }

  amax(...args: Arguments<typeof REDUCE>): this {
    return this.#reduce('ReduceMax', args);
  }

  amin(...args: Arguments<typeof REDUCE>): this {
    return this.#reduce('ReduceMin', args);
  }

  logsumexp(...args: Arguments<typeof REDUCE>): this {
    return this.float().#reduce('ReduceLogSumExp', args);
  }

  norm(...args: Arguments<typeof NORM>): this {
    const { p, ...where } = bind(NORM, args);
    // Unlike a square root, ReduceL2 has a finite gradient at 0.
    return p === 2
      ? this.float().#reduce('ReduceL2', [where])
      : this.abs()
          .pow(p)
          .sum(where)
          .pow(1 / p);
  }

  var(...args: Arguments<typeof SPREAD>): this {
    const { unbiased, correction = Number(unbiased), ...where } = bind(SPREAD, args);
    const size = this.operand(product(this.axes(where.dim).map((axis) => this.size(axis))));
    return this.sub(this.mean(where.dim, true)).square().sum(where).div(size.sub(correction));
  }

  std(...args: Arguments<typeof SPREAD>): this {
    // The gradient of a square root is infinite at 0, where PyTorch gives this one 0.
    const variance = this.var(...args);
    return variance.where(variance.gt(0), 0).sqrt();
  }

  #position(name: string, args: readonly unknown[]): this {
    const { dim, keepdim } = bind(EXTREME, args);
    if (dim === undefined)
      return this.flatten()
        .#position(name, [0])
        .reshape(keepdim ? this.shape.map(() => 1) : []);
    const axis = this.axis(dim);
    const shape = replaced(this.shape, axis, ...(keepdim ? [1] : []));
    return this.float().apply(name, [], { axis, keepdims: keepdim }, shape, 'int64');
  }

  argmax(...args: Arguments<typeof EXTREME>): this {
    return this.#position('ArgMax', args);
  }

  argmin(...args: Arguments<typeof EXTREME>): this {
    return this.#position('ArgMin', args);
  }

  #extreme(which: 'max' | 'min', args: readonly unknown[]): this {
    if (args[0] instanceof Term) return this[`${which}imum`](args[0]);
    const where = bind(EXTREME, args);
    const [values, indices] = [this[`a${which}`](where), this[`arg${which}`](where)];
    return Object.assign(values.along(indices), { values, indices });
  }

  /** Of all elements, of each pair with `other`, or along an axis. */
  max(other?: Term): this;
  max(...args: Arguments<typeof EXTREME>): Found<this>;
  max(...args: unknown[]): this {
    return this.#extreme('max', args);
  }

  min(other?: Term): this;
  min(...args: Arguments<typeof EXTREME>): Found<this>;
  min(...args: unknown[]): this {
    return this.#extreme('min', args);
  }

  cumsum(...args: Arguments<typeof DIM>): this {
    return this.promoted()[0].apply('CumSum', [this.literal(this.axis(bind(DIM, args).dim))]);
  }

  /** By default along the last axis. */
  softmax(...args: Arguments<typeof SOFTMAX>): this {
    return this.requireFloat().apply('Softmax', [], { axis: this.axis(bind(SOFTMAX, args).dim) });
  }

  logSoftmax(...args: Arguments<typeof SOFTMAX>): this {
    return this.requireFloat().apply('LogSoftmax', [], { axis: this.axis(bind(SOFTMAX, args).dim) });
  }
}
