// Attention by blocks against the CPU, which holds all the scores.
import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { expectClose, floats, ints, lossOf, onnxModel, randomFloats, seededRandom } from '../support/index.ts';
import { comparisonsOn, constant } from './cases.ts';
import { gpuPage } from './remote.ts';

const gpu = gpuPage();
const random = seededRandom(8);
const noise = (...dims) => randomFloats(random, dims);
const { expectSameOnBoth, expectSameGradients } = comparisonsOn(gpu, noise);
const weights = (...dims) => constant(noise(...dims));

/** As exporters spell it. */
function spelled([queries, keys, values], bias) {
  const dots = ['MatMul', [queries, ['Transpose', [keys], { perm: [0, 1, 3, 2] }]]];
  const scores = ['Div', [dots, floats([1.5], [])]];
  return ['MatMul', [['Softmax', [bias ? ['Add', [scores, bias]] : scores]], values]];
}

const maskOf = (dims, isHidden, low) =>
  floats(
    Array.from({ length: dims.reduce((a, b) => a * b) }, (_, index) => (isHidden(index) ? low : 0)),
    dims,
  );
const causal = (length) => maskOf([length, length], (index) => index % length > index / length, -Infinity);

test.each([
  [
    'a causal mask, past the edges of its tiles',
    () =>
      spelled(
        [0, 1, 2].map(() => weights(2, 2, 69, 8)),
        causal(69),
      ),
  ],
  [
    'padding, with other numbers of keys and of features',
    () =>
      spelled(
        [weights(2, 3, 9, 20), weights(2, 3, 70, 20), weights(2, 3, 70, 36)],
        maskOf([2, 1, 1, 70], (index) => index < 40 || index > 120, -3.4e38),
      ),
  ],
  [
    'a learned bias',
    () =>
      spelled(
        [0, 1, 2].map(() => weights(1, 2, 12, 8)),
        weights(2, 12, 12),
      ),
  ],
])('with %s', async (_, make) => {
  expect(await expectSameGradients(make())).toContain('attention');
});

test('a row that is hidden altogether by a finite mask is the same as on the CPU', async () => {
  const item = spelled(
    [0, 1, 2].map(() => noise(1, 2, 40, 8)),
    maskOf([40, 40], (index) => index < 80, -3.4e38),
  );
  expect(await expectSameOnBoth([item])).toContain('attention');
});

test("ONNX's own operator, with keys that heads share", async () => {
  const item = ['Attention', [weights(1, 4, 33, 8), weights(1, 2, 33, 8), weights(1, 2, 33, 8)], { is_causal: 1 }];
  expect(await expectSameGradients(item, 23)).toContain('attention');
});

test('a new length compiles no product or attention, and a near one nothing at all', async () => {
  const width = 32;
  const tokens = { type: 'float32', dims: ['batch', 'length', width] };
  const names = ['query', 'key', 'value'];
  const model = onnxModel({
    inputs: { x: tokens },
    outputs: { y: tokens },
    initializers: {
      ...Object.fromEntries(
        [...names, 'out'].map((name) => [`${name}.weight`, randomFloats(random, [width, width], -0.2, 0.2)]),
      ),
      scale: noise(width),
      byHead: ints([0, 0, 2, -1]),
      byToken: ints([0, 0, -1]),
    },
    nodes: [
      ['LayerNormalization', ['x', 'scale'], ['normal']],
      ...names.flatMap((name) => [
        ['MatMul', ['normal', `${name}.weight`], [`${name}.flat`]],
        ['Reshape', [`${name}.flat`, 'byHead'], [`${name}.split`]],
        ['Transpose', [`${name}.split`], [name], { perm: name === 'key' ? [0, 2, 3, 1] : [0, 2, 1, 3] }],
      ]),
      ['MatMul', ['query', 'key'], ['scores']],
      ['Softmax', ['scores'], ['attention']],
      ['MatMul', ['attention', 'value'], ['mixed']],
      ['Transpose', ['mixed'], ['joined'], { perm: [0, 2, 1, 3] }],
      ['Reshape', ['joined', 'byToken'], ['flat']],
      ['MatMul', ['flat', 'out.weight'], ['y']],
    ],
  });
  const [onGpu, onCpu] = [
    await gpu.fromModel(model, { loss: 'mse' }),
    await TrainingSession.fromModel(model, { loss: 'mse' }),
  ];
  const counts = [];
  for (const length of [24, 40, 20, 33, 57, 19, 130]) {
    const feeds = { x: noise(2, length, width), target: noise(2, length, width) };
    const expected = lossOf(await onCpu.step(feeds));
    const { pipelines, products } = await gpu.traffic(async () =>
      expectClose([lossOf(await onGpu.step(feeds))], [expected], 1e-5),
    );
    counts.push([products, pipelines]);
  }
  expect(counts[0][0]).toBeGreaterThan(0);
  expect(counts.slice(1)).toEqual([...Array(5).fill([0, 0]), [0, expect.any(Number)]]);
});
