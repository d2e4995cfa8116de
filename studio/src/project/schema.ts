// A project as it is stored and exported. The schemas check imported files, and give the types.
import * as v from 'valibot';

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const finite = v.pipe(v.number(), v.finite());
const texts = v.array(v.string());
const key = v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/));

const Kind = v.picklist(['pictures', 'texts', 'table', 'chat', 'own']);
const Use = v.picklist(['number', 'category', 'unused']);

/** The contents are in the project's blob of this key. */
const StoredFile = v.object({ path: v.string(), key, size: count });

/**
 * The cells of a table are its row. Otherwise they are the input and what is to be learned: a text and its class, a
 * picture's name and its class, or a question, its answer and any earlier messages as JSON.
 */
const Example = v.object({
  id: count,
  cells: texts,
  /** Pictures share blobs, since a browser is slow to store thousands. `hash` is of the contents. */
  picture: v.optional(v.object({ key, start: count, size: count, hash: v.string() })),
  /** The user gave it to test on. */
  isTest: v.optional(v.boolean()),
});

/** What is left out is automatic. */
const Settings = v.object({
  model: v.optional(v.string()),
  method: v.optional(v.picklist(['head', 'lora', 'full'])),
  device: v.optional(v.picklist(['wasm', 'webgpu'])),
  /** In percent. */
  heldOut: v.optional(finite),
  epochs: v.optional(count),
  learningRate: v.optional(finite),
  batchSize: v.optional(count),
});

const TableLayout = v.object({
  columns: texts,
  target: count,
  /** By column. `null` leaves it to the guess. */
  uses: v.array(v.nullable(Use)),
  delimiter: v.optional(v.string()),
  decimal: v.optional(v.picklist(['.', ','])),
});

/** What is left out is guessed. */
const OwnChoices = v.object({
  loss: v.optional(
    v.picklist(['crossEntropy', 'mse', 'l1', 'huber', 'bceWithLogits', 'causalLanguageModel', 'output']),
  ),
  scope: v.optional(v.picklist(['ticked', 'head', 'lora'])),
  /** `none`, `last` to replace the last linear layer, or the index of the output to read. */
  head: v.optional(v.string()),
  optimizer: v.optional(v.picklist(['adamw', 'adam', 'sgd'])),
  normalisation: v.optional(v.picklist(['unit', 'signed', 'imagenet', 'raw'])),
  imageSize: v.optional(count),
  ticked: v.optional(texts),
  /** For each input and then for the target, the name of the array that feeds it. */
  arrays: v.optional(texts),
});

const OwnSetup = v.object({
  model: v.array(StoredFile),
  /** An .npz file. Without one, the project's pictures are the data. */
  data: v.optional(StoredFile),
  choices: OwnChoices,
});

/** All that decides a run. */
const Recipe = v.object({
  kind: Kind,
  /** It changes whenever the examples do. */
  revision: v.string(),
  settings: Settings,
  table: v.optional(TableLayout),
  own: v.optional(OwnSetup),
  /** Version 0.1.0 began the run, so classes and batches must be in the order that its checkpoint knows. */
  isReleased: v.optional(v.boolean()),
});

/** Progress from 0 to 1, and a value. */
const points = v.array(v.tuple([finite, finite]));
const Curves = v.object({ loss: points, heldOutLoss: points, accuracy: points });

/** A test example, with what the model made of it. */
const Case = v.object({
  /** Of the project's example. A row of an array has none, and may have a `thumbnail`. */
  id: v.optional(count),
  input: v.string(),
  thumbnail: v.optional(v.pipe(v.string(), v.startsWith('data:image/png;base64,'))),
  expected: v.string(),
  predicted: v.optional(v.string()),
  confidence: v.optional(finite),
});

const Score = v.object({
  measure: v.picklist(['accuracy', 'error', 'perplexity', 'loss']),
  value: finite,
  count,
  /** The same measure for a way that has learned nothing, and that way in words. */
  baseline: v.optional(v.object({ value: finite, name: v.string() })),
  matrix: v.optional(v.object({ labels: texts, counts: v.array(v.array(count)), isCut: v.boolean() })),
  /** The worst first. */
  mistakes: v.array(Case),
  /** Some to try the model on. */
  samples: v.array(Case),
});

const Field = v.object({
  name: v.string(),
  type: v.picklist(['number', 'category', 'numbers']),
  choices: v.optional(texts),
  sample: v.string(),
});

/** Small grey pictures can be drawn. Digits are also centred, as MNIST's are. */
const Pad = v.object({ isDark: v.boolean(), isDigits: v.boolean() });

const TryOut = v.variant('type', [
  v.object({ type: v.literal('picture'), pad: v.optional(Pad) }),
  v.object({ type: v.literal('text') }),
  v.object({ type: v.literal('chat') }),
  v.object({ type: v.literal('fields'), fields: v.array(Field) }),
]);

const Run = v.object({
  number: count,
  recipe: Recipe,
  startedAt: finite,
  seconds: finite,
  isOnGpu: v.optional(v.boolean()),
  /** A run that is cut off by a reload stays `stopped`, as it is saved so from its start. */
  status: v.picklist(['stopped', 'done', 'failed']),
  isDeleted: v.optional(v.boolean()),
  /** The name under which gradlet keeps its checkpoint. */
  checkpoint: v.string(),
  progress: finite,
  /** Those that `progress` is a share of. */
  epochs: v.optional(count),
  curves: Curves,
  problem: v.optional(v.object({ text: v.string(), detail: v.optional(v.string()) })),
  /** The model as it is shipped. */
  files: v.optional(v.array(StoredFile)),
  /** Files for the user alone: the test results, and a checkpoint. */
  extras: v.optional(v.array(StoredFile)),
  score: v.optional(Score),
  tryOut: v.optional(TryOut),
});

const Project = v.object({
  ...Recipe.entries,
  id: key,
  name: v.string(),
  changedAt: finite,
  /** It counts the saves, so that a tab notices another's. */
  saves: count,
  isDeleted: v.optional(v.boolean()),
  exampleCount: count,
  /** Ids are never used twice, so a run's mistakes cannot point at a later example. */
  nextId: count,
  /** Where its examples are from, if they came with the studio. */
  credit: v.optional(v.string()),
  /** In the order shown, and with those that have no examples yet. */
  classes: texts,
  runs: v.array(Run),
});

export const Exported = v.object({ version: v.literal(1), project: Project, examples: v.array(Example) });

export type Kind = v.InferOutput<typeof Kind>;
export type Use = v.InferOutput<typeof Use>;
export type StoredFile = v.InferOutput<typeof StoredFile>;
export type Example = v.InferOutput<typeof Example>;
export type Settings = v.InferOutput<typeof Settings>;
export type TableLayout = v.InferOutput<typeof TableLayout>;
export type OwnChoices = v.InferOutput<typeof OwnChoices>;
export type OwnSetup = v.InferOutput<typeof OwnSetup>;
export type Recipe = v.InferOutput<typeof Recipe>;
export type Curves = v.InferOutput<typeof Curves>;
export type Case = v.InferOutput<typeof Case>;
export type Pad = v.InferOutput<typeof Pad>;
export type Score = v.InferOutput<typeof Score>;
export type Field = v.InferOutput<typeof Field>;
export type TryOut = v.InferOutput<typeof TryOut>;
export type Run = v.InferOutput<typeof Run>;
export type Project = v.InferOutput<typeof Project>;
