// Works out what the model's files are, and opens them for training.
import {
  inspectModel,
  type LoadOptions,
  type ModelInspection,
  type TrainingOptions,
  TrainingSession,
  type TrainingSessionCreateOptions,
  type ValueDescription,
} from 'gradlet';
import { baseName, folderOf, type NamedFile } from './files.ts';
import type { Settings } from './settings.ts';

const LORA_RANK = 8;

export interface Model {
  name: string;
  /** For artifacts, its inputs are those that a step is fed, the labels among them. */
  inspection: ModelInspection;
  artifacts?: TrainingSessionCreateOptions;
  source: Blob;
  externalData: { path: string; data: Blob }[];
  checkpoint?: Blob;
}

export const isGraphFile = ({ path }: NamedFile): boolean => /^[^.].*\.(onnx|ort)$/i.test(baseName(path));

/** The eval or the optimizer model, under the name that `generate_artifacts` gives it. */
export const isArtifactCompanion = ({ path }: NamedFile): boolean => /(eval|optimizer)_model\.\w+$/.test(path);

async function findCheckpoint(files: readonly NamedFile[]): Promise<NamedFile | undefined> {
  for (const file of files) if ((await file.blob.slice(4, 8).text()) === 'ODTC') return file;
  return undefined;
}

/** A training graph lists its parameters and their gradients as inputs. Only a session tells them from the feeds. */
async function inspectArtifacts(artifacts: TrainingSessionCreateOptions): Promise<ModelInspection> {
  const inspection = await inspectModel(artifacts.trainModel);
  if (inspection.unsupported.length > 0) return inspection;
  const session = await TrainingSession.create(artifacts);
  try {
    const [all, trained] = [await session.getParameters(), await session.getGradients()];
    return {
      ...inspection,
      inputs: inspection.inputs.filter(({ name }) => session.inputNames.includes(name)),
      outputs: inspection.outputs.filter(({ name }) => session.outputNames.includes(name)),
      parameters: Object.entries(all).map(([name, { type, dims }]) => ({
        name,
        type,
        dims: [...dims],
        trainable: Object.hasOwn(trained, name),
        reason: 'the artifacts say so',
      })),
      notDifferentiable: [],
    };
  } finally {
    await session.release();
  }
}

export async function readModel(files: readonly NamedFile[]): Promise<Model> {
  const graphs = files.filter(isGraphFile);
  const checkpoint = await findCheckpoint(files);
  const [training, evaluation, optimizer] = [/train/i, /eval/i, /optim|adam|sgd/i].map((pattern) =>
    graphs.find(({ path }) => pattern.test(baseName(path))),
  );
  const hasCompanion = [optimizer, evaluation].some((file) => file && file !== training);
  if (training && (hasCompanion || /^training_model\./.test(baseName(training.path)))) {
    const missing = Object.entries({ checkpoint, 'eval model': evaluation, 'optimizer model': optimizer })
      .filter(([, file]) => file === undefined)
      .map(([role]) => `the ${role}`);
    if (missing.length > 0) throw new Error(`These artifacts still need ${missing.join(' and ')}.`);
    const artifacts = {
      checkpointState: (checkpoint as NamedFile).blob,
      checkpointData: files.find(({ path }) => path === `${checkpoint?.path}.data`)?.blob,
      trainModel: training.blob,
      evalModel: evaluation?.blob,
      optimizerModel: optimizer?.blob,
    };
    const inspection = await inspectArtifacts(artifacts);
    return { name: baseName(training.path), source: training.blob, externalData: [], artifacts, inspection };
  }

  const [graph] = graphs;
  if (graph === undefined) throw new Error('There is no .onnx file among these.');
  if (graphs.length > 1) {
    throw new Error(`Give one model at a time. These are several: ${graphs.map(({ path }) => path).join(', ')}.`);
  }
  const folder = folderOf(graph.path);
  const externalData = files
    .filter((file) => file !== graph && file !== checkpoint)
    .map(({ path, blob }) => ({ path: path.startsWith(folder) ? path.slice(folder.length) : path, data: blob }));
  const inspection = await inspectModel(graph.blob, { externalData });
  return { name: baseName(graph.path), source: graph.blob, externalData, checkpoint: checkpoint?.blob, inspection };
}

/** What a step must be fed: the model's inputs, and then any that the loss adds. */
export function neededInputs({ inspection, artifacts }: Model, { loss, head }: Settings): ValueDescription[] {
  const inputs = inspection.inputs.filter(({ optional }) => !optional);
  if (artifacts || loss === 'output') return inputs;
  const dims = head === 'none' ? inspection.outputs[0]?.dims : undefined;
  if (loss === 'causalLanguageModel') return [...inputs, { name: 'labels', type: 'int32' }];
  if (loss !== 'crossEntropy') return [...inputs, { name: 'target', type: 'float32', dims }];
  return [...inputs, { name: 'labels', type: 'int32', dims: dims?.toSpliced(1, 1) }];
}

function headFor({ inspection }: Model, choice: string, outputs: number): TrainingOptions['head'] {
  if (choice === 'none') return undefined;
  if (choice === 'last') return { outputs };
  const from = inspection.outputs[Number(choice)];
  return { outputs, from: from?.name, pool: from?.dims?.length === 3 ? 'mean' : undefined };
}

/** A new head cuts some of the ticked parameters away, and an exact name that is gone would be an error. */
function anyOf(names: readonly string[]): RegExp {
  return new RegExp(`^(head\\.weight|${names.map((name) => name.replace(/[^\w]/g, '\\$&')).join('|')})$`);
}

function trainingOptions(model: Model, settings: Settings, outputs: number): TrainingOptions {
  const { loss, scope, optimizer, learningRate, ticked } = settings;
  const head = headFor(model, settings.head, outputs);
  if (!head && scope === 'head') throw new Error('Choose a new head, or something else to train.');
  if (!head && scope === 'ticked' && ticked.length === 0) throw new Error("Tick some of the model's parameters.");
  return {
    loss,
    head,
    lora: scope === 'lora' ? { rank: LORA_RANK } : undefined,
    trainable: scope === 'ticked' ? (head ? [anyOf(ticked)] : ticked) : undefined,
    optimizer: { type: optimizer, learningRate, momentum: optimizer === 'sgd' ? 0.9 : undefined },
    externalData: model.externalData,
    checkpointState: model.checkpoint,
    // A resumed run must find the same new weights in any part that is frozen.
    seed: 1,
  };
}

/** `outputs` is the size of any new head. */
export async function openSession(
  model: Model,
  settings: Settings,
  outputs: number,
  loading: LoadOptions,
): Promise<TrainingSession> {
  // A saved run may come back to a browser that has lost its GPU.
  const options = { ...loading, executionProviders: [settings.device, 'wasm'] };
  const session = model.artifacts
    ? await TrainingSession.create(model.artifacts, options)
    : await TrainingSession.fromModel(model.source, trainingOptions(model, settings, outputs), options);
  // A checkpoint brings a rate of its own.
  await session.setLearningRate(settings.learningRate);
  return session;
}
