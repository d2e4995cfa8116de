// What every host runs: the recorded steps of a CNN, broken by a save. Bundlers compile this file as an app's own.
import { checkpoints, env, Tensor, TrainingSession } from 'gradlet';
import batches from './batches.js';

const feedsOf = ([input, labels]) => ({ input: new Tensor(...input), labels: new Tensor(...labels) });

async function train(base, steps, checkpointState = `${base}checkpoint`) {
  const session = await TrainingSession.create({
    checkpointState,
    trainModel: `${base}training_model.onnx`,
    evalModel: `${base}eval_model.onnx`,
    optimizerModel: `${base}optimizer_model.onnx`,
  });
  const losses = [];
  for (const batch of steps) losses.push(Object.values(await session.step(feedsOf(batch)))[0].data[0]);
  return { session, losses };
}

async function trainSaveAndResume(base) {
  const first = await train(base, batches.slice(0, 5));
  await checkpoints.save('half', await first.session.saveCheckpoint());
  await first.session.release();
  const { session, losses } = await train(base, batches.slice(5), await checkpoints.load('half'));
  await session.fit(feedsOf(batches[0]), { epochs: 1, checkpoint: 'fitted' });
  await session.release();
  const saved = await checkpoints.list('fitted');
  for (const name of ['half', 'fitted']) await checkpoints.delete(name);
  return { losses: [...first.losses, ...losses], saved, variant: env.wasm.variant };
}

/** `base` is the address or the folder of the artifacts. Each of `places` is `worker` or `here`. */
export async function runScenario(base, numThreads, places = ['worker', 'here']) {
  const outcome = { warnings: [] };
  console.warn = (line) => outcome.warnings.push(String(line));
  for (const place of places) {
    Object.assign(env.wasm, { numThreads, proxy: place === 'worker' });
    outcome[place] = await trainSaveAndResume(base).catch(String);
  }
  return outcome;
}
