// Works out what a user's files are: a model, its side files, a checkpoint, or ONNX Runtime's training artifacts.
import {
  type ExternalData,
  inspectModel,
  type ModelInspection,
  TrainingSession,
  type TrainingSessionCreateOptions,
} from 'gradlet';
import { baseName, copyOf, folderOf, isGraphFile, type NamedFile } from '../../common/files.ts';
import type { ModelDraft } from '../../common/messages.ts';
import { explain, messageOf, missingSideFile, Problem } from '../../common/problems.ts';
import { listed, quoted } from '../../common/words.ts';

export interface Model {
  name: string;
  /** For artifacts, its inputs are those that a step is fed, the labels among them. */
  inspection: ModelInspection;
  artifacts?: TrainingSessionCreateOptions;
  source: Blob;
  externalData: ExternalData[];
  checkpoint?: Blob;
  /** Those of the given files that it is made of. */
  files: NamedFile[];
}

/** The files are good, and more of them are needed. */
class Lack extends Problem {}

const hasWord = (words: string) => (file: NamedFile) =>
  new RegExp(`(^|[^a-z])(${words})([^a-z]|$)`, 'i').test(baseName(file.path));
const ROLES = [
  hasWord('train|training|trainmodel'),
  hasWord('eval|evaluation|evalmodel'),
  hasWord('optim\\w*|adamw?|sgd'),
];

/** The eval or the optimizer model, under the name that `generate_artifacts` gives it. */
const isCompanion = hasWord('(eval|optimizer)_model');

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
    return {
      ...inspection,
      inputs: inspection.inputs.filter(({ name }) => session.inputNames.includes(name)),
      outputs: inspection.outputs.filter(({ name }) => session.outputNames.includes(name)),
      parameters: await session.listParameters(),
      notDifferentiable: [],
    };
  } finally {
    await session.release();
  }
}

async function readArtifacts(files: readonly NamedFile[], parts: (NamedFile | undefined)[]): Promise<Model> {
  const [training, evaluation, optimizer, checkpoint] = parts;
  if (!training || !evaluation || !optimizer || !checkpoint) {
    const missing = ['training model', 'eval model', 'optimizer model', 'checkpoint'].filter((_, at) => !parts[at]);
    throw new Lack(`These training artifacts still need the ${missing.join(' and the ')}. Add the rest.`);
  }
  const side = files.find(({ path }) => path === `${checkpoint.path}.data`);
  const artifacts = {
    checkpointState: checkpoint.blob,
    checkpointData: side?.blob,
    trainModel: training.blob,
    evalModel: evaluation.blob,
    optimizerModel: optimizer.blob,
  };
  const used = [training, evaluation, optimizer, checkpoint, ...(side ? [side] : [])];
  const inspection = await inspectArtifacts(artifacts);
  return { name: baseName(training.path), source: training.blob, externalData: [], artifacts, inspection, files: used };
}

async function readPlainModel(files: readonly NamedFile[], graph: NamedFile, checkpoint?: NamedFile): Promise<Model> {
  const folder = folderOf(graph.path);
  const inspect = async (sides: NamedFile[]): Promise<Model> => {
    const externalData = sides.map(({ path, blob }) => ({
      path: path.startsWith(folder) ? path.slice(folder.length) : path,
      data: blob,
    }));
    const inspection = await inspectModel(graph.blob, { externalData });
    const used = [graph, ...sides, ...(checkpoint ? [checkpoint] : [])];
    return {
      name: baseName(graph.path),
      source: graph.blob,
      externalData,
      checkpoint: checkpoint?.blob,
      inspection,
      files: used,
    };
  };
  return inspect([])
    .catch((error) =>
      missingSideFile(error)
        ? inspect(files.filter((file) => file !== graph && file !== checkpoint))
        : Promise.reject(error),
    )
    .catch((error) => {
      const side = missingSideFile(error);
      throw side
        ? new Lack(
            `${quoted(baseName(graph.path))} keeps its weights in another file, ${quoted(side)}. Add that file too.`,
          )
        : error;
    });
}

export async function readModel(files: readonly NamedFile[]): Promise<Model> {
  const graphs = files.filter(isGraphFile);
  const checkpoint = await findCheckpoint(files);
  const [training, evaluation, optimizer] = ROLES.map((hasRole) => graphs.find(hasRole));
  const hasCompanion = [optimizer, evaluation].some((file) => file && file !== training);
  const areArtifacts = training
    ? hasCompanion || /^training_model\./.test(baseName(training.path))
    : graphs.length > 0 && graphs.every(isCompanion);
  if (areArtifacts) return readArtifacts(files, [training, evaluation, optimizer, checkpoint]);
  const [graph, ...others] = graphs;
  if (!graph && checkpoint) throw new Lack('That is a checkpoint. Add the model that it belongs to.');
  if (!graph) throw new Problem('There is no model among these files. A model’s name ends in .onnx or .ort.');
  if (others.length > 0)
    throw new Problem(`Add one model at a time. These are several: ${listed(graphs.map(({ path }) => path))}.`);
  return readPlainModel(files, graph, checkpoint);
}

function unreadable(files: readonly NamedFile[], error: unknown): Problem {
  const cause = /HTML|web page/.test(messageOf(error)) ? 'is a web page, and no model' : 'is damaged, or no ONNX model';
  const { text, detail } = explain(
    error,
    `${listed(
      files.map(({ path }) => baseName(path)),
      1,
    )} ${cause}. Download or export it again.`,
  );
  return new Problem(text, detail);
}

/**
 * Files that make no model by themselves, such as a side file or a checkpoint, join `waiting`, which are those of a
 * model that still lacks something, or else the project's `current` ones.
 */
export async function joinModelFiles(
  current: NamedFile[],
  waiting: NamedFile[],
  given: NamedFile[],
): Promise<ModelDraft> {
  const isMain = (file: NamedFile): boolean => isGraphFile(file) && !isCompanion(file);
  const isNew = given.some(isMain) || given.some(isCompanion) || waiting.length > 0;
  const earlier = !isNew
    ? current
    : given.some(isMain)
      ? waiting.filter((file) => !isMain(file) && (!isGraphFile(file) || given.some(ROLES[0] as typeof isMain)))
      : waiting;
  const checkpoint = await findCheckpoint(given);
  const replaced = checkpoint && (await findCheckpoint(earlier));
  const kept = earlier.filter((file) => file !== replaced && !given.some(({ path }) => path === file.path));
  const isStray = !isNew && !checkpoint && kept.length === current.length;
  const files = isStray ? given : [...kept, ...given];
  try {
    const { name, inspection, files: used } = await readModel(files);
    const operators = [...new Set(inspection.unsupported.map(({ operator }) => operator))];
    const reasons = inspection.unsupported
      .slice(0, 20)
      .map(({ operator, node, reason }) => `${operator} ${node}: ${reason}`);
    if (operators.length > 0)
      throw new Problem(
        `${quoted(name)} uses ${listed(operators)}, which gradlet cannot run. Export it with standard operators.`,
        reasons.join('\n'),
      );
    return { files: await Promise.all(used.map((file) => (given.includes(file) ? copyOf(file) : file))), isNew };
  } catch (error) {
    if (error instanceof Lack) return { files, lack: error.message };
    throw error instanceof Problem ? error : unreadable(given, error);
  }
}
