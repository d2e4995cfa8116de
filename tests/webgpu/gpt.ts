// A GPT of one block, as an exporter writes it.
import { floats, ints, onnxModel, randomFloats, randomIndices, seededRandom } from '../support/index.ts';

const [VOCABULARY, TIME, WIDTH, HEADS] = [11, 6, 8, 2];

export function gptModel() {
  const random = seededRandom(7);
  const weights = (...dims) => randomFloats(random, dims, -0.5, 0.5);
  const future = Array.from({ length: TIME * TIME }, (_, i) => (i % TIME > Math.floor(i / TIME) ? -Infinity : 0));
  const heads = (name, perm) => [
    ['MatMul', ['normal', `${name}.weight`], [`${name}.flat`]],
    ['Reshape', [`${name}.flat`, 'byHead'], [`${name}.split`]],
    ['Transpose', [`${name}.split`], [name], { perm }],
  ];
  const square = ['query', 'key', 'value', 'out', 'up', 'down'].map((name) => [
    `${name}.weight`,
    weights(WIDTH, WIDTH),
  ]);
  return onnxModel({
    opset: 20,
    inputs: { input_ids: { type: 'int64', dims: ['batch', TIME] } },
    outputs: { logits: { type: 'float32', dims: ['batch', TIME, VOCABULARY] } },
    initializers: {
      ...Object.fromEntries(square),
      tokens: weights(VOCABULARY, WIDTH),
      positions: weights(TIME, WIDTH),
      scale: randomFloats(random, [WIDTH], 0.5, 1.5),
      shift: weights(WIDTH),
      mask: floats(future, [TIME, TIME]),
      byHead: ints([0, TIME, HEADS, -1]),
      byToken: ints([0, TIME, WIDTH]),
    },
    nodes: [
      ['Gather', ['tokens', 'input_ids'], ['embedded']],
      ['Add', ['embedded', 'positions'], ['x']],
      ['LayerNormalization', ['x', 'scale', 'shift'], ['normal']],
      ...heads('query', [0, 2, 1, 3]),
      ...heads('key', [0, 2, 3, 1]),
      ...heads('value', [0, 2, 1, 3]),
      ['MatMul', ['query', 'key'], ['scores']],
      ['Add', ['scores', 'mask'], ['masked']],
      ['Softmax', ['masked'], ['attention']],
      ['MatMul', ['attention', 'value'], ['mixed']],
      ['Transpose', ['mixed'], ['joined'], { perm: [0, 2, 1, 3] }],
      ['Reshape', ['joined', 'byToken'], ['flat']],
      ['MatMul', ['flat', 'out.weight'], ['attended']],
      ['Add', ['x', 'attended'], ['y']],
      ['MatMul', ['y', 'up.weight'], ['wide']],
      ['Gelu', ['wide'], ['active']],
      ['MatMul', ['active', 'down.weight'], ['narrow']],
      ['Add', ['y', 'narrow'], ['z']],
      ['Transpose', ['tokens'], ['unembed']],
      ['MatMul', ['z', 'unembed'], ['logits']],
    ],
  });
}

export function gptBatch(step) {
  const ids = randomIndices(seededRandom(step), [2, TIME], VOCABULARY);
  return { input_ids: ids, labels: ids };
}
