// Any ONNX operator by name. A graph's output must declare its type and rank, so this works those out.
import { demand, during } from './mistakes.js';
import { scalar } from './tensors.js';
import { broadcast, checkedDims, type Dims, unknownDim } from './values/dims.js';
import { type DataType, newSource, TYPE_NAMES, TYPES } from './values/graph.js';
import { dataType } from './values/term.js';
import { Value } from './values/value.js';

/** A number takes the type of the first input. An array is an int64 vector, as for a shape or axes. */
export type OperatorInput = Value | number | readonly number[] | null | undefined;
export type OperatorAttributes = Readonly<
  Record<string, number | string | boolean | readonly number[] | readonly string[] | undefined>
>;

/** What to declare for a result, where it cannot be worked out. */
export interface Declaration {
  type?: DataType;
  dims?: Dims;
}

/** The attributes that ranks and types depend on. */
interface Settings {
  axes?: number[];
  keepdims?: number;
  equation?: string;
  to?: number;
}

/** The operators whose result has the shape of all their inputs, broadcast together. */
const ELEMENTWISE =
  /^(Add|Sub|Mul|Div|Pow|Max|Min|Where|Equal|Less.*|Greater.*|Erf|Exp|Log|Abs|Neg|Sqrt|Cast|Clip|Identity|Tanh|.*(elu|Sigmoid|ish|Soft.*))$/i;

function rankOf(name: string, [x, y = x]: [Value, ...Value[]], { axes, keepdims = 1, equation }: Settings): number {
  const listed = axes?.length ?? (y === x ? x.ndim : Number(y.numel()));
  if (/^(Reduce|Arg)/.test(name) && !keepdims) return x.ndim - (name[0] === 'A' ? 1 : listed);
  const ranks: Record<string, number> = {
    Einsum: equation?.split('->')[1]?.trim().length ?? 0,
    Flatten: 2,
    Gather: x.ndim + y.ndim - 1,
    MatMul: Math.max(x.ndim, y.ndim) - Number(x.ndim < 2 || y.ndim < 2) - Number(x.ndim + y.ndim < 3),
    Reshape: listed,
    Expand: listed,
    Shape: 1,
    Squeeze: x.ndim - listed,
    Unsqueeze: x.ndim + listed,
  };
  // Nearly every other operator keeps the rank of its first input.
  return ranks[name] ?? x.ndim;
}

function typeOf(name: string, inputs: readonly Value[], { to }: Settings): DataType | undefined {
  if (/^(Equal|Less|Greater|Is)/.test(name)) return 'bool';
  if (/^(Arg|Shape)/.test(name)) return 'int64';
  return TYPE_NAMES.find((type) => TYPES[type][0] === to) ?? inputs.at(name === 'Where' ? 1 : 0)?.dtype;
}

/** Applies the ONNX operator `name`. `results` declares a type or dims; an array of those asks for several results. */
export function op<Results extends Declaration | readonly Declaration[] = Declaration>(
  name: string,
  inputs: Value | readonly OperatorInput[],
  attributes: OperatorAttributes = {},
  results: Results = {} as Results,
): Results extends readonly unknown[] ? Value[] : Value {
  return during(`op('${name}')`, () => {
    demand(/^[A-Z]\w*$/.test(name), 'name', "that of an ONNX operator, such as 'Erf'", name);
    const given = [inputs].flat() as OperatorInput[];
    const first = given[0] instanceof Value ? given[0] : scalar(0);
    const edges = given.map((input) =>
      Array.isArray(input)
        ? first.literal(input)
        : (input ?? undefined) === undefined
          ? undefined
          : first.operand(input as Value),
    );
    const values = edges.filter(Boolean) as Value[];
    const declarations = [results].flat() as Declaration[];
    const source = newSource({ role: 'operation', name, inputs: edges, attributes, outputCount: declarations.length });
    const made = declarations.map(({ type, dims }, index) => {
      const shape =
        dims ??
        (ELEMENTWISE.test(name)
          ? values.map((item) => item.shape).reduce(broadcast)
          : Array.from({ length: rankOf(name, [first, ...values.slice(1)], attributes) }, unknownDim));
      return new Value(source, dataType(type ?? typeOf(name, values, attributes), 'type'), checkedDims(shape), index);
    });
    return (Array.isArray(results) ? made : made[0]) as never;
  });
}
