// PyTorch's functions that are not methods of a tensor.
import { type Arguments, bind, count } from './arguments.js';
import { demand } from './mistakes.js';
import { arange } from './tensors.js';
import { DIM } from './values/movement.js';
import { type Value, value } from './values/value.js';

function requireValues(tensors: readonly Value[]): [Value, ...Value[]] {
  demand(Array.isArray(tensors) && tensors.length, 'input', 'an array of values', tensors);
  return tensors.map((item) => value(item, 'input')) as [Value, ...Value[]];
}

export function cat(tensors: readonly Value[], ...args: Arguments<typeof DIM>): Value {
  const [first, ...others] = requireValues(tensors);
  return first.joined(others, bind(DIM, args).dim);
}

export function stack(tensors: readonly Value[], ...args: Arguments<typeof DIM>): Value {
  const { dim } = bind(DIM, args);
  const widened = requireValues(tensors).map((item) => item.unsqueeze(dim));
  return cat(widened, dim);
}

const ONE_HOT = { numClasses: count() };

export function oneHot(input: Value, ...args: Arguments<typeof ONE_HOT>): Value {
  const classes = arange(bind(ONE_HOT, args).numClasses);
  return value(input, 'input').requireIndices('input').unsqueeze(-1).eq(classes).long();
}
