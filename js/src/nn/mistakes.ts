// Reports a mistake under the name of the call that the user wrote, and not of those that it is made of.

/** The main entry's `GradletError` takes these for its own, and this entry need not carry that class. */
const MISTAKE = { name: 'GradletError', code: 2 };

function fail(message: string): never {
  throw Object.assign(new Error(message), MISTAKE);
}

let isInsideCall = false;

/** Runs `work`, and puts `label` before the message of any mistake. With `callsUser`, inner calls add their own. */
export function during<Result>(label: string, work: () => Result, callsUser = false): Result {
  if (isInsideCall) return work();
  isInsideCall = !callsUser;
  try {
    return work();
  } catch (error) {
    if ((error as Error)?.name === MISTAKE.name) fail(`${label}: ${(error as Error).message}`);
    throw error;
  } finally {
    isInsideCall = false;
  }
}

/** Makes each function in `owner` report its mistakes under its own name. */
export function labelled<Owner extends object>(owner: Owner): Owner {
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
    if (!value || name === 'constructor') continue;
    owner[name as keyof Owner] = function (this: unknown, ...args: unknown[]) {
      return during(name, () => value.apply(this, args));
    } as never;
  }
  return owner;
}

export function check(condition: unknown, message: string): asserts condition {
  if (!condition) fail(message);
}

/** An object literal, from any realm. */
export const isRecord = (value: unknown): value is Record<string, unknown> =>
  !!value && !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value);

/** Anything that a user may have passed, short enough for a message. */
export function show(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(show).join(', ').slice(0, 200)}]`;
  return typeof value === 'string' ? `'${value}'` : isRecord(value) ? 'an object' : String(value).slice(0, 99);
}

/** Fails with a sentence that says what `name` must be, and what it is. */
export function demand(condition: unknown, name: string, expected: string, given: unknown): asserts condition {
  if (!condition) fail(`The ${name} must be ${expected}, but it is ${show(given)}.`);
}
