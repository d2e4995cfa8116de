// What all layers share: their arguments, their names, and how they report mistakes.
import { type Arguments, type Bound, bind, optional, type Signature, text } from '../arguments.js';
import { demand, during, isRecord, show } from '../mistakes.js';
import { type Dim, type Dims, mayMatch, showDims } from '../values/dims.js';
import { context, inScope, type Scope } from '../values/graph.js';
import { Value, value } from '../values/value.js';

/** A layer that is called twice shares its weights. */
export type Layer = (input: Value) => Value;

const NAMED = { name: optional(text()) };

/** A call as the user wrote it, without its options. */
const labelOf = (kind: string, args: readonly unknown[]): string =>
  `${kind}(${args
    .filter((item) => !isRecord(item))
    .map(show)
    .join(', ')})`;

export const newScope = (name: string): Scope => ({ id: ++context.lastId, name, parent: context.scope });

/** A kind of layer that has weights. `make` creates them, and returns the function that computes with them. */
export function layer<S extends Signature, Forward extends (input: Value, ...others: never[]) => unknown>(
  kind: string,
  signature: S,
  make: (settings: Bound<S>) => Forward,
): (...args: Arguments<S & typeof NAMED>) => Forward {
  return (...args) => {
    const call = labelOf(kind, args);
    return during(call, () => {
      const settings = bind({ ...signature, ...NAMED }, args);
      const scope = newScope((settings.name as string | undefined) ?? kind);
      const forward = inScope(scope, () => make(settings));
      const made = (input: Value, ...others: never[]): unknown =>
        during(settings.name ? `${call} '${scope.name}'` : call, () =>
          inScope(scope, () => forward(value(input, 'input'), ...others)),
        );
      return Object.assign(made, forward);
    });
  };
}

/** PyTorch has these twice, as `nn.ReLU()(x)` and as `F.relu(x)`. Here one name does for both. */
export interface Stateless<S extends Signature, Inputs extends Value[] = [input: Value]> {
  (...args: [...Inputs, ...Arguments<S>]): Value;
  (...args: Arguments<S>): (...inputs: Inputs) => Value;
}

/** `compute` takes the settings, and then one value for each of `inputNames`. */
export function stateless<S extends Signature, Inputs extends Value[] = [input: Value]>(
  kind: string,
  signature: S,
  compute: (settings: Bound<S>, ...inputs: Inputs) => Value,
  inputNames = ['input'],
): Stateless<S, Inputs> {
  const create = (args: readonly unknown[]) => {
    const call = labelOf(kind, args).replace('()', '');
    const settings = during(call, () => bind(signature, args));
    return (...inputs: unknown[]): Value =>
      during(call, () =>
        compute(settings, ...(inputNames.map((name, at) => value(inputs[at] as Value, name)) as Inputs)),
      );
  };
  return ((...args: unknown[]) =>
    args[0] instanceof Value ? create(args.slice(inputNames.length))(...args) : create(args)) as Stateless<S, Inputs>;
}

/** Calls layers or functions in turn. */
export function sequential(...layers: Layer[] | [readonly Layer[]]): Layer {
  const steps = layers.flat();
  for (const step of steps) demand(typeof step === 'function', 'layer of a sequential', 'a function', step);
  return (input) => steps.reduce((x, step, index) => during(`sequential[${index}]`, () => step(x), true), input);
}

/** Checks that `x` is float32 of the `expected` shape, in which a name stands for any size. */
export function requireShape(x: Value, expected: Dims, role = 'input'): Value {
  demand(x.isFloat && mayMatch(x.shape, expected), role, `float32${showDims(expected)}`, x);
  return x;
}

/** The same for its last axes. */
export const requireEnding = (x: Value, ...sizes: Dims): Value =>
  requireShape(x, [...x.shape.slice(0, -sizes.length), ...sizes]);

/** The same for a batch of signals or of images. */
export const requireImages = (x: Value, rank: number, channels: Dim = 'channels'): Value =>
  requireShape(x, ['batch', channels, ...(rank < 2 ? ['length'] : ['height', 'width'])]);
