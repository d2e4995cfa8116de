// Classification and regression on tables.
import { ErrorCode, GradletError, invalidArgument, quotedList } from '../../base/errors.js';
import { type Feeds, type Loss, type OptimizerOptions, Tensor, type TrainingSession } from '../../index.js';
import type { SessionOptions } from '../../types/session-options.js';
import { Classes, stratumOf } from '../classes/classes.js';
import { rowsOf } from '../classes/encoder.js';
import { jsonFile } from '../data/files.js';
import { extendLabels, type Labelled, labelAt } from '../data/labels.js';
import { readTable } from '../data/read-table.js';
import { findColumn, mapRows, rowError, type Table, tableOfRecords, unclearColumn } from '../data/table.js';
import { openSession } from '../models/host.js';
import type { Config, Notes } from '../models/pretrained.js';
import type { Repository } from '../models/repository.js';
import { labelConfig, literal, modelCard, summaryOf } from '../models/result.js';
import { type Defaults, methodOf, Plan, restartOptimizer, splitOf, unreported } from '../training/plan.js';
import { chunks } from '../training/sampling.js';
import type {
  Data,
  EvaluateOptions,
  Files,
  FitOptions,
  Learner,
  Metrics,
  PredictOptions,
  ReadOptions,
  Report,
} from '../types.js';
import { tableNetwork } from './network.js';
import { type Mark, numberAt } from './numbers.js';
import { encodeRows, inferSchema, isCategory, momentsOf, type Schema, stacked } from './schema.js';
import { inputNameOf, withColumnInputs } from './shipped.js';
import { refuseTotals } from './totals.js';

const DEFAULTS: Defaults = {
  batchSize: 32,
  learningRate: 3e-3,
  steps: 3000,
  epochs: [10, 150],
  patience: 0.3,
  warmup: 0,
  optimizer: { weightDecay: 0.05 },
};
/** The network without the inputs for strings, which is what the engine can open again. */
const NETWORK_FILE = 'training/network.onnx';
const ROWS_IN_A_RUN = 4096;

export interface TabularSettings {
  task: 'tabular-classification' | 'tabular-regression';
  seed: number;
  hardware: SessionOptions;
}

/** In regression it has a `value` and no label. */
interface Row extends Labelled {
  cells: Float32Array;
  value: number;
}

/** What a first fit decides. */
interface Shape {
  schema: Schema;
  classes: Classes | undefined;
  /** Of the target in regression. The loss is the squared error over its square, so it has no unit. */
  deviation: number;
}

/** On few rows a regression soon fits their noise, so its hidden layers decay faster and leave more to the linear path. */
function defaultsFor(rows: number, isRegression: boolean): Defaults {
  const batchSize = Math.max(DEFAULTS.batchSize, Math.min(512, 2 ** Math.floor(Math.log2(rows / 100))));
  const weightDecay = Math.min(3, Math.max(0.05, 700 / rows));
  const optimizer = isRegression
    ? { weightDecay, groups: [{ match: 'linear_path', weightDecay: 0 }] }
    : DEFAULTS.optimizer;
  return { ...DEFAULTS, batchSize, optimizer };
}

const lossOf = ({ classes, deviation }: Shape, rows?: readonly Row[], options?: FitOptions): Loss =>
  classes?.loss(rows, options) ?? { type: 'mse', scale: deviation ** -2 };

function feedsOf(rows: readonly Row[], { classes }: Shape): Feeds {
  const targets = classes?.targets(rows) ?? {
    target: new Tensor(
      'float32',
      rows.map(({ value }) => value),
      [rows.length, 1],
    ),
  };
  return { features: stacked(rows.map(({ cells }) => cells)), ...targets };
}

export class Tabular implements Learner {
  readonly #settings: TabularSettings;
  #model: (Shape & { session: TrainingSession }) | undefined;
  #validation: Metrics | undefined;

  constructor(settings: TabularSettings) {
    this.#settings = settings;
  }

