// Soft labels, weighted losses and the contrastive loss, against the same in PyTorch.
import { TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';
import { beforeAll, expect, test } from 'vitest';
import { expectClose, floats, gradientsOn, ints, randomFloats, seededRandom } from '../support/index.ts';
import { decodeTensors } from './cases.ts';
import { askPython, encodeTensors } from './python.ts';

const random = seededRandom(5);
const weights = floats([0.5, 0, 2, 1]);
const classes = { x: randomFloats(random, [4, 3], -3, 3), labels: ints([2, 0, -100, 1]), weights };
const soft = { x: classes.x, labels: randomFloats(random, [4, 3], 0, 0.7) };
const tokens = { x: randomFloats(random, [4, 2, 3]), labels: ints([0, 1, 2, 2, 1, -100, 1, 0], [4, 2]), weights };
const values = { x: classes.x, target: soft.labels, weights };
const pairs = { x: randomFloats(random, [8, 5]) };

const CLASS_WEIGHTS = 'torch.tensor([1., 2, 3])';
const NONE = "reduction='none'";
const weightedRows = (loss) => `(${loss}(x, target, ${NONE}).mean(1) * weights).sum() / weights.sum()`;
/** sentence-transformers' MultipleNegativesRankingLoss with its cos_sim. Its scale is 1 over the temperature. */
const ranking = (scale, options = '') =>
  `F.cross_entropy(torch.mm(F.normalize(x[0::2], p=2, dim=1), F.normalize(x[1::2], p=2, dim=1).transpose(0, 1)) * ${scale}, torch.arange(4), ${options})`;

// biome-ignore format: one line for each case
const CASES = [
  ['F.cross_entropy(x, labels)', 'crossEntropy', soft],
  [`F.cross_entropy(x, labels, ${CLASS_WEIGHTS}, label_smoothing=0.2)`, { type: 'crossEntropy', weight: [1, 2, 3], labelSmoothing: 0.2 }, soft],
  ['F.cross_entropy(x.transpose(1, 2), labels.transpose(1, 2))', { type: 'crossEntropy', classAxis: -1 }, { x: tokens.x, labels: randomFloats(random, [4, 2, 3], 0, 1) }],
  [`(F.cross_entropy(x, labels, ${NONE}) * weights).sum() / weights.sum()`, { type: 'crossEntropy', weighted: true }, { ...soft, weights }],
  [`(F.cross_entropy(x, labels, ${NONE}) * weights).sum() / weights[labels >= 0].sum()`, { type: 'crossEntropy', weighted: true }, classes],
  [`(F.cross_entropy(x, labels, ${CLASS_WEIGHTS}, label_smoothing=0.1, ${NONE}) * weights).sum() / (weights * (labels + 1))[labels >= 0].sum()`, { type: 'crossEntropy', weighted: true, weight: [1, 2, 3], labelSmoothing: 0.1 }, classes],
  [`(F.cross_entropy(x[:, 0], labels[:, 1], ${NONE}) * weights).sum() / weights[labels[:, 1] >= 0].sum()`, { type: 'causalLanguageModel', weighted: true }, tokens],
  [weightedRows('F.mse_loss'), { type: 'mse', weighted: true }, values],
  [weightedRows('F.l1_loss'), { type: 'l1', weighted: true }, values],
  [weightedRows('F.huber_loss'), { type: 'huber', weighted: true }, values],
  [weightedRows('F.binary_cross_entropy_with_logits'), { type: 'bceWithLogits', weighted: true }, values],
  [ranking(20), 'contrastive', pairs],
  [ranking(2), { type: 'contrastive', temperature: 0.5 }, pairs],
  [`(${ranking(20, NONE)} * weights).sum() / weights.sum()`, { type: 'contrastive', weighted: true }, { ...pairs, weights }],
  [`(${ranking(20, NONE)} * weights[::2]).sum() / weights[::2].sum()`, { type: 'contrastive', weighted: true }, { ...pairs, weights: floats([1, 1, 3, 3, 0, 0, 2, 2]) }],
];

let pytorch;
beforeAll(() => {
  const cases = CASES.map(([expression, , feeds]) => [expression, encodeTensors(feeds)]);
  pytorch = askPython('nn_cases', { cases, initial: [] }).cases;
});

test.each(CASES)('%s', async (expression, loss, feeds) => {
  const { dims } = feeds.x;
  const model = buildModel({ x: dims }, ({ x }) => ({ y: x.add(nn.parameter(dims, 0)) }));
  const session = await TrainingSession.fromModel(model, { loss });
  expect(session.inputNames).toEqual(Object.keys(feeds));
  const found = await gradientsOn(session, feeds);
  const [{ y0 }, { x }, mixture] = ['outputs', 'gradients', 'mixtures'].map((part) =>
    decodeTensors(pytorch[expression][part]),
  );
  expectClose(found.loss.data, y0.data, 1e-6, 1e-5);
  expectClose(
    found.parameter.data,
    x.data.map((slope) => slope / mixture.y0.data[0]),
    2e-6,
    1e-4,
  );
});
