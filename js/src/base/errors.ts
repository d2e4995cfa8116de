import { GradletError } from './gradlet-error.js';

export { GradletError };

/** ONNX Runtime's error codes. */
export const ErrorCode = {
  fail: 1,
  invalidArgument: 2,
  noSuchFile: 3,
  engineError: 5,
  runtimeException: 6,
  invalidProtobuf: 7,
  notImplemented: 9,
  invalidGraph: 10,
} as const;

export function invalidArgument(message: string): GradletError {
  return new GradletError(ErrorCode.invalidArgument, message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function quotedList(names: readonly string[]): string {
  return names.map((name) => `'${name}'`).join(', ') || 'none';
}

export function releasedError(method: string): GradletError {
  // The parts of fit are not methods that the user knows.
  return new GradletError(
    ErrorCode.fail,
    `Cannot call ${method.replace(/^fit.+/, 'fit')}: the session has been released.`,
  );
}

export function noEvalModelError(): GradletError {
  // Programs compare the whole message with this.
  return new GradletError(ErrorCode.fail, 'This training session has no evalModel loaded.');
}