  async load(repository: Repository): Promise<void> {
    const { task } = this.#settings;
    const { gradlet, id2label, table } = await repository.json<Config & { table: Schema & Pick<Shape, 'deviation'> }>(
      'config.json',
    );
    if (gradlet?.task !== task)
      throw invalidArgument(
        `A table needs no pretrained model. Give none, or a folder that a trainer for '${task}' saved.`,
      );
    const { deviation, ...schema } = table;
    const shape = { schema, deviation, classes: id2label && new Classes(Object.values(id2label), false) };
    await this.#open(await repository.file(NETWORK_FILE), shape, lossOf(shape));
    this.#validation = gradlet.validation;
  }

  get labels(): readonly string[] {
    return this.#model?.classes?.labels ?? [];
  }

  get session(): TrainingSession | undefined {
    return this.#model?.session;
  }

  async fit(data: Data, options: FitOptions): Promise<Report> {
    methodOf({ method: options.method }, ['full']);
    const { seed } = this.#settings;
    const [table, target] = await this.#readTable(data, options);
    const schema = this.#model?.schema ?? inferSchema(table, target, this.#isRegression, options);
    const rows = this.#rowsOf(table, target, schema, options.decimal);
    const [network, shape] = await this.#startFor(rows, schema);
    const read = async (other: Data): Promise<Row[]> =>
      this.#rowsOf(...(await this.#readTable(other, options)), schema, options.decimal);
    const { training, validation } = await splitOf(rows, options, {
      seed,
      least: this.#isRegression ? 20 : 5,
      stratumOf,
      read,
    });
    shape.classes?.check(validation);
    const defaults = defaultsFor(rows.length, this.#isRegression);
    const plan = new Plan(options, defaults, training.length);
    const session = await this.#open(network, shape, lossOf(shape, training, options), plan.optimizer);
    const result = await plan.run(
      session,
      feedsOf(training, shape),
      validation.length > 0 ? feedsOf(validation, shape) : undefined,
    );
    this.#validation = validation.length > 0 ? await this.#score(validation) : undefined;
    if (validation.length > 0 && options.validation === undefined) {
      // The held-out rows have been scored, and are now learned too.
      const rest = {
        ...unreported(options),
        epochs: result.bestEpoch ?? plan.epochs,
        learningRate: plan.learningRate / 3,
      };
      await restartOptimizer(session);
      await new Plan(rest, defaults, rows.length).run(session, feedsOf(rows, shape), undefined);
    }
    return { ...result, validation: this.#validation };
  }

  async evaluate(data: Data, options: EvaluateOptions): Promise<Metrics> {
    const { schema } = this.#trained();
    const rows = this.#rowsOf(...(await this.#readTable(data, options)), schema, options.decimal);
    const metrics = await this.#score(rows, options);
    if (options.record) this.#validation = metrics;
    return metrics;
  }

  async predict(inputs: readonly unknown[], { topK, decimal }: PredictOptions): Promise<unknown[]> {
    const { schema, classes } = this.#trained();
    const table = tableOfRecords(inputs, 'the input', (row) => `input ${row + 1}`);
    const outputs = await this.#run(encodeRows(table, schema, decimal).rows);
    return outputs.map((output) => classes?.predictions(output, topK) ?? output[0]);
  }

  async files(): Promise<Files> {
    const { schema, classes, deviation, session } = this.#trained();
    const network = await session.exportModel();
    const notes: Notes = { task: this.#settings.task, validation: summaryOf(this.#validation) };
    const usage = [
      'ONNX Runtime runs `onnx/model.onnx`. Each input has the shape `[rows, 1]`. A missing number is NaN, and a missing',
      `category is an empty string. The output is ${classes ? '`probabilities`, in the order of the labels' : '`prediction`'}.`,
      '\n| Input | Type |\n|---|---|',
      ...schema.features.map(
        (feature) => `| ${literal(inputNameOf(feature))} | ${isCategory(feature) ? 'string' : 'float32'} |`,
      ),
    ];
    return {
      'config.json': jsonFile({
        ...(classes && labelConfig(classes.labels)),
        table: { ...schema, deviation },
        gradlet: notes,
      }),
      'onnx/model.onnx': new Blob([withColumnInputs(network, schema.features) as BlobPart]),
      'README.md': modelCard(notes, 'onnx', usage.join('\n'), this.labels),
      [NETWORK_FILE]: new Blob([network as BlobPart]),
    };
  }

  async release(): Promise<void> {
    await this.session?.release();
  }

  get #isRegression(): boolean {
    return this.#settings.task === 'tabular-regression';
  }

  #trained(): Shape & { session: TrainingSession } {
    if (this.#model) return this.#model;
    throw new GradletError(ErrorCode.fail, 'This trainer has no model yet. Call fit first.');
  }

  async #open(
    network: Blob | Uint8Array,
    shape: Shape,
    loss: Loss,
    optimizer?: OptimizerOptions,
  ): Promise<TrainingSession> {
    const { seed, hardware } = this.#settings;
    const session = await openSession(network, { loss, optimizer, seed }, hardware);
    const previous = this.session;
    this.#model = { ...shape, session };
    await previous?.release();
    return session;
  }

  /** The present network, unless there is none or the rows bring a new class. */
  async #startFor(rows: readonly Row[], schema: Schema): Promise<[Uint8Array, Shape]> {
    const [model, { seed }] = [this.#model, this.#settings];
    const labels = this.#isRegression ? [] : extendLabels(this.labels, rows);
    if (model && labels.length === this.labels.length) return [await model.session.exportModel(), model];
    if (this.#isRegression) {
      const moments = momentsOf(rows.map(({ value }) => value));
      return [
        tableNetwork(schema.features, moments, seed),
        { schema, classes: undefined, deviation: moments.deviation },
      ];
    }
    const present = new Set(rows.map(({ label }) => label));
    const absent = labels.filter((label) => !present.has(label));
    if (absent.length > 0)
      throw invalidArgument(
        `A new class needs rows of the old ones too, but there are none of ${quotedList(absent.slice(0, 10))}.`,
      );
    return [
      tableNetwork(schema.features, { classes: labels.length }, seed),
      { schema, classes: new Classes(labels, false), deviation: 1 },
    ];
  }

  async #readTable(data: Data, options: ReadOptions): Promise<[Table, number]> {
    const named = options.columns?.target ?? options.columns?.label;
    const known = this.#model?.schema.target;
    const columns = named === undefined ? undefined : { target: named };
    const table = await readTable(data, ['target'], { ...options, columns, usualColumns: { target: known } });
    const target = findColumn(table, 'target');
    if (target === undefined) throw unclearColumn(table, 'target');
    if (table.source) refuseTotals(table);
    return [table, target];
  }

