import { ErrorCode, GradletError } from '../base/errors.js';

/** The server sent something that cannot be used. The message says nothing of the node's data, so the server may see it. */
export class BadMessage extends GradletError {}

export function damaged(what: string): BadMessage {
  return new BadMessage(ErrorCode.invalidProtobuf, `The server's message is damaged: ${what}.`);
}

export function oversized(what: string): BadMessage {
  return new BadMessage(ErrorCode.invalidProtobuf, `The server's message is too large: ${what}.`);
}

export function misfit(message: string): BadMessage {
  return new BadMessage(ErrorCode.invalidArgument, message);
}

/** Those send arrays without names, and read replies of another form. */
export function olderStrategy(): BadMessage {
  return misfit(
    "The server runs one of Flower's older strategies, from flwr.server.strategy. " +
      'A node needs one from flwr.serverapp.strategy, whose arrays have names.',
  );
}

/** What a failed call leaves the node to do. */
export type Remedy = 'repeat' | 'rejoin' | 'dropRound' | 'none';

export class CallFailure extends GradletError {
  readonly remedy: Remedy;
  /** Flower's number for the error, if the answer had one. */
  readonly flowerCode: unknown;

  constructor(remedy: Remedy, message: string, details: { flowerCode?: unknown; cause?: unknown } = {}) {
    super(ErrorCode.fail, message, details);
    this.remedy = remedy;
    this.flowerCode = details.flowerCode;
  }
}

export function callsFor(remedy: Remedy, error: unknown): error is CallFailure {
  return error instanceof CallFailure && error.remedy === remedy;
}

/** Text from the server, cut to a length that suits an error message. */
export function excerpt(text: unknown): string {
  const whole = String(text).replace(/\p{Cc}/gu, ' ');
  return whole.length > 200 ? `${whole.slice(0, 200)}…` : whole;
}
