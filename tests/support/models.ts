// Small models in the forms that exporters give them.
import { floats, ints, onnxModel, randomFloats, seededRandom } from './index.ts';

export const VOCABULARY = 7;
const tokenRows = { type: 'int64', dims: ['batch', 'time'] };

/** Tokens to logits: an embedding, a layer with a transposed weight, and an output that is tied to the embedding. */
export function textModel({ opset = 17, convert = (weights) => weights, type = 'float32' } = {}) {
  const random = seededRandom(2);
  const weights = (...dims) => convert(randomFloats(random, dims));
  return onnxModel({
    opset,
    inputs: { input_ids: tokenRows, attention_mask: tokenRows },
    outputs: { logits: { type, dims: ['batch', 'time', VOCABULARY] } },
    initializers: {
      'embed.weight': weights(VOCABULARY, 4),
      'onnx::MatMul_12': weights(4, 6),
      'up.bias': weights(6),
      'down.weight': weights(4, 6),
    },
    nodes: [
      ['Gather', ['embed.weight', 'input_ids'], ['embedded']],
      ['MatMul', ['embedded', 'onnx::MatMul_12'], ['product'], {}, '/up/MatMul'],
      ['Add', ['up.bias', 'product'], ['wide']],
      ['Tanh', ['wide'], ['hidden']],
      ['Transpose', ['down.weight'], ['down'], { perm: [1, 0] }],
      ['MatMul', ['hidden', 'down'], ['features'], {}, '/down/MatMul'],
      ['Transpose', ['embed.weight'], ['unembed']],
      ['MatMul', ['features', 'unembed'], ['logits'], {}, '/lm_head/MatMul'],
    ],
  });
}

export const tokens = { input_ids: ints([1, 4, 2, 6, 3, 0], [2, 3]), attention_mask: ints([1, 1, 1, 1, 1, 0], [2, 3]) };
export const tokensWithLabels = { ...tokens, labels: ints([1, 4, 2, 6, 3, -100], [2, 3]) };

/** Images of any size to the probabilities of three classes. */
export function imageModel(opset = 17) {
  const random = seededRandom(3);
  return onnxModel({
    opset,
    inputs: { image: { type: 'float32', dims: ['batch', 2, 'height', 'width'] } },
    outputs: { probabilities: { type: 'float32', dims: ['batch', 3] } },
    initializers: {
      filters: randomFloats(random, [5, 2, 3, 3]),
      'head.weight': randomFloats(random, [3, 5]),
      'head.bias': floats([0, 0.1, 0]),
    },
    nodes: [
      ['Conv', ['image', 'filters'], ['maps']],
      ['GlobalAveragePool', ['maps'], ['pooled']],
      ['Flatten', ['pooled'], ['flat']],
      ['Gemm', ['flat', 'head.weight', 'head.bias'], ['logits'], { transB: 1, alpha: 0.5 }],
      ['Softmax', ['logits'], ['probabilities']],
    ],
  });
}

export const images = { image: randomFloats(seededRandom(4), [2, 2, 5, 4]) };
