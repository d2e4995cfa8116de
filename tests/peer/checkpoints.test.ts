// ONNX Runtime opens our checkpoints, whatever we add to them.
import { checkpoints } from 'gradlet';
import { expect, test } from 'vitest';
import { loadPeer } from '../../tools/peer.ts';
import { dataset } from '../support/datasets.ts';
import {
  allParameters,
  expectClose,
  fixture,
  openFixture,
  readArtifacts,
  temporaryFolder,
  trainSteps,
} from '../support/index.ts';

test("the old build resumes from a checkpoint of fit that holds early stopping's best weights", async () => {
  const [session, checkpoint, stopper] = [await openFixture('mlp'), `${temporaryFolder()}/run`, new AbortController()];
  const onStep = ({ epoch }) => epoch === 2 && stopper.abort('enough');
  const options = { epochs: 3, batchSize: 4, validation: dataset(5), earlyStopping: { patience: 5 } };
  await expect(session.fit(dataset(12), { ...options, checkpoint, onStep, signal: stopper.signal })).rejects.toBe(
    'enough',
  );
  const checkpointState = await checkpoints.load(checkpoint);
  expect(Buffer.from(checkpointState).includes('gradlet.best')).toBe(true);

  const peer = await (await loadPeer()).TrainingSession.create({ ...readArtifacts(fixture('mlp')), checkpointState });
  const ours = await openFixture('mlp', { checkpointState });
  expect(await allParameters(peer)).toEqual(await allParameters(ours));
  expectClose(await trainSteps(peer, 'mlp', 0, 5), await trainSteps(ours, 'mlp', 0, 5), 1e-5);
});
