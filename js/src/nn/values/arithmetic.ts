// Element-wise methods and products, with PyTorch's broadcasting and promotion of types.
import { type Arguments, bind } from '../arguments.js';
import { check, demand } from '../mistakes.js';
import { broadcast, mayEqual } from './dims.js';
import { type DataType, TYPE_NAMES } from './graph.js';
import { type Operand, Term, term } from './term.js';

const limit = (given: Term | number | undefined) => given;
const CLAMP = { min: limit, max: limit };

const wider = (a: DataType, b: DataType): DataType => (TYPE_NAMES.indexOf(a) > TYPE_NAMES.indexOf(b) ? a : b);

// These methods are each one operator of ONNX.
const UNARY = ['Neg', 'Abs', 'Sign'] as const;
const OF_FLOATS = [
  'Floor',
  'Ceil',
  'Round',
  'Sqrt',
  'Reciprocal',
  'Exp',
  'Log',
  'Sin',
  'Cos',
  'Erf',
  'Tanh',
  'Sigmoid',
  'Relu',
] as const;
const BINARY = {
  add: 'Add',
  sub: 'Sub',
  mul: 'Mul',
  div: 'Div',
  pow: 'Pow',
  minimum: 'Min',
  maximum: 'Max',
  eq: 'Equal',
  lt: 'Less',
  le: 'LessOrEqual',
  gt: 'Greater',
  ge: 'GreaterOrEqual',
};

type UnaryMethods = Record<
  Lowercase<(typeof UNARY | typeof OF_FLOATS)[number]>,
  <Self extends Term>(this: Self) => Self
>;
type BinaryMethods = Record<keyof typeof BINARY, <Self extends Term>(this: Self, other: Operand) => Self>;

export interface Arithmetic extends UnaryMethods, BinaryMethods {}

// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: the loops below define what the interface declares.
export class Arithmetic extends Term {
  /** @internal A number takes this value's type, if that can hold it. */
  operand(other: Operand): this {
    if (other instanceof Term) return other as this;
    if (typeof other === 'string') return this.sizes([other]).apply('Squeeze', [], {}, []);
    demand(/number|bigint|boolean/.test(typeof other), 'operand', 'a value or a number', other);
    return this.literal(other, wider(this.dtype, Number.isSafeInteger(Number(other)) ? 'int64' : 'float32'));
  }

  /** @internal This and `others` in one type, which is at least `least`. Runtimes do little with narrower ones. */
  promoted(others: readonly Operand[] = [], least: DataType = 'int64'): [this, this, ...this[]] {
    const all = [this, ...others.map((other) => this.operand(other))];
    const type = all.map(({ dtype }) => dtype).reduce(wider, least);
    return all.map((value) => value.to(type)) as never;
  }

  ne(other: Operand): this {
    return this.eq(other).logicalNot();
  }

  logicalAnd(other: Operand): this {
    return this.mul(other).bool();
  }

  logicalOr(other: Operand): this {
    return this.bool().add(this.operand(other).bool()).bool();
  }

  logicalNot(): this {
    return this.bool().apply('Not');
  }

  /** This where `condition` holds, and `other` elsewhere. */
  where(condition: Term, other: Operand): this {
    demand(condition?.dtype === 'bool', 'mask', 'bool', condition);
    const [a, b] = this.promoted([other]);
    return (condition as this).apply(
      'Where',
      [a, b],
      {},
      [condition.shape, a.shape, b.shape].reduce(broadcast),
      a.dtype,
    );
  }

  maskedFill(mask: Term, value: Operand): this {
    return this.operand(value).where(mask, this).to(this.dtype);
  }

  clamp(...args: Arguments<typeof CLAMP>): this {
    const { min, max } = bind(CLAMP, args);
    // Unlike Max and Min, this passes the whole gradient at a bound, as PyTorch does.
    const raised = min === undefined ? this : this.operand(min).where(this.lt(min), this);
    return max === undefined ? raised : this.operand(max).where(raised.gt(max), raised);
  }

  square(): this {
    return this.mul(this);
  }

  rsqrt(): this {
    return this.sqrt().reciprocal();
  }

  log1p(): this {
    // The second term gives back what rounding the sum has lost.
    const sum = this.add(1);
    const lost = this.sub(sum.sub(1)).div(sum.clamp(0.5));
    return sum.log().add(lost.where(sum.lt(2), 0));
  }

  mm(other: Term): this {
    return this.matmul(other);
  }

  bmm(other: Term): this {
    return this.matmul(other);
  }

  matmul(other: Term): this {
    const [a, b] = this.promoted([term()(other, 'operand')]);
    check(
      a.ndim && b.ndim && mayEqual(a.shape.at(-1), b.shape.at(b.ndim > 1 ? -2 : 0)),
      `Cannot multiply ${this} by ${other}.`,
    );
    const batch = broadcast(a.shape.slice(0, -2), b.shape.slice(0, -2));
    return a.apply('MatMul', [b], {}, [...batch, ...a.shape.slice(-2, -1), ...b.shape.slice(1).slice(-1)]);
  }
}

for (const name of [...UNARY, ...OF_FLOATS]) {
  Arithmetic.prototype[name.toLowerCase() as 'neg'] = function (this: Arithmetic, ...rest: unknown[]) {
    bind({}, rest);
    return this.promoted([], UNARY.includes(name as 'Neg') ? 'int64' : 'float32')[0].apply(name);
  } as never;
}

for (const [method, name] of Object.entries(BINARY)) {
  Arithmetic.prototype[method as 'add'] = function (this: Arithmetic, other: Operand, ...rest: unknown[]) {
    bind({}, rest);
    const [a, b] = this.promoted([other], name === 'Div' ? 'float32' : 'int64');
    // The comparisons are those with names of two letters.
    return a.apply(name, [b], {}, broadcast(a.shape, b.shape), method.length === 2 ? 'bool' : a.dtype);
  } as never;
}
