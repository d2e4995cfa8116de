/** The builds of the engine: plain or relaxed SIMD, each with and without threads. */
export const VARIANTS = ['plain', 'plain-threads', 'relaxed', 'relaxed-threads'] as const;

export type Variant = (typeof VARIANTS)[number];

/** The text that a build's .wasm file ends with. */
export function engineMark(version: string, variant: Variant): string {
  return `gradlet ${version} ${variant}`;
}
