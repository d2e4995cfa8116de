import { mkdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { findImportViolations, findLayerViolations } from '../../tools/layers.ts';
import { temporaryFolder } from '../support/index.ts';

test('the layer check reports an include that points upward, and no other', () => {
  const folder = temporaryFolder();
  mkdirSync(`${folder}/cpu`);
  writeFileSync(`${folder}/cpu/a.cpp`, '#include "base/error.h"\n#include <hwy/highway.h>\n#include "ir/graph.h"\n');
  expect(findLayerViolations(folder)).toEqual(['cpu/a.cpp may not include "ir/graph.h"']);
});

test('the import check reports an upward import and a cycle, also of types alone', () => {
  const folder = temporaryFolder();
  for (const layer of ['base', 'engine']) mkdirSync(`${folder}/${layer}`);
  writeFileSync(`${folder}/base/a.ts`, "import type { C } from '../engine/c.js';\nimport './b.js';\n");
  writeFileSync(`${folder}/base/b.ts`, "export type A = import('./a.js').A;\n");
  writeFileSync(`${folder}/engine/c.ts`, "import { Tensor } from 'onnxruntime-common';\n");
  expect(findImportViolations(folder)).toEqual([
    'base/a.ts may not import engine/c.ts',
    'base/a.ts > base/b.ts > base/a.ts is an import cycle',
  ]);
});
