import { mkdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { findLayerViolations } from '../../tools/layers.ts';
import { temporaryFolder } from '../support/index.ts';

test('the layer check reports an include that points upward, and no other', () => {
  const folder = temporaryFolder();
  mkdirSync(`${folder}/cpu`);
  writeFileSync(`${folder}/cpu/a.cpp`, '#include "base/error.h"\n#include <hwy/highway.h>\n#include "ir/graph.h"\n');
  expect(findLayerViolations(folder)).toEqual(['cpu/a.cpp may not include "ir/graph.h"']);
});
