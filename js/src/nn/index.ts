export type { Declaration, OperatorAttributes, OperatorInput } from './any-operator.js';
export {
  type BuildOptions,
  buildModel,
  type InputNames,
  type InputSpec,
  type Model,
  type OutputNames,
} from './build-model.js';
export type { Layer } from './layers/layer.js';
export { nn } from './namespace.js';
export type { Values } from './tensors.js';
export type { Dim, Dims } from './values/dims.js';
export type { DataType } from './values/graph.js';
export type { Operand } from './values/term.js';
export { Value } from './values/value.js';
