// Values that come from no input: parameters, constants, and tensors made to a shape.
import { type Arguments, bind, optional, text } from './arguments.js';
import { demand } from './mistakes.js';
import { checkedDims, type Dim, type Dims, isKnown, product, unknownDim } from './values/dims.js';
import { type DataType, type Element, type Fill, newSource, type Random, type Stored } from './values/graph.js';
import type { Listed } from './values/movement.js';
import { dataType, type Operand } from './values/term.js';
import { Value, value } from './values/value.js';

type Nested = ArrayLike<Element | Nested>;
/** One number for all elements, or all of them, flat or nested. */
export type Values = Element | Nested;

export const uniform =
  (bound: number): Fill =>
  (_, random) =>
    (2 * random() - 1) * bound;

/** By the Box-Muller transform. */
export const normal = (random: Random): number =>
  Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());

export function stored(
  role: Stored['role'],
  name: string,
  dims: readonly number[],
  fill: Fill | number,
  type: DataType = 'float32',
): Value {
  // An ONNX file holds at most 2 GB.
  demand(Number(product(dims)) < 5e8, 'shape', 'under 2 GB', dims);
  return new Value(newSource({ role, name, fill: typeof fill === 'number' ? () => fill : fill }), type, dims);
}

export const scalar = (number: number): Value => stored('literal', 'Constant', [], number);

/** A flat copy, so that later changes to the user's array do not reach the model. */
export const elementsOf = (values: unknown): Element[] =>
  values && typeof values === 'object' && Symbol.iterator in values
    ? [...(values as Iterable<unknown>)].flatMap(elementsOf)
    : [values as Element];

export function fromValues(
  role: 'parameter' | 'constant',
  dims: readonly number[],
  values: Values,
  name: string = role,
  type?: DataType,
): Value {
  const [elements, size] = [elementsOf(values), product(checkedDims(dims))];
  demand(isKnown(size), 'shape', 'fixed', dims);
  demand(typeof values !== 'object' || elements.length === size, 'number of values', `${size}`, elements.length);
  const fill: Fill = (index) => elements[index % elements.length] as Element;
  return stored(role, name, dims, fill, type ?? (typeof elements[0] === 'bigint' ? 'int64' : 'float32'));
}

const PARAMETER = { name: optional(text()) };
const CONSTANT = { type: optional(dataType), ...PARAMETER };

/** A tensor that trains. Without `values`, they are normal with a deviation of 0.02. */
function parameter(dims: readonly number[], values?: Values | null, ...args: Arguments<typeof PARAMETER>): Value {
  const made = fromValues('parameter', dims, values ?? 0, bind(PARAMETER, args).name, 'float32');
  if ((values ?? null) === null) (made.source as Stored).fill = (_, random) => 0.02 * normal(random);
  return made;
}

/** A tensor that never trains. It is float32, unless the values are bigints. */
function constant(dims: readonly number[], values: Values, ...args: Arguments<typeof CONSTANT>): Value {
  const { name, type } = bind(CONSTANT, args);
  return fromValues('constant', dims, values, name, type);
}

const full = (size: Dims, fillValue: number): Value => scalar(fillValue).expand(size);

/** int64 from 0, or from `start`, up to the end. That may be the name of a size. */
export function arange(...range: [end: Dim] | [start: number, end: Dim, step?: number]): Value {
  const [start, end, step = 1] = range.length < 2 ? [0, range[0]] : (range as [number, Dim, number?]);
  const [from, ...others] = scalar(0).literal(0).operand(start).promoted([end, step]);
  const size = isKnown(end) ? Math.ceil((end - start) / step) : range.length < 2 ? end : unknownDim();
  return from.apply('Range', others, {}, checkedDims([size]));
}

const like = (input: Value, fillValue: number): Value => full(value(input, 'input').shape, fillValue).to(input.dtype);

export const tensors = {
  parameter,
  constant,
  full,
  arange,
  zeros: (...size: Listed<Dim>): Value => full(size.flat(), 0),
  ones: (...size: Listed<Dim>): Value => full(size.flat(), 1),
  zerosLike: (input: Value): Value => like(input, 0),
  onesLike: (input: Value): Value => like(input, 1),
  /** Draws anew in every run, in evaluation too. */
  randnLike: (input: Value): Value => like(input, 0).float().apply('RandomNormalLike'),
  where: (condition: Value, input: Operand, other: Operand): Value =>
    value(condition, 'mask').operand(input).where(condition, other),
};
