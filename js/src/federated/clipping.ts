// The node's part in differential privacy with client-side clipping.
import { misfit } from './failures.js';
import type { Weights } from './weights.js';

/** Scales the change from `received` to `trained` down to an L2 norm of at most `limit`, over all arrays together. */
export function clipUpdate(
  trained: Weights,
  received: Weights,
  limit: number,
): { weights: Weights; isClipped: boolean } {
  let squares = 0;
  const pairs = [...trained].map(([binding, after]) => {
    const before = received.get(binding)?.data;
    if (before === undefined) {
      throw misfit(
        `The server asks for a clipped update, but did not send '${binding.serverName}', which training changes. ` +
          "Send it, or name it in 'exclude'.",
      );
    }
    for (let i = 0; i < before.length; i++) squares += ((after.data[i] as number) - (before[i] as number)) ** 2;
    return { binding, before, after };
  });
  const scale = limit / Math.sqrt(squares);
  if (!(scale < 1)) return { weights: trained, isClipped: false };
  const clipped = pairs.map(({ binding, before, after }) => {
    const data = before.map((value, i) => value + scale * ((after.data[i] as number) - value));
    return [binding, { dims: after.dims, data }] as const;
  });
  return { weights: new Map(clipped), isClipped: true };
}
