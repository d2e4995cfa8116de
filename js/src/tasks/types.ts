// The types of the arguments and results of a Trainer.
import type * as gradlet from '../index.js';

export type Files = Record<string, Blob>;

/** A path under Node, a directory handle, the files of a folder input, or files by their paths. */
export type Folder = string | URL | FileSystemDirectoryHandle | ArrayLike<File> | Readonly<Files>;

/** An array of examples, a CSV, TSV, JSON, JSON Lines or Parquet file, or a folder or zip of pictures. */
export type Data = readonly object[] | gradlet.Source | Folder;

export type DataType = 'fp32' | 'fp16' | 'q8' | 'int8' | 'uint8' | 'q4' | 'q4f16' | 'bnb4';
export type Method = 'head' | 'lora' | 'full';

export interface Progress {
  /**
   * `loading` counts the bytes of `file`, `features` the examples that have passed through the model, and `refit` the
   * epochs in which the held-out examples are learned too.
   */
  stage: 'loading' | 'features' | 'refit';
  file: string;
  loaded: number;
  total: number | undefined;
}

export interface TrainerOptions {
  /** Which of the model's files to use, as in transformers.js. By default the one that its config names, or `fp32`. */
  dtype?: DataType;
  /** `auto`, the default, runs a pretrained model on a GPU if there is one, and the rest on WebAssembly. */
  device?: 'auto' | 'webgpu' | 'wasm';
  /** As the session option. It changes only what a GPU does. */
  precision?: 'float32' | 'mixed';
  /** Default 0, so that runs repeat. */
  seed?: number;
  onProgress?: (progress: Progress) => void;
  /** Stops `create`. */
  signal?: AbortSignal;
  /** Where hub ids are looked up. By default `HF_ENDPOINT` under Node, or `https://huggingface.co`. */
  hub?: string | URL;
  /** The hub's branch, tag or commit. Default `main`. */
  revision?: string;
  /** As `env.cache`, which is its default where that is set. Otherwise it is true. */
  cache?: boolean | string;
  /** Longer texts are cut to this many tokens. */
  maxLength?: number;
  /** How a model's tokens become one vector. Default `mean` for texts and `first` for pictures. */
  pool?: 'mean' | 'first';
  /** The side, in pixels, of the pictures that the model `scratch` sees. Default 32. */
  imageSize?: number;
}

export interface Columns {
  text?: string;
  label?: string;
  image?: string;
  anchor?: string;
  positive?: string;
  messages?: string;
  prompt?: string;
  completion?: string;
  /** What a table's model predicts. */
  target?: string;
  /** What it predicts from. By default, every other column. */
  features?: readonly string[];
  /** Columns whose numbers are codes, not amounts. */
  categories?: readonly string[];
}

