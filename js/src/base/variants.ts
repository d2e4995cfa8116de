/** The builds of the engine for the CPU: plain or relaxed SIMD, each with and without threads. */
export const VARIANTS = ['plain', 'plain-threads', 'relaxed', 'relaxed-threads'] as const;

export type Variant = (typeof VARIANTS)[number];

export type Build = Variant | 'webgpu';

export const BUILDS: readonly Build[] = [...VARIANTS, 'webgpu'];

/** The text that a build's .wasm file ends with. */
export function engineMark(version: string, variant: Build): string {
  return `gradlet ${version} ${variant}`;
}
