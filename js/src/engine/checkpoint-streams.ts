// Moves checkpoints into and out of the engine in pieces, so that no file is ever in memory whole.
import { ErrorCode, GradletError } from '../base/errors.js';
import { ignore, PIECE_SIZE, split } from '../storage/pieces.js';
import { type Loading, readSource, relatedLocation, streamSource } from '../storage/source.js';
import { checkpointStore } from '../storage/store.js';
import type { EngineModule } from '../types/engine-module.js';
import type { Source } from '../types/source.js';
import type { LoadCheckpointOptions } from '../types/training-options.js';
import { Frame } from './frame.js';

type Allowed = LoadCheckpointOptions['allowMismatch'];

/** Does `work` on a session. On a GPU it is repeated until it has all that it waits for. */
export type OnSession = <Result>(work: (frame: Frame, session: number) => Result) => Result | Promise<Result>;

/** These methods of a session take many ticks, during which it must not change. They queue their own work for a GPU. */
export const isTransfer = (method: string): boolean => method === 'saveCheckpointAs' || method === 'loadCheckpointFrom';

function createCheckpoint(frame: Frame, allowed: Allowed = false, keepsValues = false): number {
  if (typeof allowed !== 'boolean' && !Array.isArray(allowed))
    throw new TypeError("'allowMismatch' must be a boolean or an array of strings.");
  return frame.create('GradletCreateCheckpoint', allowed === true ? 'all' : String(allowed || ''), keepsValues);
}

/** Returns whether the checkpoint is an outline, whose elements go straight into the session that takes it. */
function append(frame: Frame, checkpoint: number, piece: Uint8Array): boolean {
  const [isOutline] = frame.results(1, (flag) =>
    frame.call('GradletAppendToCheckpoint', checkpoint, frame.copyBytes(piece), piece.length, flag),
  );
  return Boolean(isOutline);
}

const end = (frame: Frame, checkpoint: number): void => frame.call('GradletEndCheckpoint', checkpoint, 0, 0);

/** The first pass checks all of the file, so that a damaged one changes nothing. The second copies it. */
export function loadFromBytes(frame: Frame, session: number, file: Uint8Array, allowed: Allowed): void {
  const checkpoint = frame.own('OrtTrainingReleaseCheckpoint', createCheckpoint(frame, allowed));
  const pass = (): boolean => {
    let isOutline = false;
    for (const piece of split(file)) isOutline = frame.nested((inner) => append(inner, checkpoint, piece));
    end(frame, checkpoint);
    return isOutline;
  };
  const isOutline = pass();
  frame.call('GradletLoadCheckpoint', session, checkpoint);
  if (isOutline) pass();
}

/** The same for a checkpoint that is kept under `name`. Returns whether there is one. */
export async function loadFromStore(onSession: OnSession, name: string, allowed: Allowed): Promise<boolean> {
  const checkpoint = await onSession((frame) => createCheckpoint(frame, allowed));
  try {
    const found = await checkpointStore.read(name, async ({ read }) => {
      const pass = async (): Promise<boolean> => {
        let isOutline = false;
        for await (const piece of read()) isOutline = await onSession((frame) => append(frame, checkpoint, piece));
        await onSession((frame) => end(frame, checkpoint));
        return isOutline;
      };
      const isOutline = await pass();
      await onSession((frame, session) => frame.call('GradletLoadCheckpoint', session, checkpoint));
      return isOutline ? pass() : true;
    });
    return found ?? false;
  } finally {
    await onSession((frame) => frame.own('OrtTrainingReleaseCheckpoint', checkpoint));
  }
}

/** `open` returns a GradletFiles of one file. */
export async function saveToStore(
  onSession: OnSession,
  name: string,
  open: (frame: Frame, session: number) => number,
): Promise<void> {
  const files = await onSession(open);
  // The engine's pieces have any size, and the storage wants equal ones.
  const buffer = new Uint8Array(PIECE_SIZE);
  let [filled, address, left] = [0, 0, 0];
  function fill(frame: Frame): void {
    const words = frame.allocate(8);
    while (filled < PIECE_SIZE) {
      if (left === 0) {
        frame.call('GradletReadFile', files, 0, words, words + 4);
        [address = 0, left = 0] = frame.readWords(words, 2);
        if (left === 0) return;
      }
      const count = Math.min(left, PIECE_SIZE - filled);
      buffer.set(frame.bytesAt(address, count), filled);
      [filled, address, left] = [filled + count, address + count, left - count];
    }
  }
  async function* read(): AsyncGenerator<Uint8Array> {
    for (await onSession(fill); filled > 0; await onSession(fill)) {
      yield buffer.subarray(0, filled);
      filled = 0;
    }
  }
  try {
    await checkpointStore.save(name, read());
  } finally {
    await onSession((frame) => frame.own('GradletReleaseFiles', files));
  }
}

/** A checkpoint that a session is made from. */
export class StartingCheckpoint {
  handle = 0;
  readonly #source: Source;
  readonly #loading: Loading;
  readonly #pieces: AsyncGenerator<Uint8Array>;
  #module: EngineModule | undefined;
  #hasEnded = false;

  constructor(source: Source, loading: Loading) {
    this.#source = source;
    this.#loading = loading;
    this.#pieces = streamSource(source, 'checkpoint', loading);
  }

  /** Reads as much as making a session takes: with `keepsValues` all, and otherwise only the outline if there is one. */
  async start(engine: Promise<EngineModule>, allowed: Allowed, keepsValues: boolean, sideFile?: Source): Promise<void> {
    // The download starts while the engine does.
    const [module, first] = await Promise.all([engine, this.#pieces.next()]);
    this.#module = module;
    this.handle = Frame.use(module, (frame) => createCheckpoint(frame, allowed, keepsValues));
    for (let next = first; !next.done; next = await this.#pieces.next()) {
      const piece = next.value;
      if (Frame.use(module, (frame) => append(frame, this.handle, piece))) return;
    }
    this.#hasEnded = true;
    try {
      Frame.use(module, (frame) => end(frame, this.handle));
    } catch (error) {
      const source = sideFile ?? relatedLocation(this.#source, this.#loading, (path) => `${path}.data`);
      if (!(error instanceof GradletError && error.code === ErrorCode.noSuchFile) || source === undefined) throw error;
      const data = await readSource(source, "checkpoint's side file", this.#loading);
      Frame.use(module, (frame) => frame.call('GradletEndCheckpoint', this.handle, frame.copyBytes(data), data.length));
    }
  }

  /** Reads the rest into the session that has been made from it. */
  async finish(onSession: OnSession): Promise<void> {
    if (this.#hasEnded) return;
    for await (const piece of this.#pieces) await onSession((frame) => append(frame, this.handle, piece));
    await onSession((frame) => end(frame, this.handle));
  }

  release(): void {
    this.#module?._OrtTrainingReleaseCheckpoint(this.handle);
    this.#pieces.return(undefined).catch(ignore);
  }
}