  #rowsOf(table: Table, target: number, schema: Schema, decimal?: Mark): Row[] {
    const { rows, targetMark } = encodeRows(table, schema, decimal, this.#isRegression ? target : undefined);
    return mapRows(table, (row) => {
      const place = table.placeOf(row);
      const value = targetMark ? numberAt(table, row, target, targetMark) : 0;
      if (Number.isNaN(value)) throw rowError(place, `the target '${table.columns[target]}' is missing`);
      const { label } = this.#isRegression ? { label: '' } : labelAt(table, row, target);
      if (Array.isArray(label)) throw rowError(place, 'the target is a list, but a row has one label');
      return { cells: rows[row] as Float32Array, value, label, place };
    });
  }

  async #run(rows: readonly Float32Array[]): Promise<Float32Array[]> {
    const outputs: Float32Array[][] = [];
    for (const some of chunks(rows, ROWS_IN_A_RUN)) {
      const { logits, prediction } = await this.#trained().session.predict({ features: stacked(some) });
      outputs.push(rowsOf((logits ?? prediction) as Tensor));
    }
    return outputs.flat();
  }

  async #score(rows: readonly Row[], { onPrediction }: EvaluateOptions = {}): Promise<Metrics> {
    const { classes, deviation } = this.#trained();
    const outputs = await this.#run(rows.map(({ cells }) => cells));
    for (const [index, output] of outputs.entries())
      onPrediction?.(classes?.predictions(output) ?? (output[0] as number), index);
    if (classes) return classes.metrics(rows, outputs);
    const errors = rows.map(({ value }, row) => Math.abs(value - (outputs[row]?.[0] as number)));
    const meanOf = (power: number): number =>
      errors.reduce((total, error) => total + error ** power / errors.length, 0);
    return {
      loss: meanOf(2) / deviation ** 2,
      meanAbsoluteError: meanOf(1),
      rootMeanSquaredError: Math.sqrt(meanOf(2)),
    };
  }
}
