import { bind, integer, optional } from './arguments.js';
import { writeModel } from './file/model.js';
import { demand, during, isRecord } from './mistakes.js';
import { checkedDims, type Dims } from './values/dims.js';
import { context, type DataType, newSource, type Random } from './values/graph.js';
import { dataType } from './values/term.js';
import { Value, value } from './values/value.js';

/** The dims of a float32 input, or its type and dims. Sizes that may change from run to run have names. */
export type InputSpec = Dims | { type?: DataType; dims: Dims };

export interface BuildOptions {
  /** Makes the initial weights repeat. By default they are new each time. */
  seed?: number;
  /** For an operator of `nn.op` that needs a later one than 17. */
  opset?: number;
}

declare const names: unique symbol;

/** The bytes of an `.onnx` file. Its type remembers the names of its inputs and outputs. */
export type Model<Input extends string = string, Output extends string = string> = Uint8Array<ArrayBuffer> & {
  readonly [names]?: { inputs: Input; outputs: Output };
};
export type InputNames<Built extends Model> = NonNullable<Built[typeof names]>['inputs'];
export type OutputNames<Built extends Model> = NonNullable<Built[typeof names]>['outputs'];

/** SplitMix32. */
function seededRandom(seed: number): Random {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const once = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const twice = Math.imul(once ^ (once >>> 15), 0x735a2d97);
    return ((twice ^ (twice >>> 15)) >>> 0) / 2 ** 32;
  };
}

function inputOf(name: string, spec: InputSpec): Value {
  const { type, dims } = bind({ dims: (given: unknown) => checkedDims(given), type: dataType }, [spec]);
  return new Value(newSource({ role: 'input', name }), type, dims);
}

/** Calls `build` once, with a value for each input, and writes what it returns as the outputs of an ONNX model. */
export function buildModel<Input extends string, Output extends string>(
  inputs: Readonly<Record<Input, InputSpec>>,
  build: (inputs: Record<Input, Value>) => Readonly<Record<Output, Value>>,
  options: BuildOptions = {},
): Model<Input, Output> {
  const { seed, opset } = bind({ seed: optional(integer()), opset: optional(integer()) }, [options]);
  demand((opset ?? 17) >= 17, 'opset', 'at least 17', opset);
  demand(isRecord(inputs), 'inputs', 'an object', inputs);
  const outerHolders = context.holders;
  context.holders = new Map();
  try {
    const given = Object.entries<InputSpec>(inputs).map(
      ([name, spec]) => [name, during(`input '${name}'`, () => inputOf(name, spec))] as const,
    );
    const results = build(Object.fromEntries(given) as Record<Input, Value>);
    const outputs = isRecord(results) ? Object.entries<Value>(results) : [];
    demand(outputs.length, 'outputs', 'an object such as { logits }', results);
    for (const [name, output] of outputs) {
      value(output, `output '${name}'`);
      demand(!Object.hasOwn(inputs, name), "output's name", 'that of no input', name);
    }
    return writeModel(given, outputs, seed === undefined ? Math.random : seededRandom(seed), opset);
  } finally {
    context.holders = outerHolders;
  }
}
