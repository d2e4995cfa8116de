// The WebAssembly engines on an arm64 Node, under qemu. Relaxed SIMD may give other results there than on x86.
import { expect, test } from 'vitest';
import { MAIN, recorded, SLOW, useProject } from '../hosts/app.ts';
import { run } from '../support/install.ts';

const project = useProject({}, { 'main.js': MAIN });
const node = JSON.parse(process.env.GRADLET_ARM64_NODE);

test.each([
  ['plain', 1, []],
  ['relaxed-threads', 2, ['--experimental-wasm-relaxed-simd']],
])('%s', { timeout: SLOW }, (variant, threads, flags) => {
  const printed = run(project.folder, process.env, ...node, ...flags, 'main.js', threads, 'here');
  expect(JSON.parse(printed)).toEqual(recorded(variant, ['here']));
});
