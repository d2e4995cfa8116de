// Fetches the files of a training session and hands them to the engine.
import { requireObject } from '../base/checks.js';
import { ErrorCode, GradletError } from '../base/errors.js';
import { type Loading, readSource, relatedLocation } from '../storage/source.js';
import type { EngineModule } from '../types/engine-module.js';
import type { SessionOptions } from '../types/session-options.js';
import type { Source } from '../types/source.js';
import type { Artifacts, TrainingOptions } from '../types/training-options.js';
import { Frame } from './frame.js';
import { loadLossModels } from './loss-models.js';
import { loadModel } from './model-file.js';
import { writeOptionTree } from './option-tree.js';
import { readSideFiles, writeSessionOptions } from './ort-options.js';
import { createSession, type Provider } from './provider.js';
import type { Created } from './providers.js';
import { takeStrings } from './tensors.js';

function fileArguments(frame: Frame, file: Uint8Array | undefined): [pointer: number, length: number] {
  return file === undefined ? [0, 0] : [frame.copyBytes(file), file.length];
}

const sideFileBeside = (source: Source, loading: Loading) => relatedLocation(source, loading, (path) => `${path}.data`);

/** Returns a handle, which the caller releases. */
async function loadCheckpoint(
  module: EngineModule,
  file: Uint8Array,
  sideSource: Source | undefined,
  loading: Loading,
): Promise<number> {
  try {
    return Frame.use(module, (frame) => frame.create('OrtTrainingLoadCheckpoint', ...fileArguments(frame, file)));
  } catch (error) {
    if (!(error instanceof GradletError && error.code === ErrorCode.noSuchFile) || sideSource === undefined)
      throw error;
    const sideFile = await readSource(sideSource, "checkpoint's side file", loading);
    return Frame.use(module, (frame) =>
      frame.create('GradletLoadCheckpointWithData', ...fileArguments(frame, file), ...fileArguments(frame, sideFile)),
    );
  }
}

export async function openArtifacts(
  provider: Provider,
  artifacts: Artifacts,
  sessionOptions: SessionOptions,
  loading: Loading,
): Promise<Created> {
  const { checkpointState, checkpointData, trainModel, evalModel, optimizerModel } = artifacts;
  const [module, sideFiles, checkpointFile, ...models] = await Promise.all([
    provider.load(),
    readSideFiles(sessionOptions.externalData, loading),
    readSource(checkpointState, 'checkpoint', loading),
    readSource(trainModel, 'training model', loading),
    evalModel ? readSource(evalModel, 'eval model', loading) : undefined,
    optimizerModel ? readSource(optimizerModel, 'optimizer model', loading) : undefined,
  ]);
  const checkpoint = await loadCheckpoint(
    module,
    checkpointFile,
    checkpointData ?? sideFileBeside(checkpointState, loading),
    loading,
  );
  const handle = Frame.use(module, (frame) => {
    frame.own('OrtTrainingReleaseCheckpoint', checkpoint);
    const files = models.flatMap((file) => fileArguments(frame, file));
    return frame.create(
      'OrtTrainingCreateSession',
      provider.configure(frame, writeSessionOptions(frame, sessionOptions, sideFiles)),
      checkpoint,
      ...files,
    );
  });
  return { module, handle };
}

export async function openModel(
  provider: Provider,
  source: Source,
  options: TrainingOptions,
  sessionOptions: SessionOptions,
  loading: Loading,
): Promise<Created> {
  requireObject(options, 'options');
  const { checkpointState, externalData, ...engineOptions } = options;
  const uncached = { ...loading, avoidsCache: true };
  const checkpointFile = checkpointState ? await readSource(checkpointState, 'checkpoint', uncached) : undefined;
  const { module, model } = await loadModel(provider, source, externalData ?? sessionOptions.externalData, loading);
  const lossModels = new Map<string, number>();
  let checkpoint = 0;
  try {
    const loss = await loadLossModels(provider, options.loss, lossModels, loading);
    if (checkpointState && checkpointFile)
      checkpoint = await loadCheckpoint(module, checkpointFile, sideFileBeside(checkpointState, uncached), uncached);
    const handle = await createSession(provider, module, (frame) => {
      const matchedAfter = (earlier: number): number => {
        const names = takeStrings(frame, 'GradletGetPatternNames', model, earlier);
        const tree = writeOptionTree(frame, { ...engineOptions, loss }, names);
        for (const [key, lossModel] of lossModels) frame.call('GradletSetModelOption', tree, key, lossModel);
        return tree;
      };
      // Patterns may also mean the weights that a head, adapters or a loss add, which the first match decides.
      const addsWeights = engineOptions.head || engineOptions.lora || lossModels.size > 0;
      const tree = addsWeights ? matchedAfter(matchedAfter(0)) : matchedAfter(0);
      return frame.create(
        'GradletCreateTrainingSession',
        model,
        tree,
        checkpoint,
        provider.configure(frame, writeSessionOptions(frame, sessionOptions)),
      );
    });
    return { module, handle };
  } finally {
    module._OrtTrainingReleaseCheckpoint(checkpoint);
    for (const handle of [model, ...lossModels.values()]) module._GradletReleaseModel(handle);
  }
}
