// Reads the tasks of a cursor. gradlet.h describes them, under GradletTask.
import type { Frame } from './frame.js';

/** In the order of their numbers. */
const KINDS = ['done', 'train', 'validate', 'checkValidation', 'reportStep', 'reportEpoch', 'save'] as const;
/** The members of the struct: these 64-bit integers after the kind, then two doubles and a pointer. */
const COUNTS = [
  'epoch',
  'epochs',
  'step',
  'steps',
  'examples',
  'firstBatch',
  'batchCount',
  'batchSize',
  'rowCount',
  'isSaved',
] as const;

export interface Task extends Record<(typeof COUNTS)[number], number> {
  kind: (typeof KINDS)[number];
  loss: number;
  rows: Uint32Array;
}

export type StepLoss = Pick<Task, 'epoch' | 'step' | 'examples' | 'loss'>;

/** These methods of a session may leave steps in flight on a GPU, and begin while there are some. */
export const overlapsSteps = (method: string): boolean => method === 'fitFinish' || method === 'fitLosses';

export function readTask(frame: Frame, cursor: number): Task {
  const lossAt = 8 * (1 + COUNTS.length);
  const address = frame.allocate(lossAt + 24);
  frame.call('GradletGetTask', cursor, address);
  const struct = new DataView(frame.bytesAt(address, lossAt + 24).slice().buffer);
  const countAt = (index: number): number => Number(struct.getBigInt64(8 * index, true));
  const task = Object.fromEntries(COUNTS.map((name, index) => [name, countAt(index + 1)])) as unknown as Task;
  task.kind = KINDS[countAt(0)] as Task['kind'];
  task.loss = struct.getFloat64(lossAt, true);
  task.rows = new Uint32Array(frame.bytesAt(struct.getUint32(lossAt + 16, true), 4 * task.rowCount).slice().buffer);
  return task;
}
