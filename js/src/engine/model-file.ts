// Streams a model and its side files into the engine, so that neither is ever held twice.

import { type Loading, locationBeside, streamSource } from '../storage/source.js';
import type { EngineModule } from '../types/engine-module.js';
import type { ExternalData, Source } from '../types/source.js';
import { Frame } from './frame.js';
import { listSideFiles } from './ort-options.js';
import type { Provider } from './provider.js';
import { takeStrings } from './tensors.js';

export interface LoadedModel {
  module: EngineModule;
  /** The caller releases it. */
  model: number;
}

/** Weights wait in the engine's memory until there are this many bytes of them to send to a GPU. */
const SENT_AT_ONCE = 1 << 22;
const COPIED_AT_ONCE = 1 << 19;

async function append(
  { module, model }: LoadedModel,
  provider: Provider,
  sidePath: string | 0,
  first: Uint8Array | undefined,
  rest: AsyncIterable<Uint8Array>,
): Promise<void> {
  let unsent = 0;
  const take = (chunk: Uint8Array): void => {
    for (let start = 0; start < Math.max(chunk.length, 1); start += COPIED_AT_ONCE) {
      const part = chunk.subarray(start, start + COPIED_AT_ONCE);
      Frame.use(module, (frame) =>
        frame.call('GradletAppendToModel', model, sidePath, frame.copyBytes(part), part.length),
      );
    }
    unsent += chunk.length;
  };
  // Even an empty file counts as given.
  take(first ?? new Uint8Array());
  for await (const chunk of rest) {
    take(chunk);
    if (unsent < SENT_AT_ONCE) continue;
    await provider.queue?.sendWeights();
    unsent = 0;
  }
  await provider.queue?.sendWeights();
}

async function appendSideFiles(
  loaded: LoadedModel,
  provider: Provider,
  source: Source,
  given: ReadonlyMap<string, Source>,
  loading: Loading,
): Promise<void> {
  const { module, model } = loaded;
  const appendFile = (path: string, data: Source): Promise<void> =>
    append(loaded, provider, path, undefined, streamSource(data, `side file '${path}'`, loading));
  for (const [path, data] of given) await appendFile(path, data);
  for (const path of Frame.use(module, (frame) => takeStrings(frame, 'GradletGetMissingSideFiles', model))) {
    const location = locationBeside(source, path, loading);
    if (location === undefined) return;
    Frame.use(module, (frame) => frame.call('GradletCheckSidePath', path));
    await appendFile(path, location);
  }
}

/** Side files that `externalData` lacks are looked for beside a URL or a path. */
export async function loadModel(
  provider: Provider,
  source: Source,
  externalData: readonly ExternalData[] | undefined,
  loading: Loading,
  role = 'model',
): Promise<LoadedModel> {
  const given = listSideFiles(externalData);
  const chunks = streamSource(source, role, loading);
  let loaded: LoadedModel | undefined;
  try {
    // The download starts while the engine does.
    const [module, first] = await Promise.all([provider.load(), chunks.next()]);
    const model = Frame.use(module, (frame) => frame.create('GradletCreateModel'));
    loaded = { module, model };
    Frame.use(module, (frame) => provider.receiveWeights?.(frame, model));
    await append(loaded, provider, 0, first.done ? undefined : first.value, chunks);
    await appendSideFiles(loaded, provider, source, given, loading);
    loading.signal?.throwIfAborted();
    return loaded;
  } catch (error) {
    loaded?.module._GradletReleaseModel(loaded.model);
    chunks.return(undefined).catch(() => undefined);
    throw error;
  }
}
