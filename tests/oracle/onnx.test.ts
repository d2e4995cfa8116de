// The onnx package's operator cases, and its checker on our exports.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { dropoutModel, fixture, openFixture, readArtifacts, temporaryFolder } from '../support/index.ts';
import { testOperatorCases } from './operator-cases.ts';

testOperatorCases((model) => InferenceSession.create(model));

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
