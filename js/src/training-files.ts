// Fetches the files of a training session and hands them to the engine.
import { Frame } from './engine/frame.js';
import { loadEngine } from './engine/loader.js';
import type { EngineModule } from './engine/module.js';
import { writeOptionTree } from './engine/option-tree.js';
import { takeStrings } from './engine/tensors.js';
import { ErrorCode, GradletError } from './errors.js';
import { loadModel } from './model-file.js';
import {
  chooseProvider,
  readSideFiles,
  requireObject,
  type SessionOptions,
  writeSessionOptions,
} from './ort-options.js';
import type { SessionHandle } from './session.js';
import { readSource, type Source } from './source.js';
import type { Artifacts, TrainingOptions } from './training-options.js';

const release = 'OrtTrainingReleaseSession';

function fileArguments(frame: Frame, file: Uint8Array | undefined): [pointer: number, length: number] {
  return file === undefined ? [0, 0] : [frame.copyBytes(file), file.length];
}

function sideFileBeside(source: Source): Source | undefined {
  if (typeof source !== 'string' && !(source instanceof URL)) return undefined;
  const location = String(source);
  // A URL's query, which may hold a token, stays at the end.
  return /^https?:/i.test(location) || location.includes('?')
    ? location.replace(/(?=[?#])|$/, '.data')
    : `${location}.data`;
}

/** Returns a handle, which the caller releases. */
async function loadCheckpoint(module: EngineModule, file: Uint8Array, sideSource: Source | undefined): Promise<number> {
  try {
    return Frame.use(module, (frame) => frame.create('OrtTrainingLoadCheckpoint', ...fileArguments(frame, file)));
  } catch (error) {
    if (!(error instanceof GradletError && error.code === ErrorCode.noSuchFile) || sideSource === undefined)
      throw error;
    const sideFile = await readSource(sideSource, "checkpoint's side file");
    return Frame.use(module, (frame) =>
      frame.create('GradletLoadCheckpointWithData', ...fileArguments(frame, file), ...fileArguments(frame, sideFile)),
    );
  }
}

export async function openArtifacts(artifacts: Artifacts, sessionOptions: SessionOptions): Promise<SessionHandle> {
  requireObject(artifacts, 'artifacts');
  const executionProvider = chooseProvider(sessionOptions);
  const { checkpointState, checkpointData, trainModel, evalModel, optimizerModel } = artifacts;
  const [module, sideFiles, checkpointFile, ...models] = await Promise.all([
    loadEngine(),
    readSideFiles(sessionOptions.externalData),
    readSource(checkpointState, 'checkpoint'),
    readSource(trainModel, 'training model'),
    evalModel ? readSource(evalModel, 'eval model') : undefined,
    optimizerModel ? readSource(optimizerModel, 'optimizer model') : undefined,
  ]);
  const checkpoint = await loadCheckpoint(module, checkpointFile, checkpointData ?? sideFileBeside(checkpointState));
  const handle = Frame.use(module, (frame) => {
    frame.own('OrtTrainingReleaseCheckpoint', checkpoint);
    const files = models.flatMap((file) => fileArguments(frame, file));
    return frame.create(
      'OrtTrainingCreateSession',
      writeSessionOptions(frame, sessionOptions, sideFiles),
      checkpoint,
      ...files,
    );
  });
  return { module, handle, release, executionProvider };
}

export async function openModel(
  source: Source,
  options: TrainingOptions,
  sessionOptions: SessionOptions,
): Promise<SessionHandle> {
  requireObject(options, 'options');
  const executionProvider = chooseProvider(sessionOptions);
  const { checkpointState, externalData, ...engineOptions } = options;
  const checkpointFile = checkpointState ? await readSource(checkpointState, 'checkpoint') : undefined;
  const { module, model } = await loadModel(source, externalData ?? sessionOptions.externalData);
  try {
    const checkpoint =
      checkpointState && checkpointFile
        ? await loadCheckpoint(module, checkpointFile, sideFileBeside(checkpointState))
        : 0;
    const handle = Frame.use(module, (frame) => {
      frame.own('OrtTrainingReleaseCheckpoint', checkpoint);
      const matchedAfter = (earlier: number): number =>
        writeOptionTree(frame, engineOptions, takeStrings(frame, 'GradletGetPatternNames', model, earlier));
      // Patterns may also mean the weights that a head or adapters add, which the first match decides.
      const tree = engineOptions.head || engineOptions.lora ? matchedAfter(matchedAfter(0)) : matchedAfter(0);
      return frame.create(
        'GradletCreateTrainingSession',
        model,
        tree,
        checkpoint,
        writeSessionOptions(frame, sessionOptions),
      );
    });
    return { module, handle, release, executionProvider };
  } finally {
    module._GradletReleaseModel(model);
  }
}
