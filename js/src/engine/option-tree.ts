// Passes nested options to the engine, which checks them and holds their defaults.
import { invalidArgument } from '../base/errors.js';
import type { Frame } from './frame.js';

const DEEPEST_NESTING = 8;

/** Returns a handle that lasts as long as the frame. Regular expressions are matched against `names`. */
export function writeOptionTree(frame: Frame, options: object, names: readonly string[] = []): number {
  const handle = frame.own('GradletReleaseOptions', frame.create('GradletCreateOptions'));

  function write(path: readonly string[], value: unknown): void {
    const key = path.join('.');
    if (value === undefined || value === null) return;
    if (typeof value === 'string') {
      frame.call('GradletSetStringOption', handle, key, value);
    } else if (typeof value === 'number' || typeof value === 'boolean' || typeof value === 'bigint') {
      frame.call('GradletSetNumberOption', handle, key, Number(value));
    } else if (typeof value !== 'object' || path.length > DEEPEST_NESTING) {
      throw invalidArgument(`The option '${key}' must be plain data, with no functions or cycles.`);
    } else if (value instanceof RegExp) {
      // Unlike `test`, `search` ignores the state that the flag g leaves behind.
      write(path, { pattern: String(value), matches: names.filter((name) => name.search(value) >= 0) });
    } else {
      const list = Symbol.iterator in value ? [...(value as Iterable<unknown>)] : undefined;
      if (list !== undefined) write([...path, 'length'], list.length);
      // An object with no members still has to be seen, to be checked.
      else if (path.length > 0) write([...path, ''], true);
      for (const [member, item] of Object.entries(list ?? value)) write([...path, member], item);
    }
  }

  write([], options);
  return handle;
}
