// Checks of the arguments that never reach the engine.
import { warnOnce } from './env.js';
import { invalidArgument, quotedList } from './errors.js';

export function requireObject(value: unknown, name: string): void {
  if (typeof value !== 'object' || value === null) throw new TypeError(`'${name}' must be an object.`);
}

export function requireNames(names: readonly string[]): void {
  if (!Array.isArray(names) || names.some((name) => typeof name !== 'string')) {
    throw new TypeError('Names must be strings, and several go in an array.');
  }
}

function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (const letter of from) {
    const above = row;
    row = [(above[0] as number) + 1];
    for (let i = 0; i < to.length; i++) {
      const [diagonal = 0, up = 0] = above.slice(i, i + 2);
      row.push(Math.min(up + 1, (row[i] as number) + 1, diagonal + Number(letter !== to[i])));
    }
  }
  return row[to.length] as number;
}

/** The one of `known` that `name` may be a misspelling of. */
function nearName(name: string, known: readonly string[]): string | undefined {
  const distance = (other: string): number => editDistance(name.slice(0, 64).toLowerCase(), other.toLowerCase());
  return known.filter((other) => distance(other) <= other.length / 3).sort((a, b) => distance(a) - distance(b))[0];
}

export function requireOptions(options: object, name: string, known: readonly string[]): void {
  requireObject(options, name);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  const near = nearName(unknown, known);
  throw invalidArgument(
    `There is no option '${unknown}'. ${near ? `Did you mean '${near}'?` : `The options are ${quotedList(known)}.`}`,
  );
}

/** ONNX Runtime ignores keys that it does not know, so programs may have some. A near miss earns a warning. */
export function warnOfMisspellings(options: object, known: readonly string[]): void {
  for (const key of Object.keys(options).filter((name) => !known.includes(name))) {
    const near = nearName(key, known);
    if (near) warnOnce(`The option '${key}' is ignored. Did you mean '${near}'?`);
  }
}

/** Options that are not set pass. */
export function requireTypes<Options>(
  options: Options,
  type: 'boolean' | 'function',
  ...names: (keyof Options & string)[]
): void {
  const wrong = names.find((name) => !['undefined', type].includes(typeof options[name]));
  if (wrong !== undefined) throw new TypeError(`'${wrong}' must be a ${type}.`);
}

export function requireCount(value: unknown, name: string): void {
  if (value === undefined || (Number.isSafeInteger(value) && (value as number) >= 1)) return;
  const shown = typeof value === 'string' ? `the string '${value}'` : String(value);
  throw invalidArgument(`The option '${name}' must be a whole number of at least 1, but it is ${shown}.`);
}

export function requireSignal(signal: AbortSignal | undefined): void {
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function') {
    throw new TypeError("'signal' must be an AbortSignal, such as an AbortController's `signal`.");
  }
}
