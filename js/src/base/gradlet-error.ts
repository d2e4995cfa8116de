// This is a file of its own so that the build of gradlet/federated can put the main entry in its place.

/** A failure with a known cause. The call that threw it changed nothing, and the session is still usable. */
export class GradletError extends Error {
  override readonly name = 'GradletError';
  /** One of ONNX Runtime's error codes. */
  readonly code: number;
  /** What the engine blames, where it can tell: an option by its dotted key, or a number in the data. */
  readonly details?: { option?: string; input?: string; row?: number; batch?: number };

  constructor(code: number, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }

  /** gradlet/nn stands alone, and throws plain errors with this name and a code. They count as instances too. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass must keep the ordinary test.
    const isBase = this === GradletError;
    // biome-ignore lint/complexity/noThisInStatic: as above.
    return isBase ? value instanceof Error && value.name === 'GradletError' : super[Symbol.hasInstance](value);
  }
}
