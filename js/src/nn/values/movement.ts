// Methods that move or pick elements, and change none.
import { type Arguments, bind, count, integer, integers, isCount, optional } from '../arguments.js';
import { check, demand } from '../mistakes.js';
import { Arithmetic } from './arithmetic.js';
import {
  checkedDims,
  type Dim,
  type Dims,
  isKnown,
  mayEqual,
  mayMatch,
  quotient,
  replaced,
  showDims,
  unknownDim,
} from './dims.js';
import { type Term, term } from './term.js';

/** Sizes or axes one by one, or in one array. */
export type Listed<Item> = Item[] | [readonly Item[]];

export const FLATTEN = (startDim: number) => ({ startDim: integer(startDim), endDim: integer(-1) });
const SQUEEZE = { dim: optional(integers()) };
export const DIM = { dim: integer(0) };
const DIAGONAL = { diagonal: integer(0) };
/** ONNX clamps a slice's end to its axis. */
const FAR_END = 2 ** 31 - 1;

export class Movement extends Arithmetic {
  /** One size may be -1. As in ONNX, 0 keeps a size. */
  reshape(...shape: Listed<Dim>): this {
    const wanted = checkedDims(shape.flat(), -1).map((dim, axis) => dim || this.size(axis));
    const given = wanted.filter((dim) => dim !== -1);
    const rest = quotient(this.shape, given);
    const hasRest = given.length < wanted.length;
    check(
      rest !== undefined && wanted.length - given.length < 2 && (hasRest || mayEqual(rest, 1)),
      `Cannot reshape ${this} to ${showDims(wanted)}.`,
    );
    const result = wanted.map((dim) => (dim === -1 ? rest : dim));
    // Keeping a size spares most models from reading one as they run.
    const sizes = wanted.map((dim, axis) => (!isKnown(dim) && dim === this.shape[axis] ? 0 : dim));
    return this.apply('Reshape', [this.sizes(sizes)], {}, result);
  }

  view(...shape: Listed<Dim>): this {
    return this.reshape(...shape);
  }

  flatten(...args: Arguments<ReturnType<typeof FLATTEN>>): this {
    const { startDim, endDim } = bind(FLATTEN(0), args);
    return this.reshape([...this.shape.slice(0, this.axis(startDim)), -1, ...this.shape.slice(this.axis(endDim) + 1)]);
  }

  unflatten(dim: number, sizes: Dims): this {
    return this.reshape(replaced(this.shape, this.axis(dim), ...sizes));
  }

  /** Without `dim`, it keeps the sizes that have names. */
  squeeze(...args: Arguments<typeof SQUEEZE>): this {
    const axes = this.axes(bind(SQUEEZE, args).dim).filter((axis) => this.shape[axis] === 1);
    const shape = this.shape.filter((_, axis) => !axes.includes(axis));
    return axes.length === 0 ? this : this.apply('Squeeze', [], { axes }, shape);
  }

  unsqueeze(dim: number): this {
    const axis = this.axis(dim, 1);
    return this.apply(
      'Unsqueeze',
      [],
      { axes: [axis] },
      replaced(this.shape, axis, 1, ...this.shape.slice(axis, axis + 1)),
    );
  }

  permute(...dims: Listed<number>): this {
    const perm = this.axes(dims.flat());
    demand(perm.length === this.ndim, 'dims', `all the axes of ${this}`, dims.flat());
    const shape = perm.map((axis) => this.size(axis));
    return this.apply('Transpose', [], { perm }, shape);
  }

  transpose(dim0: number, dim1: number): this {
    const [a, b] = [this.axis(dim0), this.axis(dim1)];
    return this.permute(this.axes().map((axis) => (axis === a ? b : axis === b ? a : axis)));
  }

  t(): this {
    demand(this.ndim <= 2, 'input', 'a matrix', this);
    return this.T;
  }

  get T(): this {
    return this.permute(this.axes().reverse());
  }

  /** -1 keeps a size. */
  expand(...sizes: Listed<Dim>): this {
    const given = checkedDims(sizes.flat(), -1);
    const shape = given.map((dim, axis) => (dim === -1 ? (this.shape.at(axis - given.length) ?? dim) : dim));
    const fits = this.shape.every((dim, axis) => dim === 1 || mayEqual(dim, shape.at(axis - this.ndim)));
    check(fits && shape.length >= this.ndim && !shape.includes(-1), `Cannot expand ${this} to ${showDims(given)}.`);
    return this.apply('Expand', [this.sizes(shape)], {}, shape);
  }

