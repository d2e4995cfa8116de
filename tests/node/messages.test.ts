// Errors and warnings that must name the user's input and the remedy.
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import {
  captureWarnings,
  expectError,
  floats,
  ints,
  onnxModel,
  randomFloats,
  seededRandom,
  trainedNames,
} from '../support/index.ts';
import { textModel } from '../support/models.ts';

const weights = (...dims) => randomFloats(seededRandom(15), dims);
const open = (options, model = textModel()) => TrainingSession.fromModel(model, { loss: 'mse', ...options });
const messageOf = (promise) =>
  promise.then(
    () => '',
    ({ message }) => message,
  );

test.each([
  [{ learningRate: 1 }, /nearest name is 'optimizer.learningRate'/],
  [{ weight_decay: 1 }, /nearest name is 'optimizer.weightDecay'/],
  [{ optimizer: { lr: 1 } }, /nearest name is 'learningRate'/],
  [{ colour: 1 }, /There is no option 'colour'. The options here are 'loss'/],
  [
    { head: { from: 'pooler_output', outputs: 2 } },
    /matches no value of the model. The model's outputs are 'logits'.$/,
  ],
  [{ frozen: ['embed'] }, /nearest names are 'embed.weight'\./],
])('a name is suggested only when it is likely: %j', (options, message) => expectError(open(options), 2, message));

test("a target of LoRA may be a module's last name", async () => {
  expect(await trainedNames(await open({ lora: { rank: 1, targets: ['up'] } }))).toEqual([
    'onnx::MatMul_12.lora_A',
    'onnx::MatMul_12.lora_B',
  ]);
  await expectError(
    open({ lora: { rank: 1, targets: ['head'] } }),
    2,
    /nearest names are 'lm_head', '\/lm_head\/MatMul'/,
  );
});

const sequenceModel = (nodes, initializers) =>
  onnxModel({
    inputs: { ids: { type: 'float32', dims: ['batch', 'length'] } },
    outputs: { y: {} },
    initializers,
    nodes,
  });
const sequence = (length) => floats(new Float32Array(length), [1, length]);

test('a sequence that is too long is named, with the limit', async () => {
  const model = sequenceModel(
    [
      ['Shape', ['ids'], ['length'], { start: 1 }],
      ['Slice', ['positions', 'zero', 'length'], ['used']],
      ['Add', ['ids', 'used'], ['y']],
    ],
    { positions: weights(37), zero: ints([0]) },
  );
  const message = /'ids' has length 50, but the model takes at most 37/;
  await expectError((await open({}, model)).step({ ids: sequence(50), target: sequence(50) }), 2, message);
  await expectError((await InferenceSession.create(model)).run({ ids: sequence(50) }), 2, message);
});

test('so is one whose positions are counted from its tokens', async () => {
  const model = onnxModel({
    inputs: { ids: { type: 'int64', dims: ['batch', 'length'] } },
    outputs: { y: {} },
    initializers: { table: weights(6, 2), axis: ints([1], []) },
    nodes: [
      ['CumSum', ['ids', 'axis'], ['positions']],
      ['Gather', ['table', 'positions'], ['y']],
    ],
  });
  const ids = ints(Array(8).fill(1), [1, 8]);
  await expectError((await open({}, model)).predict({ ids }), 2, /'ids' has 8 tokens, .* positions/);
});

test('a length that must be even is not called too long', async () => {
  const model = sequenceModel([['Reshape', ['ids', 'pairs'], ['y']]], { pairs: ints([-1, 2]) });
  expect(await messageOf((await InferenceSession.create(model)).run({ ids: sequence(7) }))).toMatch(/cannot reshape/);
});

test('asking to train quantized weights is warned of, with the remedy', async () => {
  const model = sequenceModel(
    [
      ['DequantizeLinear', ['packed', 'scale'], ['w']],
      ['MatMul', ['ids', 'w'], ['p']],
      ['Add', ['p', 'bias'], ['y']],
    ],
    {
      packed: { type: 'int8', dims: [2, 2], data: Int8Array.of(1, 2, 3, 4) },
      scale: floats([0.1], []),
      bias: weights(2),
    },
  );
  const warnings = captureWarnings();
  for (const options of [{ trainable: ['bias'] }, { lora: { rank: 1 }, trainable: [/./] }]) await open(options, model);
  expect(warnings()).toBe('');
  await open({ trainable: [/./] }, model);
  expect(warnings()).toMatch(/1 quantized weight.*'packed'.*'lora'/);
});
