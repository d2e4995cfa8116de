import { bytesOf, isBuffer } from '../base/arrays.js';
import { invalidArgument } from '../base/errors.js';
import { isCheckpoint } from './backend.js';
import { checkpointStore } from './store.js';

/** Checkpoints kept by name in the browser's own storage. Under Node a name is a file's path. */
export const checkpoints = {
  /** Keeps what `saveCheckpoint` gave. If the save fails or is cut short, the earlier one of that name stays whole. */
  async save(name: string, checkpoint: Uint8Array | ArrayBufferLike): Promise<void> {
    if (!ArrayBuffer.isView(checkpoint) && !isBuffer(checkpoint)) {
      throw new TypeError(
        "'checkpoint' must be a Uint8Array or an ArrayBuffer, as from `await session.saveCheckpoint()`.",
      );
    }
    if (!isCheckpoint(bytesOf(checkpoint)))
      throw invalidArgument(`The bytes given for '${name}' are not a checkpoint.`);
    return checkpointStore.save(name, bytesOf(checkpoint).slice());
  },

  /** `undefined` if there is none, which `fromModel` takes as no `checkpointState`. */
  load(name: string): Promise<Uint8Array<ArrayBuffer> | undefined> {
    return checkpointStore.load(name) as Promise<Uint8Array<ArrayBuffer> | undefined>;
  },

  /** The names that start with `prefix`, sorted. Under Node, only those in the folder that the prefix names. */
  async list(prefix = ''): Promise<string[]> {
    if (typeof prefix !== 'string') throw new TypeError("'prefix' must be a string.");
    return checkpointStore.list(prefix);
  },

  /** Does nothing if there is none. */
  delete(name: string): Promise<void> {
    return checkpointStore.delete(name);
  },
};
