// Passes nested options to the engine, which checks them and holds their defaults.
import { invalidArgument } from '../base/errors.js';
import type { Frame } from './frame.js';

const DEEPEST_NESTING = 8;

/** Returns a handle that lasts as long as the frame. Regular expressions are matched against `names`. */
export function writeOptionTree(frame: Frame, options: object, names: readonly string[] = []): number {
  const paths = new Map<unknown, readonly string[]>();

  function plain(value: unknown, path: readonly string[]): unknown {
    // JSON has no numbers that are not finite. The engine knows them as strings.
    if (typeof value === 'number' || typeof value === 'bigint')
      return Number.isFinite(Number(value)) ? Number(value) : String(value);
    if (typeof value === 'function' || typeof value === 'symbol' || path.length > DEEPEST_NESTING)
      throw invalidArgument(`The option '${path.join('.')}' must be plain data, with no functions or cycles.`);
    if (typeof value !== 'object' || value === null) return value;
    // Unlike `test`, `search` ignores the state that the flag g leaves behind.
    if (value instanceof RegExp)
      return { pattern: String(value), matches: names.filter((name) => name.search(value) >= 0) };
    return Symbol.iterator in value ? [...(value as Iterable<unknown>)] : { ...value };
  }

  const json = JSON.stringify(options, function (this: unknown, key, given) {
    const parent = paths.get(this);
    const path = parent ? [...parent, key] : [];
    const value = plain(given, path);
    paths.set(value, path);
    return value;
  });
  return frame.own('GradletReleaseOptions', frame.create('GradletParseOptions', json));
}
