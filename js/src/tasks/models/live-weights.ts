// Follows the weights of a session that a user may change, and carries them to another session of the same structure.
import { warnOnce } from '../../base/env.js';
import { type Tensor, TrainingSession } from '../../index.js';

const WRITERS = [
  'fit',
  'step',
  'runTrainStep',
  'runOptimizerStep',
  'setParameters',
  'loadParametersBuffer',
  'loadCheckpoint',
  'loadCheckpointFrom',
  'loadAdapter',
] as const;

/** `onWrite` hears of each call that may change the weights. */
export function watchWrites(session: TrainingSession, onWrite: (method: (typeof WRITERS)[number]) => void): void {
  for (const name of WRITERS) {
    const method = session[name];
    const value = (...args: unknown[]): unknown => {
      onWrite(name);
      return Reflect.apply(method, session, args);
    };
    Object.defineProperty(session, name, { value, writable: true, configurable: true });
  }
}

const plainAdapterOf = (session: TrainingSession): ReturnType<TrainingSession['exportAdapter']> =>
  TrainingSession.prototype.exportAdapter.call(session);

/** Only one who exports the adapter needs to hear that it lacks the training that is merged into the base. */
export function warnOnAdapterExport(session: TrainingSession): void {
  session.exportAdapter = () => {
    warnOnce(
      'This adapter lacks the earlier training, which is merged into the weights beneath it, so it does not fit the ' +
        "original model. The trainer's save() keeps everything.",
    );
    return plainAdapterOf(session);
  };
}

function areEqual(...tensors: Tensor[]): boolean {
  const [one, other] = tensors.map(({ data }) => {
    const { buffer, byteOffset, byteLength } = data as ArrayBufferView;
    return new Uint8Array(buffer, byteOffset, byteLength);
  }) as [Uint8Array, Uint8Array];
  for (let at = 0; at < one.length; at++) if (one[at] !== other[at]) return false;
  return true;
}

/** The parameters of `session` that differ in `other`. They come one at a time, as all may not fit in memory. */
async function* differences(session: TrainingSession, other: TrainingSession): AsyncGenerator<[string, Tensor]> {
  for (const { name } of await session.listParameters()) {
    const read = async (from: TrainingSession): Promise<Tensor> => (await from.getParameters([name]))[name] as Tensor;
    const value = await read(session);
    if (!areEqual(value, await read(other))) yield [name, value];
  }
}

export async function differBelowHead(session: TrainingSession, other: TrainingSession): Promise<boolean> {
  for await (const [name] of differences(session, other)) if (!name.startsWith('head.')) return true;
  return false;
}

/** An adapter that was loaded has an alpha of its own, which only its files can carry. */
export async function carryWeights(from: TrainingSession, to: TrainingSession, hasOwnAlpha: boolean): Promise<void> {
  if (hasOwnAlpha) await to.loadAdapter(await plainAdapterOf(from));
  for await (const [name, value] of differences(from, to)) await to.setParameters({ [name]: value });
}
