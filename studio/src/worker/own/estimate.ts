// A forecast of a run of a user's own model, from a timed step on the processor.
import type { TrainingSession } from 'gradlet';
import type { Estimate } from '../../common/messages.ts';
import { OWN_DEFAULTS } from '../../project/project.ts';
import type { Recipe } from '../../project/schema.ts';
import { BASE_MEMORY, SECONDS_TO_DECODE } from '../device.ts';
import { type Dataset, datasetFor, dimsByInput } from './dataset.ts';
import type { Setup } from './setup.ts';
import { SCORING_SHARE } from './testing.ts';

/** A step on a few rows tells the pace, unless it is so short that its overhead counts. */
const [TIMED_ROWS, LEAST_TIMED_MILLISECONDS] = [2, 20];

async function millisecondsForRow(session: TrainingSession, { training }: Dataset, count: number): Promise<number> {
  const rows = training.rows.slice(0, count);
  // The first step compiles.
  await session.runTrainStep(training.batch(rows));
  const start = performance.now();
  await session.runTrainStep(training.batch(rows));
  return (performance.now() - start) / rows.length;
}

export async function estimateRun(setup: Setup, recipe: Recipe, session: TrainingSession): Promise<Estimate> {
  const dataset = await datasetFor(setup, recipe, session);
  const { training, heldOut, batchSize, isFixed } = dataset;
  let pace = await millisecondsForRow(session, dataset, isFixed ? batchSize : TIMED_ROWS);
  if (pace * TIMED_ROWS < LEAST_TIMED_MILLISECONDS) pace = await millisecondsForRow(session, dataset, batchSize);
  const { total } = await session.estimateMemory(
    dimsByInput(training.batch(training.rows.slice(0, batchSize)), setup.inputs),
  );
  const seen =
    (recipe.settings.epochs ?? OWN_DEFAULTS.epochs) * training.rows.length * (1 + SCORING_SHARE) + heldOut.rows.length;
  const dataBytes = [...new Set([...training.inputs, ...heldOut.inputs])].reduce(
    (sum, { values }) => sum + values.byteLength,
    0,
  );
  const seconds = 1 + (seen * pace) / 1000 + SECONDS_TO_DECODE * (setup.source.examples?.length ?? 0);
  return { downloadBytes: 0, seconds, memoryBytes: BASE_MEMORY + total + dataBytes };
}
