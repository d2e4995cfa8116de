// Makes the committed models and artifacts again, and records other software's training on them.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { batchFor, RECORDED_STEPS } from './fixtures/batches.ts';
import { allParameters, lossOf, type Recording, readArtifacts, trainSteps } from './fixtures/replay.ts';
import { environment, installPeers } from './install.ts';
import { loadPeer } from './peer.ts';
import { root, run } from './process.ts';

const fixtures = join(root, 'tests/fixtures');
const models = join(root, 'build/fixtures');
const script = (name: string): string => join(root, 'tools/fixtures', name);

async function recordPeer(name: string): Promise<Recording> {
  const artifacts = readArtifacts(join(fixtures, name));
  // It refuses the generator's eval graph wherever that has batch normalisation.
  const canEvaluate = name !== 'cnn';
  if (!canEvaluate) delete artifacts.evalModel;
  if (name.endsWith('-sgd')) artifacts.optimizerModel = readFileSync(join(models, 'sgd_for_peer.onnx'));
  const session = await (await loadPeer()).TrainingSession.create(artifacts);
  const losses = await trainSteps(session, name);
  const evalLoss = canEvaluate ? lossOf(await session.runEvalStep(batchFor(name, RECORDED_STEPS))) : undefined;
  return { source: 'onnxruntime-web 1.19.2', losses, evalLoss, parameters: await allParameters(session) };
}

function recordPyTorch(python: string, name: string): Recording {
  const batches = Array.from({ length: RECORDED_STEPS + 1 }, (_, step) => batchFor(name, step));
  const input = JSON.stringify(batches, (_, value) => (value instanceof Float32Array ? [...value] : value));
  return JSON.parse(execFileSync(python, [script('record_unet.py')], { input, encoding: 'utf8' }));
}

export async function makeFixtures(): Promise<void> {
  installPeers();
  const python = join(environment('generator'), 'bin/python');
  mkdirSync(models, { recursive: true });
  run(python, [script('export.py'), models]);
  run(python, [script('generate.py'), models, root], { cwd: models });
  cpSync(join(models, 'demo.onnx'), join(root, 'examples/mnist/cnn.onnx'));

  // No other software draws our dropout masks, a nominal checkpoint has no weights, and checkpoints of past releases stay as they are.
  for (const name of readdirSync(fixtures).filter(
    (folder) => !['mlp-dropout', 'nominal', 'released'].includes(folder),
  )) {
    if (!name.includes('-')) cpSync(join(models, `${name}.onnx`), join(fixtures, name, 'model.onnx'));
    const recording = name === 'unet' ? recordPyTorch(python, name) : await recordPeer(name);
    const shortened = (_: string, value: unknown): unknown =>
      typeof value === 'number' ? Number(value.toPrecision(7)) : value;
    writeFileSync(join(fixtures, name, 'recording.json'), `${JSON.stringify(recording, shortened)}\n`);
  }
}
