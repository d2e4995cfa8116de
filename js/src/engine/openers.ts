// Everything that can be opened on the thread that has the engine.
import { requireObject, warnOfMisspellings } from '../base/checks.js';
import { ErrorCode, GradletError } from '../base/errors.js';
import { dropFromCache } from '../storage/download-cache.js';
import { ignore } from '../storage/pieces.js';
import type { Loading } from '../storage/source.js';
import type { GpuQueue } from '../types/gpu-queue.js';
import type { ModelInspection } from '../types/inspection.js';
import type { SessionOptions } from '../types/session-options.js';
import type { ExternalData, Source } from '../types/source.js';
import type { Artifacts, TrainingOptions } from '../types/training-options.js';
import { isTransfer, type StartingCheckpoint } from './checkpoint-streams.js';
import { Frame } from './frame.js';
import { InferenceEngine } from './inference.js';
import { loadModel } from './model-file.js';
import { cpuProvider, openOnProvider } from './providers.js';
import { overlapsSteps } from './tasks.js';
import { TrainingEngine } from './training.js';
import { openArtifacts, openModel } from './training-files.js';

export interface Openable {
  queue?: GpuQueue | undefined;
  describe(): unknown;
  release(): void;
}

export const openers = {
  async artifacts(loading: Loading, artifacts: Artifacts, sessionOptions: SessionOptions) {
    requireObject(artifacts, 'artifacts');
    warnOfMisspellings(artifacts, [
      'checkpointState',
      'checkpointData',
      'allowMismatch',
      'trainModel',
      'evalModel',
      'optimizerModel',
    ]);
    const engine = await openOnProvider(sessionOptions, loading, 'OrtTrainingReleaseSession', (provider) =>
      openArtifacts(provider, artifacts, sessionOptions, loading),
    );
    return new TrainingEngine(engine, Boolean(artifacts.evalModel));
  },

  async model(loading: Loading, source: Source, options: TrainingOptions, sessionOptions: SessionOptions) {
    // There is one for each provider that is tried.
    const checkpoints: StartingCheckpoint[] = [];
    let engine: TrainingEngine | undefined;
    try {
      const handle = await openOnProvider(sessionOptions, loading, 'OrtTrainingReleaseSession', (provider) =>
        openModel(provider, source, options, sessionOptions, loading, checkpoints),
      );
      engine = new TrainingEngine(handle, true);
      await checkpoints.at(-1)?.finish(engine.onSession);
      return engine;
    } catch (error) {
      if (engine) await callByName(engine, 'release', []);
      throw error;
    } finally {
      for (const checkpoint of checkpoints) checkpoint.release();
    }
  },

  inference: (loading: Loading, source: Source, options: SessionOptions) =>
    InferenceEngine.open(source, options, loading),

  async inspection(loading: Loading, source: Source, externalData: readonly ExternalData[] | undefined) {
    const { module, model } = await loadModel(cpuProvider(loading), source, externalData, loading);
    const inspection: ModelInspection = Frame.use(module, (frame) =>
      JSON.parse(frame.text('GradletInspectModel', frame.own('GradletReleaseModel', model))),
    );
    return { describe: () => inspection, release: () => undefined };
  },
};

export type OpenerName = keyof typeof openers;

export async function openByName(name: OpenerName, loading: Loading, args: readonly unknown[]): Promise<Openable> {
  const cached: string[] = [];
  try {
    return await Reflect.apply(openers[name], undefined, [{ ...loading, cached }, ...args]);
  } catch (error) {
    // A damaged file that stayed in the cache would fail even after its server had been mended.
    if (error instanceof GradletError && error.code === ErrorCode.invalidProtobuf)
      await dropFromCache(cached, loading.cache).catch(ignore);
    throw error;
  }
}

export function callByName(target: Openable, method: string, args: readonly unknown[]): unknown {
  const attempt = (values: readonly unknown[]): unknown => Reflect.apply(Reflect.get(target, method), target, values);
  if (target.queue === undefined || isTransfer(method)) return attempt(args);
  if (method === 'release') return target.queue.close(() => attempt(args));
  return target.queue.add(args, attempt, overlapsSteps(method));
}
