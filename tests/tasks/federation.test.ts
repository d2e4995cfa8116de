// Trainers as nodes. The test stands in for FedAvg; tests/federated holds the protocol to a real SuperLink.
import { joinFederation } from 'gradlet/federated';
import { expect, test } from 'vitest';
import { array, message, startMockServer } from '../federated/mock-server.ts';
import { startNode, weightedMean } from '../federated/nodes.ts';
import { floats } from '../support/index.ts';
import { create, expectSameScores, MODELS, saved, tickets } from './support.ts';

const labels = ['delivery', 'account', 'billing'];
const classifier = (model = `${MODELS}/encoder`) => create('text-classification', model);

async function nodeOf(trainer, options) {
  const server = await startMockServer();
  server.handlers['push-messages'] = ({ tree }) => ({ objectsToPush: `${Buffer.from(tree)}`.match(/[0-9a-f]{64}/g) });
  const session = {
    prepare: (...args) => trainer.prepare(...args),
    getParameters: () => trainer.session.getParameters(),
  };
  return { server, trainer, ...startNode(server.url, session, options) };
}

const trainedNames = async ({ session }) =>
  (await session.listParameters()).filter(({ trainable }) => trainable).map(({ name }) => name);

/** The names in the last ArrayRecord that the node sent. */
function sentNames({ calls }) {
  const objects = calls.filter(({ name }) => name === 'push-object').map(({ content }) => `${Buffer.from(content)}`);
  return Object.keys(JSON.parse(objects.findLast((text) => text.startsWith('ArrayRecord')).split('\0')[1]));
}

test.each(['head', 'lora'])('with %s, nodes that each lack a class learn all three', async (method) => {
  const options = (own) => ({
    trainingData: tickets(16, 1, own),
    evaluationData: tickets(10, 2),
    epochs: 3,
    batchSize: 8,
    task: { labels, method, learningRate: 0.02 },
  });
  const nodes = [];
  for (const lacking of labels)
    nodes.push(await nodeOf(await classifier(), options(labels.filter((label) => label !== lacking))));
  const [first, rounds] = [nodes[0], 3];
  let shared = {};
  for (let round = 1; round <= rounds; round++) {
    for (const { server } of nodes) server.send(message(shared));
    const mean = weightedMean(await Promise.all(nodes.map((node) => node.reported(round))));
    const arrayOf = (name) => [name, array(floats(mean[name].data, mean[name].dims))];
    shared = Object.fromEntries(sentNames(first.server).map(arrayOf));
  }
  expect(Object.keys(shared)).toEqual(await trainedNames(first.trainer));
  first.server.send(message(shared), 'evaluate');
  const { accuracy, examples } = await first.reported(rounds + 1);
  expect([accuracy > 0.9, examples]).toEqual([true, 30]);
  expect(first.trainer.labels).toEqual(labels);
  expect((await first.trainer.evaluate(tickets(10, 2))).accuracy).toBeCloseTo(accuracy, 5);
  const again = await classifier(await saved(first.trainer));
  expectSameScores(await first.trainer.predict('my parcel is late'), await again.predict('my parcel is late'));
});

test('a generator sends only its adapter', async () => {
  const trainer = await create('text-generation', `${MODELS}/decoder`);
  const trainingData = [{ prompt: '2+2=', completion: '4' }];
  const before = await trainer.evaluate(trainingData);
  const node = await nodeOf(trainer, { trainingData, epochs: 5, task: { learningRate: 0.01 } });
  node.server.send(message({}));
  await node.reported(1);
  expect(sentNames(node.server)).toEqual((await trainedNames(trainer)).map(() => expect.stringMatching(/lora/i)));
  expect((await trainer.evaluate(trainingData)).loss).toBeLessThan(before.loss);
});

test('classes must be agreed beforehand', async () => {
  const [{ url }, trainer] = [await startMockServer(), await classifier()];
  const join = (task) => joinFederation(url, trainer, { trainingData: tickets(2), task });
  await expect(join({})).rejects.toThrow(/Give the option 'labels'/);
  await expect(join({ labels: ['account', 'billing'] })).rejects.toThrow(/delivery/);
});