export interface ReadOptions {
  columns?: Columns;
  /** @internal Those of an earlier fit. They serve where `columns` is not given and the data has them. */
  usualColumns?: Columns;
  /** The decimal mark of a table, where its numbers leave that open. */
  decimal?: '.' | ',';
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

export interface EvaluateOptions extends ReadOptions {
  /** Classifiers and tables call this with what `predict` would give for each example, in the data's order. */
  onPrediction?: (prediction: Prediction[] | number, index: number) => void;
  /** The result's card and config then report these scores, in place of those of the last fit. */
  record?: boolean;
}

export interface FitOptions extends ReadOptions, Omit<gradlet.FitOptions, 'validation' | 'earlyStopping'> {
  method?: Method;
  learningRate?: number;
  /** Other data, or the share to hold out. 0 holds out nothing. */
  validation?: Data | number;
  /** It is on by default, unless `epochs` is given. */
  earlyStopping?: gradlet.EarlyStopping | false;
  optimizer?: gradlet.OptimizerOptions;
  /** `null` keeps the rate constant. */
  schedule?: Partial<gradlet.Schedule> | null;
  lora?: Partial<gradlet.LoraOptions>;
  /** How far rare classes are weighted up, from 0 for not at all to 1 for as much as common ones. Default 0.5. */
  balance?: number;
  /** Whether `lora` and `full` see pictures slightly shifted and dimmed. Default true. */
  augment?: boolean;
  /** Whether the head of a text classifier also learns from the names of the classes. Default true. */
  useLabelNames?: boolean;
  /** A classifier of texts or pictures drops the examples and classes of earlier fits, and reuses their features. */
  forget?: boolean;
  /** A resumed fit takes this call's rate and schedule after its first step, in place of the checkpoint's. */
  revise?: boolean;
}

type SetupOption = 'method' | 'lora' | 'optimizer' | 'learningRate' | 'batchSize' | 'shuffle' | 'dropLast';

export interface PrepareOptions extends ReadOptions, Pick<FitOptions, SetupOption> {
  /** All the classes, in the order of the outputs, also those that the data lacks. By default the trainer's own. */
  labels?: readonly string[];
}

export interface DataPair<Form> {
  trainingData?: Form;
  evaluationData?: Form;
}

export interface ClassMetrics {
  precision: number;
  recall: number;
  f1: number;
  /** How many examples have this label. */
  support: number;
}

export interface Metrics {
  loss: number;
  /** With several labels at once, the share of examples that have all of theirs right. */
  accuracy?: number;
  /** The mean over the classes that occur or are predicted. */
  f1?: number;
  perClass?: Record<string, ClassMetrics>;
  /** Counts by true and then by predicted class, in the order of `labels`. */
  confusion?: number[][];
  meanAbsoluteError?: number;
  rootMeanSquaredError?: number;
  perplexity?: number;
  recallAt1?: number;
}

export interface Report extends gradlet.FitResult {
  /** On the held-out examples, or `undefined` if there were none. */
  validation: Metrics | undefined;
}

export interface Prediction {
  label: string;
  score: number;
}

export interface Message {
  role: string;
  content: string;
}

export interface PredictOptions extends Pick<ReadOptions, 'decimal'> {
  signal?: AbortSignal;
  /** How many labels to give, which by default is all. In generation, how many tokens to sample among. */
  topK?: number;
  /** Default 256. */
  maxTokens?: number;
  /** Default 0, which takes the likeliest token. */
  temperature?: number;
  topP?: number;
  seed?: number;
}

export interface Rows {
  columns: readonly string[];
  rows: readonly (readonly unknown[])[];
  /** Of a CSV file. A semicolon hints at decimal commas. */
  delimiter?: string;
}

export interface ColumnDescription {
  name: string;
  /** Row numbers, and words that are seldom repeated, are `unused`. */
  kind: 'number' | 'category' | 'unused';
  /** How many different cells it has. */
  distinct: number;
  /** Of a column of numbers, with NaN for each gap and for each of `badRows`, which hold something else. */
  numbers?: Float64Array;
  badRows: number[];
  /** A row whose number depends on the option `decimal`, which a fit then needs. */
  doubtfulRow?: number;
}

export interface ListedFile {
  path: string;
  /** A file in no class's folder has none. */
  label: string | undefined;
  /** Set where the data has folders such as `train` and `test`. */
  part: 'training' | 'validation' | 'test' | undefined;
  /** In bytes once it is unpacked, if it is in a zip. */
  size?: number;
  open(): gradlet.Source | Promise<gradlet.Source>;
}

export interface DownloadSize {
  /** The bytes of the model's weights and tokenizer, and of those that are not in the cache. */
  total: number;
  missing: number;
}

/** The second form takes rows that are typed by an interface, but no list of them. */
type TableRow = Readonly<Record<string, unknown>> | (object & { [Symbol.iterator]?: never });

/** What `predict` takes and gives in each task. */
export interface Tasks {
  'text-classification': { input: string; output: Prediction[] };
  'feature-extraction': { input: string; output: Float32Array };
  'image-classification': { input: gradlet.Source; output: Prediction[] };
  'text-generation': { input: string | readonly Message[]; output: string };
  'tabular-classification': { input: TableRow; output: Prediction[] };
  'tabular-regression': { input: TableRow; output: number };
}

export type Task = keyof Tasks;

/** What each task does for a Trainer. */
export interface Learner {
  readonly labels: readonly string[];
  readonly session: gradlet.TrainingSession | undefined;
  fit(data: Data, options: FitOptions): Promise<Report>;
  evaluate(data: Data, options: EvaluateOptions): Promise<Metrics>;
  predict(inputs: readonly unknown[], options: PredictOptions): Promise<unknown[]>;
  prepare?(data: DataPair<Data>, options: PrepareOptions): Promise<DataPair<gradlet.Dataset>>;
  stream?(input: unknown, options: PredictOptions): AsyncIterable<string>;
  files(): Promise<Files>;
  release(): Promise<void>;
}
