// Fetches the files of a training session and hands them to the engine.
import { requireObject } from '../base/checks.js';
import { ignore } from '../storage/pieces.js';
import { type Loading, readSource } from '../storage/source.js';
import type { SessionOptions } from '../types/session-options.js';
import type { Source } from '../types/source.js';
import type { Artifacts, TrainingOptions } from '../types/training-options.js';
import { StartingCheckpoint } from './checkpoint-streams.js';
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

export async function openArtifacts(
  provider: Provider,
  artifacts: Artifacts,
  sessionOptions: SessionOptions,
  loading: Loading,
): Promise<Created> {
  const { checkpointState, checkpointData, allowMismatch, trainModel, evalModel, optimizerModel } = artifacts;
  const [engine, checkpoint] = [provider.load(), new StartingCheckpoint(checkpointState, loading)];
  const reading = checkpoint.start(engine, allowMismatch, true, checkpointData);
  try {
    const [module, sideFiles, , ...models] = await Promise.all([
      engine,
      readSideFiles(sessionOptions.externalData, loading),
      reading,
      readSource(trainModel, 'training model', loading),
      evalModel ? readSource(evalModel, 'eval model', loading) : undefined,
      optimizerModel ? readSource(optimizerModel, 'optimizer model', loading) : undefined,
    ]);
    const handle = Frame.use(module, (frame) => {
      const files = models.flatMap((file) => fileArguments(frame, file));
      return frame.create(
        'OrtTrainingCreateSession',
        provider.configure(frame, writeSessionOptions(frame, sessionOptions, sideFiles)),
        checkpoint.handle,
        ...files,
      );
    });
    return { module, handle };
  } finally {
    // If another file has failed, this one may still be on its way.
    void reading.catch(ignore).then(() => checkpoint.release());
  }
}

/** It adds the checkpoint that it begins to read to `begun`, and the caller finishes and releases that. */
export async function openModel(
  provider: Provider,
  source: Source,
  options: TrainingOptions,
  sessionOptions: SessionOptions,
  loading: Loading,
  begun: StartingCheckpoint[],
): Promise<Created> {
  requireObject(options, 'options');
  const { checkpointState, allowMismatch, externalData, ...engineOptions } = options;
  const checkpoint = checkpointState
    ? new StartingCheckpoint(checkpointState, { ...loading, avoidsCache: true })
    : undefined;
  if (checkpoint) begun.push(checkpoint);
  await checkpoint?.start(provider.load(), allowMismatch, false);
  const { module, model } = await loadModel(provider, source, externalData ?? sessionOptions.externalData, loading);
  const lossModels = new Map<string, number>();
  try {
    const loss = await loadLossModels(provider, options.loss, lossModels, loading);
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
        checkpoint?.handle ?? 0,
        provider.configure(frame, writeSessionOptions(frame, sessionOptions)),
      );
    });
    return { module, handle };
  } finally {
    for (const handle of [model, ...lossModels.values()]) module._GradletReleaseModel(handle);
  }
}
