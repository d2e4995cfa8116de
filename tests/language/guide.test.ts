import { execFileSync } from 'node:child_process';
import { copyFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { guideCode } from '../support/guides.ts';
import { inRepository, temporaryFolder } from '../support/index.ts';
import { caseOf } from './support.ts';

test("the guide's model learns its answer", () => {
  const folder = temporaryFolder();
  copyFileSync(caseOf('qwen2', 'optimum', 'q4').path, `${folder}/model.onnx`);
  const library = JSON.stringify(inRepository('dist/gradlet.mjs'));
  writeFileSync(`${folder}/guide.mjs`, guideCode('language-models').replace("'gradlet'", library));
  const printed = execFileSync(process.execPath, ['guide.mjs'], { cwd: folder, encoding: 'utf8', env: {} });
  expect(printed).toMatch(/^101\n64\n23\nA step takes \d+ bytes/);
});