  expandAs(other: Term): this {
    return this.expand(other.shape);
  }

  /** Python's `start:end` along `dim`. The end may be the name of a size. */
  slice(dim: number, start: number | null = 0, end?: Dim | null): this {
    const [axis, size, first, last] = [this.axis(dim), this.size(dim), integer()(start ?? 0, 'start'), end ?? FAR_END];
    let length: Dim = first === 0 && !isKnown(last) ? last : unknownDim();
    if (isKnown(size) && isKnown(last)) {
      const within = (index: number): number => (index < 0 ? Math.max(index + size, 0) : Math.min(index, size));
      length = Math.max(within(last) - within(first), 0);
    }
    const bounds = checkedDims([first, last, axis], -FAR_END).map((bound) => this.sizes([bound]));
    return this.apply('Slice', bounds, {}, replaced(this.shape, axis, length));
  }

  narrow(dim: number, start: number, length: Dim): this {
    const part = isKnown(length)
      ? this.slice(dim, start, start + length || null)
      : this.slice(dim, start).slice(dim, 0, length);
    demand(mayEqual(part.size(dim), length), 'length', `within ${this}`, length);
    return isKnown(part.size(dim)) || !isKnown(length)
      ? part
      : part.reshape(replaced(part.shape, this.axis(dim), length));
  }

  /** Python's `[index]` along `dim`. */
  select(dim: number, index: number): this {
    const [axis, size] = [this.axis(dim), this.size(dim)];
    const fits = Number.isInteger(index) && (!isKnown(size) || (index >= -size && index < size));
    demand(fits, 'index', `within ${this}`, index);
    return this.apply('Gather', [this.literal(index)], { axis }, replaced(this.shape, axis));
  }

  /** @internal */
  knownSize(dim: number): number {
    const size = this.size(dim);
    demand(isKnown(size), 'size', 'fixed', size);
    return size;
  }

  split(splitSize: number | readonly number[], ...args: Arguments<typeof DIM>): this[] {
    const { dim } = bind(DIM, args);
    const size = this.knownSize(dim);
    const sizes = isCount(splitSize)
      ? Array.from({ length: Math.ceil(size / splitSize) }, (_, index) => Math.min(splitSize, size - index * splitSize))
      : splitSize;
    demand(Array.isArray(sizes) && sizes.reduce((sum, part) => sum + part) === size, 'sizes', `${size} in all`, sizes);
    let start = 0;
    return sizes.map((length) => {
      start += length;
      return this.narrow(dim, start - length, length);
    });
  }

  chunk(chunks: number, ...args: Arguments<typeof DIM>): this[] {
    return this.split(Math.ceil(this.knownSize(bind(DIM, args).dim) / count()(chunks, 'chunks')), ...args);
  }

  gather(dim: number, index: Term): this {
    const indices = term()(index, 'index').requireIndices('index');
    demand(index.ndim === this.ndim, 'index', `of the rank of ${this}`, index);
    return this.apply('GatherElements', [indices], { axis: this.axis(dim) }, index.shape);
  }

  indexSelect(dim: number, index: Term): this {
    const [axis, indices] = [this.axis(dim), term()(index, 'index').requireIndices('index')];
    return this.apply('Gather', [indices], { axis }, replaced(this.shape, axis, ...index.shape));
  }

  #triangle(upper: boolean, args: readonly unknown[]): this {
    this.axis(-2);
    const [x] = this.promoted();
    return x.apply('Trilu', [this.literal(bind(DIAGONAL, args).diagonal)], { upper }).to(this.dtype);
  }

  tril(...args: Arguments<typeof DIAGONAL>): this {
    return this.#triangle(false, args);
  }

  triu(...args: Arguments<typeof DIAGONAL>): this {
    return this.#triangle(true, args);
  }

  /** @internal This and `others`, joined along `dim`. */
  joined(others: readonly Term[], dim: number): this {
    const axis = this.axis(dim);
    const [first, ...rest] = this.promoted(others, 'bool');
    let size = this.size(axis);
    for (const other of rest) {
      check(mayMatch(replaced(this.shape, axis), replaced(other.shape, axis)), `Cannot join ${this} with ${other}.`);
      const added = other.size(axis);
      size = isKnown(size) && isKnown(added) ? size + added : unknownDim();
    }
    return first.apply('Concat', rest, { axis }, replaced(this.shape, axis, size));
  }
}
