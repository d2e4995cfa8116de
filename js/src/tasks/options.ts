// Checks a Trainer's options before any slow work begins. The engine checks those that reach it unchanged.
import { requireCount, requireNames, requireOptions, requireSignal, requireTypes } from '../base/checks.js';
import { invalidArgument, quotedList } from '../base/errors.js';
import { shown } from './data/files.js';
import { SUFFIXES } from './models/pretrained.js';
import type {
  EvaluateOptions,
  FitOptions,
  PredictOptions,
  PrepareOptions,
  ReadOptions,
  TrainerOptions,
} from './types.js';

const ROLES = ['text', 'label', 'image', 'anchor', 'positive', 'messages', 'prompt', 'completion', 'target'] as const;
const OF_READING = ['columns', 'decimal', 'signal', 'onProgress'];
const OF_FITTING = (
  'method learningRate validation earlyStopping optimizer schedule lora balance augment useLabelNames forget epochs batchSize ' +
  'shuffle dropLast accumulate onStep onEpoch onLoss checkpoint resume revise'
).split(' ');

export function requireChoice(value: unknown, name: string, choices: readonly string[]): void {
  if (value === undefined || choices.includes(value as string)) return;
  throw invalidArgument(`There is no ${name} ${shown(value)}. The choices are ${quotedList(choices)}.`);
}

function requireNumber(value: unknown, name: string, range: string, fits: (value: number) => boolean): void {
  if (value === undefined || (Number.isFinite(value) && fits(value as number))) return;
  throw invalidArgument(`The option '${name}' must be ${range}, but it is ${shown(value)}.`);
}

export function checkTrainerOptions(options: TrainerOptions): void {
  requireOptions(
    options,
    'options',
    'dtype device precision seed onProgress signal hub revision cache maxLength pool imageSize'.split(' '),
  );
  requireChoice(options.dtype, 'dtype', Object.keys(SUFFIXES));
  requireChoice(options.precision, 'precision', ['float32', 'mixed']);
  requireChoice(options.device, 'device', ['auto', 'webgpu', 'wasm']);
  requireChoice(options.pool, 'pool', ['mean', 'first']);
  requireNumber(
    options.seed,
    'seed',
    'a whole number of at least 0',
    (seed) => Number.isSafeInteger(seed) && seed >= 0,
  );
  requireNumber(
    options.maxLength,
    'maxLength',
    'a whole number of at least 2',
    (length) => Number.isInteger(length) && length >= 2,
  );
  requireNumber(
    options.imageSize,
    'imageSize',
    'a whole number from 16 to 512',
    (side) => Number.isInteger(side) && side >= 16 && side <= 512,
  );
  requireTypes(options, 'function', 'onProgress');
  requireSignal(options.signal);
}

function checkReadOptions(options: ReadOptions, others: readonly string[] = []): void {
  requireOptions(options, 'options', [...OF_READING, ...others]);
  const { columns = {} } = options;
  requireOptions(columns, 'columns', [...ROLES, 'features', 'categories']);
  requireNames(ROLES.map((role) => columns[role] ?? ''));
  for (const names of [columns.features, columns.categories]) requireNames(names ?? []);
  requireChoice(options.decimal, 'decimal mark', ['.', ',']);
  requireTypes(options, 'function', 'onProgress');
  requireSignal(options.signal);
}

export function checkEvaluateOptions(options: EvaluateOptions): void {
  checkReadOptions(options, ['onPrediction', 'record']);
  requireTypes(options, 'boolean', 'record');
  requireTypes(options, 'function', 'onPrediction');
}

export function checkFitOptions(options: FitOptions): void {
  checkReadOptions(options, OF_FITTING);
  for (const name of ['epochs', 'batchSize', 'accumulate'] as const) requireCount(options[name], name);
  requireNumber(options.learningRate, 'learningRate', 'a number of at least 0', (rate) => rate >= 0);
  requireNumber(options.balance, 'balance', 'from 0 to 1', (balance) => balance >= 0 && balance <= 1);
  if (typeof options.validation === 'number')
    requireNumber(options.validation, 'validation', 'at least 0 and below 1', (share) => share >= 0 && share < 1);
  requireTypes(options, 'boolean', 'shuffle', 'dropLast', 'resume', 'revise', 'augment', 'useLabelNames', 'forget');
  requireTypes(options, 'function', 'onStep', 'onEpoch', 'onLoss');
}

export function checkPrepareOptions(options: PrepareOptions): void {
  checkReadOptions(options, 'labels method lora optimizer learningRate batchSize shuffle dropLast'.split(' '));
  const { labels = [], ...others } = options;
  checkFitOptions(others);
  requireNames(labels);
  if (new Set(labels).size < labels.length) throw invalidArgument("The option 'labels' names a class twice.");
}

export function checkPredictOptions(options: PredictOptions): void {
  requireOptions(options, 'options', ['signal', 'topK', 'maxTokens', 'temperature', 'topP', 'seed', 'decimal']);
  requireChoice(options.decimal, 'decimal mark', ['.', ',']);
  for (const name of ['topK', 'maxTokens'] as const) requireCount(options[name], name);
  requireNumber(options.temperature, 'temperature', 'a number of at least 0', (temperature) => temperature >= 0);
  requireNumber(options.topP, 'topP', 'above 0 and at most 1', (share) => share > 0 && share <= 1);
  requireNumber(options.seed, 'seed', 'a whole number', Number.isSafeInteger);
  requireSignal(options.signal);
}
