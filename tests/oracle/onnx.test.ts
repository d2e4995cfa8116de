// The onnx package's operator cases, and its checker on our exports.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { dropoutModel, expectClose, fixture, openFixture, readArtifacts, temporaryFolder } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

const cases = readCases('onnx_cases');

/** What a case may be refused for. The API reference lists the same limits. */
const LIMITS = [
  /^ {2}ai\.onnx\.(ml|preview)\./m,
  /^ {2}(ImageDecoder|TfIdfVectorizer) /m,
  /uses ONNX opset [1-6],/,
  /the element type 1[45] is not supported/,
];

async function check(session, { inputs, outputs, types }) {
  const actual = await session.run(decodeTensors(inputs)).finally(() => session.release());
  // Rounding to 16 bits after each step or only at the end makes a difference of a few last places.
  const [absolute, relative] = types.some((type) => type.endsWith('float16')) ? [2e-3, 1e-2] : [1e-5, 1e-3];
  for (const [name, expected] of Object.entries(decodeTensors(outputs))) {
    expect([actual[name].type, actual[name].dims]).toEqual([expected.type, expected.dims]);
    if (expected.type.startsWith('float')) expectClose(actual[name].data, expected.data, absolute, relative);
    else expect(actual[name].data).toEqual(expected.data);
  }
}

test.each([
  ['of plain tensors', false],
  ['of sequences, optional values and narrow types', true],
])('the cases %s pass, or are refused at load for a known limit', async (_, isWrapped) => {
  const chosen = cases.filter((each) => each.isWrapped === isWrapped);
  const failures = [];
  let passed = 0;
  for (const each of chosen) {
    const note = (error) => void failures.push(`${each.name}: ${error.message}`);
    const session = await InferenceSession.create(decodeBytes(each.model)).catch((error) => {
      if (error.code !== 9 || !LIMITS.some((limit) => limit.test(error.message))) note(error);
    });
    if (session) await check(session, each).then(() => passed++, note);
  }
  console.log(`${passed} of ${chosen.length} cases passed.`);
  expect(failures).toEqual([]);
  expect(passed / chosen.length).toBeGreaterThan(0.95);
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
