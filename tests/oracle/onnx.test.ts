// The onnx package's operator cases, and its checker on our exports.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import {
  dropoutModel,
  expectClose,
  fixture,
  inRepository,
  openFixture,
  readArtifacts,
  temporaryFolder,
} from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

const page = readFileSync(inRepository('docs/operators.md'), 'utf8');
const supported = new Set([...page.matchAll(/\| default \| (.*) \|/g)].flatMap(([, names]) => names.split(', ')));
const cases = readCases('onnx_cases').filter(({ operators }) => operators.every((name) => supported.has(name)));

/** What a supported operator may still be refused for. The API reference lists the same limits. */
const LIMITS = [
  /is not a supported reduction/,
  /'tf_crop_and_resize' is not a supported/,
  /uses ONNX opset [1-6],/,
  /element type \d+ is not supported|unsupported element type/,
];

async function check({ model, inputs, outputs }) {
  const session = await InferenceSession.create(decodeBytes(model));
  const actual = await session.run(decodeTensors(inputs)).finally(() => session.release());
  for (const [name, expected] of Object.entries(decodeTensors(outputs))) {
    expect([actual[name].type, actual[name].dims]).toEqual([expected.type, expected.dims]);
    if (expected.type.startsWith('float')) expectClose(actual[name].data, expected.data, 1e-5, 1e-3);
    else expect(actual[name].data).toEqual(expected.data);
  }
}

test('the cases of supported operators pass, or are refused for a known limit', async () => {
  const failures = [];
  let passed = 0;
  for (const each of cases) {
    try {
      await check(each);
      passed++;
    } catch (error) {
      if (error.code !== 9 || !LIMITS.some((limit) => limit.test(error.message)))
        failures.push(`${each.name}: ${error.message}`);
    }
  }
  console.log(`${passed} of ${cases.length} cases passed.`);
  expect(failures).toEqual([]);
  expect(passed).toBeGreaterThan(1000);
});

test('exports pass onnx.checker, and keep their opset and symbolic sizes', async () => {
  const folder = temporaryFolder();
  const plain = await TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy' });
  const files = [await plain.exportModel(), await plain.exportModel(['hidden', 'output'])];
  for (const name of ['mlp-bce-clipped', 'mlp-dropout', 'cnn', 'unet', 'lstm', 'gru'])
    files.push(await (await openFixture(name)).exportModel());
  files.push(await (await TrainingSession.create(readArtifacts(fixture('mlp'), 'ort'))).exportModel());
  files.push(await (await openFixture('encoder')).exportModel());
  const paths = files.map((file, index) => {
    writeFileSync(`${folder}/${index}.onnx`, file);
    return `${folder}/${index}.onnx`;
  });
  const script = `
import onnx, sys
for model in map(onnx.load, sys.argv[1:]):
    onnx.checker.check_model(model, full_check=True)
    print(*(opset.version for opset in model.opset_import), *(value.type.tensor_type.shape.dim[0].dim_param for value in model.graph.input))`;
  const lines = execFileSync(process.env.GRADLET_PYTHON, ['-c', script, ...paths], { encoding: 'utf8' })
    .trim()
    .split('\n');
  expect(lines).toEqual([...Array(9).fill('17 batch'), '14 batch']);
});
