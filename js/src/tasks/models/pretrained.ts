// A model in transformers.js's layout.
import { ErrorCode, GradletError, invalidArgument, messageOf, quotedList } from '../../base/errors.js';
import { type ExternalData, inspectModel, type ModelInspection, type Source } from '../../index.js';
import { isLocation } from '../../storage/source.js';
import type { DataType, Folder, Metrics, Task, TrainerOptions } from '../types.js';
import { offThePage } from './host.js';
import { Repository, unlessAbsent } from './repository.js';

export const SUFFIXES: Record<DataType, string> = {
  fp32: '',
  fp16: '_fp16',
  q8: '_quantized',
  int8: '_int8',
  uint8: '_uint8',
  q4: '_q4',
  q4f16: '_q4f16',
  bnb4: '_bnb4',
};

/** What a result's config.json holds under `gradlet`, so that a trainer can open it again. */
export interface Notes {
  task: Task;
  baseModel?: string;
  validation?: Metrics;
  maxLength?: number;
  pool?: 'mean' | 'first';
  isChat?: boolean;
}

export interface Config {
  model_type?: string;
  id2label?: Record<string, string>;
  problem_type?: string;
  max_position_embeddings?: number;
  n_positions?: number;
  eos_token_id?: number | number[];
  'transformers.js_config'?: { dtype?: unknown; use_external_data_format?: unknown };
  gradlet?: Notes;
  [other: string]: unknown;
}

export interface Weights {
  source: Source;
  externalData?: ExternalData[];
}

export interface Pretrained {
  repository: Repository;
  config: Config;
  dtype: DataType;
  /** Such as `model_quantized.onnx`. */
  fileName: string;
  weights: Weights;
  inspection: ModelInspection;
}

export function dtypeOf(config: Config, { dtype }: TrainerOptions): DataType {
  const named = config['transformers.js_config']?.dtype;
  return dtype ?? (typeof named === 'string' && Object.hasOwn(SUFFIXES, named) ? (named as DataType) : 'fp32');
}

export const modelFileOf = (dtype: DataType): string => `model${SUFFIXES[dtype]}.onnx`;
export const dataFileOf = (modelFile: string, part: number): string => `${modelFile}_data${part > 0 ? `_${part}` : ''}`;

/** The engine finds external data beside a path or a URL by itself. Files in memory have to be handed to it. */
async function weightsOf(repository: Repository, fileName: string): Promise<Weights> {
  const source = await repository.locate(`onnx/${fileName}`);
  const externalData: ExternalData[] = [];
  while (!isLocation(source)) {
    const path = dataFileOf(fileName, externalData.length);
    const data = await (async () => repository.locate(`onnx/${path}`))().catch(unlessAbsent);
    if (data === undefined) break;
    externalData.push({ path, data });
  }
  return { source, externalData };
}

export async function openPretrained(task: Task, model: Folder, options: TrainerOptions): Promise<Pretrained> {
  const repository = await Repository.open(model, options);
  const config = await repository.json<Config>('config.json');
  if (config.gradlet?.task.startsWith('tabular'))
    throw invalidArgument(`The model was trained for '${config.gradlet.task}', and cannot do '${task}'.`);
  const dtype = dtypeOf(config, options);
  const fileName = modelFileOf(dtype);
  try {
    // A result may be saved over its own folder, and the next fit needs the model as it was opened.
    const isKept =
      config.gradlet && task !== 'text-generation' && !config['transformers.js_config']?.use_external_data_format;
    const weights: Weights = isKept
      ? { source: await repository.copy(`onnx/${fileName}`) }
      : await weightsOf(repository, fileName);
    const loading = { ...repository.loading(`onnx/${fileName}`), externalData: weights.externalData };
    const inspection = await offThePage(() => inspectModel(weights.source, loading));
    return { repository, config, dtype, fileName, weights, inspection };
  } catch (cause) {
    if (!(cause instanceof GradletError) || cause.code !== ErrorCode.noSuchFile) throw cause;
    const advice = `The dtype '${dtype}' needs onnx/${fileName}. The dtypes are ${quotedList(Object.keys(SUFFIXES))}.`;
    throw new GradletError(cause.code, `${messageOf(cause)} ${advice}`, { cause });
  }
}
