// Loads the files of the losses that are models. The engine gets each as a handle, beside the other options.
import type { Loading } from '../storage/source.js';
import type { ModelLossOptions, TrainingOptions } from '../types/training-options.js';
import { loadModel } from './model-file.js';
import type { Provider } from './provider.js';

/** Returns the option without its files. Their handles go into `models` by key, and the caller releases them. */
export async function loadLossModels(
  provider: Provider,
  option: TrainingOptions['loss'],
  models: Map<string, number>,
  loading: Loading,
): Promise<unknown> {
  async function load(loss: unknown, key: string): Promise<unknown> {
    const given = loss as ModelLossOptions | undefined;
    if (given?.type !== 'model' || given.model === undefined) return loss;
    const { model, externalData, ...rest } = given;
    models.set(`${key}.model`, (await loadModel(provider, model, externalData, loading, 'loss model')).model);
    return rest;
  }
  if (!Array.isArray(option)) return load(option, 'loss');
  const losses: unknown[] = [];
  for (const [index, loss] of option.entries()) losses.push(await load(loss, `loss.${index}`));
  return losses;
}
