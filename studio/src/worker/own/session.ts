// Opens a user's own model for training.
import { type LoadOptions, type TrainingOptions, TrainingSession } from 'gradlet';
import { Problem } from '../../common/problems.ts';
import type { Settings } from '../../project/schema.ts';
import type { Model } from './model-files.ts';
import type { Setup } from './setup.ts';

const LORA_RANK = 8;

type Plan = Pick<Setup, 'model' | 'choices' | 'outputCount'>;

function headFor({ inspection }: Model, choice: string, outputs: number): TrainingOptions['head'] {
  if (choice === 'none') return undefined;
  if (choice === 'last') return { outputs };
  const from = inspection.outputs[Number(choice)];
  return { outputs, from: from?.name, pool: from?.dims?.length === 3 ? 'mean' : undefined };
}

/** A new head cuts some of the ticked parameters away, and an exact name that is gone would be an error. */
const anyOf = (names: readonly string[]): RegExp =>
  new RegExp(`^(head\\.weight|${names.map((name) => name.replace(/[^\w]/g, '\\$&')).join('|')})$`);

function trainingOptions({ model, choices, outputCount }: Plan): TrainingOptions {
  const { loss, scope, optimizer, ticked } = choices;
  const head = headFor(model, choices.head, outputCount);
  if (!head && scope === 'head') throw new Problem('In the settings, choose a new head, or something else to train.');
  if (!head && scope === 'ticked' && ticked.length === 0)
    throw new Problem('Nothing would train. Tick some of the model’s parameters.');
  return {
    loss,
    head,
    lora: scope === 'lora' ? { rank: LORA_RANK } : undefined,
    trainable: scope === 'ticked' ? (head ? [anyOf(ticked)] : ticked) : undefined,
    optimizer: { type: optimizer, momentum: optimizer === 'sgd' ? 0.9 : undefined },
    externalData: model.externalData,
    checkpointState: model.checkpoint,
    // A resumed run must find the same new weights in any part that is frozen.
    seed: 1,
  };
}

export function openSession(
  plan: Plan,
  device: Settings['device'] = 'wasm',
  loading: LoadOptions = {},
): Promise<TrainingSession> {
  // A saved run may come back to a browser that has lost its GPU.
  const options = { ...loading, executionProviders: [...new Set([device, 'wasm'])] };
  const { artifacts, source } = plan.model;
  return artifacts
    ? TrainingSession.create(artifacts, options)
    : TrainingSession.fromModel(source, trainingOptions(plan), options);
}

/** The same plan, starting from a checkpoint of its own. */
export function fromCheckpoint({ model, ...rest }: Plan, checkpoint: Blob): Plan {
  const artifacts = model.artifacts && { ...model.artifacts, checkpointState: checkpoint, checkpointData: undefined };
  return { ...rest, model: { ...model, artifacts, checkpoint } };
}
