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

function append({ module, model }: LoadedModel, sidePath: string | 0, chunk: Uint8Array): void {
  Frame.use(module, (frame) =>
    frame.call('GradletAppendToModel', model, sidePath, frame.copyBytes(chunk), chunk.length),
  );
}

async function appendSideFile(loaded: LoadedModel, path: string, source: Source, loading: Loading): Promise<void> {
  // Even an empty file counts as given.
  append(loaded, path, new Uint8Array());
  for await (const chunk of streamSource(source, `side file '${path}'`, loading)) append(loaded, path, chunk);
}

async function appendSideFiles(
  loaded: LoadedModel,
  source: Source,
  given: ReadonlyMap<string, Source>,
  loading: Loading,
): Promise<void> {
  const { module, model } = loaded;
  for (const [path, data] of given) await appendSideFile(loaded, path, data, loading);
  for (const path of Frame.use(module, (frame) => takeStrings(frame, 'GradletGetMissingSideFiles', model))) {
    const location = locationBeside(source, path, loading);
    if (location === undefined) return;
    Frame.use(module, (frame) => frame.call('GradletCheckSidePath', path));
    await appendSideFile(loaded, path, location, loading);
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
    loaded = { module, model: Frame.use(module, (frame) => frame.create('GradletCreateModel')) };
    if (!first.done) append(loaded, 0, first.value);
    for await (const chunk of chunks) append(loaded, 0, chunk);
    await appendSideFiles(loaded, source, given, loading);
    loading.signal?.throwIfAborted();
    return loaded;
  } catch (error) {
    loaded?.module._GradletReleaseModel(loaded.model);
    chunks.return(undefined).catch(() => undefined);
    throw error;
  }
}
