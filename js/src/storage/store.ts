// Runs the storage's operations in the order asked for, and explains their failures.
import { ErrorCode, GradletError, messageOf } from '../base/errors.js';
import { isNode } from '../base/host.js';
import type { Backend, StoredFile } from './backend.js';
import { files } from './files.js';
import { indexedDb } from './indexed-db.js';
import { ignore } from './pieces.js';

const PLACE = isNode ? 'the disk' : "this site's storage quota";

let latest: Promise<unknown> = Promise.resolve();

function explain(action: string, cause: unknown): GradletError {
  if (cause instanceof GradletError) return cause;
  const { name, code } = cause as { name?: string; code?: unknown };
  const isFull = name === 'QuotaExceededError' || code === 'ENOSPC' || code === 'EDQUOT';
  const reason = isFull ? `${PLACE} is full. Any earlier checkpoint is unchanged` : messageOf(cause).replace(/\.$/, '');
  return new GradletError(ErrorCode.fail, `Cannot ${action}: ${reason}.`, { cause });
}

function enqueue<Result>(action: string, work: (backend: Backend) => Promise<Result>): Promise<Result> {
  const result = latest
    .then(() => work(isNode ? files : indexedDb))
    .catch((cause) => Promise.reject(explain(action, cause)));
  latest = result.then(ignore, ignore);
  return result;
}

async function named<Result>(verb: string, name: string, work: (backend: Backend) => Promise<Result>): Promise<Result> {
  if (typeof name !== 'string' || name === '')
    throw new TypeError("A checkpoint's name must be a string, and not empty.");
  return enqueue(`${verb} the checkpoint '${name}'`, work);
}

async function readWhole({ size, read }: StoredFile): Promise<Uint8Array> {
  const whole = new Uint8Array(size);
  let offset = 0;
  for await (const piece of read()) {
    whole.set(piece, offset);
    offset += piece.length;
  }
  return whole;
}

export const checkpointStore = {
  /** Fails if a checkpoint of `size` bytes is sure not to be kept. */
  async prepare(name: string, size = 0): Promise<void> {
    const room = await named('keep', name, (backend) => backend.prepare(name));
    if (size > room) {
      const reason = `${PLACE} is full. It takes ${size} bytes, and there is room for ${room}`;
      throw explain(`save the checkpoint '${name}'`, new Error(reason));
    }
  },
  /** `file` must not change meanwhile. */
  save: (name: string, file: Uint8Array | AsyncIterable<Uint8Array>) =>
    named('save', name, (backend) => backend.write(name, file)),
  read: <Result>(name: string, use: (file: StoredFile) => Promise<Result>) =>
    named('load', name, (backend) => backend.read(name, use)),
  load: (name: string) => named('load', name, (backend) => backend.read(name, readWhole)),
  delete: (name: string) => named('delete', name, (backend) => backend.remove(name)),
  list: (prefix: string) => enqueue('list the checkpoints', (backend) => backend.list(prefix)),
};
