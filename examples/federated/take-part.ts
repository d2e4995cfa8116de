// What a tab and a Node process both do: train on their share until the server's last round.
import { TrainingSession } from 'gradlet';
import { type FederationOptions, joinFederation } from 'gradlet/federated';
import type { Share } from './share.ts';

/** Returns the session, which then holds the shared model. */
export async function takePart(
  site: string,
  { trainingData, evaluationData }: Share,
  { onStatus, onRound }: Pick<FederationOptions, 'onStatus' | 'onRound'>,
): Promise<TrainingSession> {
  const session = await TrainingSession.fromModel(new URL('model.onnx', site), {
    loss: 'crossEntropy',
    optimizer: { type: 'sgd' },
  });
  const leave = new AbortController();
  await joinFederation(site, session, {
    trainingData,
    evaluationData,
    signal: leave.signal,
    onStatus,
    onRound(report) {
      onRound?.(report);
      if (report.type === 'evaluate' && report.round === report.config['num-rounds']) leave.abort();
    },
  });
  return session;
}
