// The types of the options of TrainingSession. The engine checks their values and holds their defaults.
import type { ExternalData, LoadOptions, Source } from './source.js';

/** A way in which a checkpoint may differ from the session that takes it. */
export type Mismatch = 'base' | 'head' | 'lora' | 'optimizer' | 'checksum';

export interface LoadCheckpointOptions {
  /** These differences are no error, and `true` names them all. Under another optimizer, only the weights are loaded. */
  allowMismatch?: boolean | readonly Mismatch[];
}

/** The files that ONNX Runtime's `generate_artifacts` writes. */
export interface Artifacts extends LoadCheckpointOptions {
  checkpointState: Source;
  /** The side file of a very large checkpoint. Beside a URL or a path, it is found by itself. */
  checkpointData?: Source;
  trainModel: Source;
  evalModel?: Source;
  optimizerModel?: Source;
}

/** An initializer's exact name, or a regular expression over the names. */
export type NamePattern = string | RegExp;

interface CommonLossOptions {
  /** The value of the model that the loss reads. By default, the first output that depends on a weight. */
  output?: string;
  /** The loss is multiplied by this. */
  scale?: number;
}

interface BuiltInLossOptions extends CommonLossOptions {
  /** Adds the input `weights`, with one number for each example. The loss is then the weighted mean. */
  weighted?: boolean;
}

export interface CrossEntropyOptions extends BuiltInLossOptions {
  type: 'crossEntropy';
  /** The name of the input that takes the class numbers, or probabilities shaped as the logits. Default `labels`. */
  target?: string;
  /** By default, the axis of the model's last softmax or layer; else 1, as in PyTorch. */
  classAxis?: number;
  /** Examples with this label do not count. Default -100. */
  ignoreIndex?: number;
  labelSmoothing?: number;
  /** One weight per class. */
  weight?: readonly number[] | Float32Array;
}

/** Each position predicts the next label. The classes are on the last axis, and the labels are usually the input. */
export interface CausalLanguageModelOptions extends Omit<CrossEntropyOptions, 'type' | 'classAxis'> {
  type: 'causalLanguageModel';
}

export interface RegressionLossOptions extends BuiltInLossOptions {
  type: 'mse' | 'l1' | 'huber' | 'bceWithLogits';
  /** The name of the input that takes the wanted values. Default `target`. */
  target?: string;
  /** Where `huber` turns from square to linear. Default 1. */
  delta?: number;
}

/** The model computes its own loss. */
export interface OutputLossOptions extends CommonLossOptions {
  type: 'output';
}

/** Rows 2i and 2i + 1 of the output are a pair, and the other pairs' second rows are the negatives. */
export interface ContrastiveLossOptions extends BuiltInLossOptions {
  type: 'contrastive';
  /** The cosines are divided by this. Default 0.05. */
  temperature?: number;
}

/** Any ONNX graph as the loss, such as one from `gradlet/nn`. */
export interface ModelLossOptions extends Pick<CommonLossOptions, 'scale'> {
  type: 'model';
  /** Each input is the trained model's value or input of that name, or else a new feed. The first output is the loss. */
  model: Source;
  /** Its side files. Beside a URL or a path, they are found by themselves. */
  externalData?: readonly ExternalData[];
}

export type LossOptions =
  | CrossEntropyOptions
  | CausalLanguageModelOptions
  | RegressionLossOptions
  | ContrastiveLossOptions
  | OutputLossOptions
  | ModelLossOptions;
export type Loss = LossOptions | Exclude<LossOptions['type'], 'model'>;

export interface ParameterGroup {
  match: NamePattern | readonly NamePattern[];
  learningRate?: number;
  weightDecay?: number;
}

/** The maths and the defaults are PyTorch's. */
export interface OptimizerOptions {
  /** Default `adamw`. */
  type?: 'adamw' | 'adam' | 'sgd';
  /** Default 0.001. */
  learningRate?: number;
  /** Default 0.01 for `adamw`, otherwise 0. */
  weightDecay?: number;
  betas?: readonly [number, number];
  epsilon?: number;
  momentum?: number;
  nesterov?: boolean;
  /** Scales the gradients down to this joint L2 norm before each update. */
  clipNorm?: number;
  /** Of an embedding table, only the rows that have a gradient are updated, as in PyTorch's SparseAdam. */
  sparse?: boolean;
  /** Settings for some of the parameters. The first group that matches a parameter applies. */
  groups?: readonly ParameterGroup[];
}

/** The rate rises from 0 over `warmupSteps` optimizer steps, then falls to 0 at `totalSteps`. */
export interface Schedule {
  type: 'linear' | 'cosine';
  warmupSteps?: number;
  totalSteps: number;
}

/** A new end for the model, whose result becomes its one output. */
export interface HeadOptions {
  /** The value that it reads. By default, what the model's classifier reads, or the output of a model without one. */
  from?: string;
  /** Adds a linear layer, `head.weight` and `head.bias`, that gives `logits`. Without it the output is `embedding`. */
  outputs?: number;
  /** Over the tokens; without it, each token has its own logits. Images are averaged. */
  pool?: 'mean' | 'first';
  /** Scales the pooled features to unit length. */
  normalize?: boolean;
  /** The axis of `from` that holds the features. By default it is found from the graph. */
  featureAxis?: number;
}

/**
 * Each adapted weight W gets `W.lora_A` of [rank, inputs] and `W.lora_B` of [outputs, rank]. Those of a slice of a fused
 * weight are named after its module.
 */
export interface LoraOptions {
  /** Default 8. */
  rank?: number;
  /** The adapters' product is scaled by alpha / rank. Default: the rank. */
  alpha?: number;
  /** The share of each adapter's inputs that a train step drops. Default 0. */
  dropout?: number;
  /** Matched against the modules, weights and nodes of linear layers, such as `q_proj`. By default, all but tied ones. */
  targets?: readonly NamePattern[];
}

export interface SaveOptions {
  /** Default true. Without it the file has no moments, step count, learning rate, schedule or random state. */
  optimizerState?: boolean;
  /** Leaves out the frozen parameters that have not changed. Default false. */
  trainableOnly?: boolean;
}

export interface TrainingOptions extends LoadOptions, LoadCheckpointOptions {
  /** The losses in an array are summed. */
  loss: Loss | readonly Loss[];
  /** By default, every float weight that affects the loss; with `head` or `lora`, nothing beside what they add. */
  trainable?: readonly NamePattern[];
  /** Taken out of the trainable ones. */
  frozen?: readonly NamePattern[];
  optimizer?: OptimizerOptions;
  schedule?: Schedule;
  head?: HeadOptions;
  lora?: LoraOptions;
  /** A checkpoint to resume from. */
  checkpointState?: Source;
  /** The side files that hold the model's weights. Beside a URL or a path, they are found by themselves. */
  externalData?: readonly ExternalData[];
  /** Further values that train and eval steps return, such as the logits. */
  outputs?: readonly string[];
  /** Float inputs whose gradients train steps also return, as `x.grad` for the input `x`. */
  inputGradients?: readonly string[];
  /** Whether training uses and updates batch statistics. By default, as the graph says. */
  batchNorm?: 'frozen' | 'update';
  /** Leaves a batch size that the export fixed as it is, in training and in the export. Default false. */
  keepBatchSize?: boolean;
  /** Makes new weights, dropout and shuffling repeat from run to run. */
  seed?: number;
}

export interface ParameterInfo {
  name: string;
  type: string;
  dims: number[];
  trainable: boolean;
  /** Why it is trained or not, in words. */
  reason: string;
  /** A running statistic that training updates. That is known once a train step has run. */
  statistic: boolean;
}
