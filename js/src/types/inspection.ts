// What `inspectModel` returns.

export interface ValueDescription {
  name: string;
  /** Such as `float32`. It is `undefined`, as a string, where the file declares no tensor type. */
  type: string;
  /** Sizes, or the names of symbolic ones. Absent if the file does not declare them. */
  dims?: (number | string)[];
  /** Set on a decoder's past, which a training session does not need to be fed. */
  optional?: true;
}

export interface ParameterDescription {
  name: string;
  type: string;
  dims: number[];
  /** Whether `fromModel` trains it by default. */
  trainable: boolean;
  /** Why, in words. */
  reason: string;
}

/** A matrix product with a weight. `lora.targets` takes its name or its weight, and `head.from` its input. */
export interface LinearLayerDescription {
  name: string;
  weight: string;
  input: string;
  inputSize: number;
  outputSize: number;
}

export interface NodeProblem {
  node: string;
  operator: string;
  reason: string;
}

export interface ModelInspection {
  opset: number;
  inputs: ValueDescription[];
  outputs: ValueDescription[];
  parameters: ParameterDescription[];
  linearLayers: LinearLayerDescription[];
  /** Sorted. Those outside the default domain have theirs before a dot. */
  operators: string[];
  /** An InferenceSession needs this to be empty. A TrainingSession needs only what its loss reads to be supported. */
  unsupported: NodeProblem[];
  /** Nodes that run, but through which no gradient reaches the weights before them. */
  notDifferentiable: NodeProblem[];
}
