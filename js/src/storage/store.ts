// Runs the storage's operations in the order asked for, and explains their failures.
import { ErrorCode, GradletError, messageOf } from '../base/errors.js';
import { isNode } from '../base/host.js';
import type { Backend } from './backend.js';
import { files } from './files.js';
import { indexedDb } from './indexed-db.js';

let latest: Promise<unknown> = Promise.resolve();

function explain(action: string, cause: unknown): GradletError {
  const { name, code } = cause as { name?: string; code?: unknown };
  const isFull = name === 'QuotaExceededError' || code === 'ENOSPC' || code === 'EDQUOT';
  const reason = isFull
    ? `${isNode ? 'the disk' : "this site's storage quota"} is full. Any earlier checkpoint is unchanged`
    : messageOf(cause).replace(/\.$/, '');
  return new GradletError(ErrorCode.fail, `Cannot ${action}: ${reason}.`, { cause });
}

function enqueue<Result>(action: string, work: (backend: Backend) => Promise<Result>): Promise<Result> {
  const result = latest
    .then(() => work(isNode ? files : indexedDb))
    .catch((cause) => Promise.reject(explain(action, cause)));
  latest = result.then(ignore, ignore);
  return result;
}

function ignore(): void {}

async function named<Result>(verb: string, name: string, work: (backend: Backend) => Promise<Result>): Promise<Result> {
  if (typeof name !== 'string' || name === '')
    throw new TypeError("A checkpoint's name must be a string, and not empty.");
  return enqueue(`${verb} the checkpoint '${name}'`, work);
}

export const checkpointStore = {
  prepare: (name: string) => named('keep', name, (backend) => backend.prepare(name)),
  /** `file` must fill its buffer, and not change meanwhile. */
  save: (name: string, file: Uint8Array) => named('save', name, (backend) => backend.write(name, file)),
  load: (name: string) => named('load', name, (backend) => backend.read(name)),
  delete: (name: string) => named('delete', name, (backend) => backend.remove(name)),
  list: (prefix: string) => enqueue('list the checkpoints', (backend) => backend.list(prefix)),
};
