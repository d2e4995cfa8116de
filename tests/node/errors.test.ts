// Bad files, feeds and options: each gets an error that names the cause, and nothing is lost.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { InferenceSession, inspectModel, Tensor, TrainingSession } from 'gradlet';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  batchFor,
  captureWarnings,
  dropoutModel,
  expectError,
  fixture,
  floats,
  ints,
  lossOf,
  onnxModel,
  openFixture,
  readArtifacts,
} from '../support/index.ts';

const fromModel = (source, options = {}) => TrainingSession.fromModel(source, { loss: 'crossEntropy', ...options });
const mlp = readFileSync(fixture('mlp/model.onnx'));

describe('files', () => {
  test.each([
    ['empty', new Uint8Array(), /is empty/],
    ['cut off', mlp.subarray(0, 700), /cut off/],
    ['an HTML page', Buffer.from('\n<!DOCTYPE html><title>Not found</title>'), /HTML page/],
    [
      'an LFS pointer',
      Buffer.from('version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n'),
      /Git LFS pointer/,
    ],
    ['compressed', gzipSync(mlp), /gzip/],
    ['a PyTorch file', Buffer.from('PK\x03\x04\0\0\x08\x08archive/data.pkl'), /such as PyTorch saves/],
    [
      'an older PyTorch file',
      Buffer.from('80028a0a6cfc9c46f9206aa850192e80024de903', 'hex'),
      /pickle, such as PyTorch saves/,
    ],
    ['a safetensors file', Buffer.from('\x10\0\0\0\0\0\0\0{"weight":{}}   '), /safetensors/],
    ['an error in JSON', Buffer.from('{"error": "Entry not found"}'), /JSON/],
    ['a checkpoint', readFileSync(fixture('mlp/checkpoint')), /is a checkpoint/],
  ])('a model that is %s', (_, bytes, message) => expectError(fromModel(bytes), 7, message));

  test('every kind of source loads, and a missing one is named', async () => {
    const server = createServer((request, response) =>
      request.url === '/model' ? response.end(mlp) : response.writeHead(404).end(),
    );
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => server.close());
    const origin = `http://127.0.0.1:${server.address().port}`;
    const path = fixture('mlp/model.onnx');
    for (const source of [
      `${origin}/model`,
      path,
      new URL(`file://${path}`),
      new Blob([mlp]),
      new Uint8Array(mlp).buffer,
    ]) {
      expect((await fromModel(source)).trainingInputNames).toEqual(['input', 'labels']);
    }
    await expectError(fromModel(`${origin}/other`), 3, /model from '.*other'.*404/);
    await expectError(fromModel(`${path}.missing`), 3, /model\.onnx\.missing.*ENOENT/);
    await expect(fromModel(42)).rejects.toThrow(TypeError);
  });

  test('unsupported operators are all listed', async () => {
    const nodes = [
      ['Frobnicate', ['x'], ['a']],
      ['Relu', ['a'], ['b']],
      ['ms.Twiddle', ['b'], ['c']],
      ['Frobnicate', ['c'], ['y']],
    ];
    const model = onnxModel({ nodes, inputs: { x: { type: 'float32' } }, outputs: { y: {} } });
    for (const opening of [fromModel(model), InferenceSession.create(model)]) {
      await expectError(opening, 9, /Frobnicate \(at 'a', 'y'\)\n.*com\.microsoft\.Twiddle/);
    }
  });

  test('an opset from the future', async () => {
    const model = onnxModel({ nodes: [['Relu', ['x'], ['y']]], inputs: { x: {} }, outputs: { y: {} }, opset: 99 });
    await expectError(InferenceSession.create(model), 9, /opset 99/);
  });

  test.each([
    [
      'a cycle',
      [
        ['Add', ['x', 'y'], ['h']],
        ['Relu', ['h'], ['y']],
      ],
      /has a cycle through '[hy]'/,
    ],
    ['a dangling name', [['Add', ['x', 'lost'], ['y']]], /reads 'lost', which nothing defines/],
    ['an output from nowhere', [['Relu', ['x'], ['h']]], /nothing computes the output 'y'/],
  ])('a graph with %s', async (_, nodes, message) => {
    const model = onnxModel({ nodes, inputs: { x: { type: 'float32' } }, outputs: { y: {} } });
    for (const open of [fromModel, InferenceSession.create]) await expectError(open(model), 10, message);
  });

  test('a layer whose weight has no name is no linear layer', async () => {
    const initializers = { '': floats([1, 2], [1, 2]), scales: floats([1]) };
    for (const node of [
      ['MatMul', ['x', ''], ['y']],
      ['ms.MatMulNBits', ['x', '', 'scales'], ['y'], { K: 16, N: 1 }],
    ]) {
      const model = onnxModel({ nodes: [node], initializers, inputs: { x: { type: 'float32' } }, outputs: { y: {} } });
      expect((await inspectModel(model)).linearLayers).toEqual([]);
    }
  });

  const table = (rows, columns) => floats(new Float32Array(rows * columns), [rows, columns]);
  test.each([
    ['ms.GatherBlockQuantized', [new Tensor(new Uint8Array(72), [9, 8]), ints([8]), table(2, 1)], { block_size: 16 }],
    ['ms.RotaryEmbedding', [floats([1, 2], [1, 1, 1, 2]), ints([8], [1, 1]), table(9, 1), table(2, 1)], {}],
  ])('%s refuses tables of unequal length that share their indices', async (op, inputs, attributes) => {
    const initializers = Object.fromEntries(inputs.map((input, index) => [`in${index}`, input]));
    const nodes = [[op, Object.keys(initializers), ['y'], attributes]];
    const session = await InferenceSession.create(onnxModel({ nodes, initializers, outputs: { y: {} } }));
    await expectError(session.run({}), 2, /do not fit its data|differ in length/);
  });

  const past = floats([1, 2], [1, 1, 1, 2]);
  const step = floats([1, 2], [1, 1, 2]);
  const lengths = [1, 2].map((length) => new Tensor('int32', [length], [1]));
  test.each([
    [
      'ms.GroupQueryAttention',
      [step, step, step, past, null, ...lengths],
      { num_heads: 1, kv_num_heads: 1 },
      /both a past/,
    ],
    ['ms.MultiHeadAttention', [step, step, step, null, null, null, past], { num_heads: 1 }, /both a past/],
    ['Pad', [table(2, 2), ints([1, 1, 1, 1])], { mode: 1 }, /'mode' must be a text/],
    ['Transpose', [table(2, 2)], { perm: [0.5, 1.5] }, /'perm' must hold integers/],
    ['Col2Im', [floats([1, 2, 3], [1, 3, 1]), ints([1, 2]), ints([1, 2])], {}, /multiple of 2/],
  ])('a malformed %s node', async (op, inputs, attributes, message) => {
    const names = inputs.map((input, index) => (input ? `in${index}` : ''));
    const initializers = Object.fromEntries(
      inputs.map((input, index) => [names[index], input]).filter(([name]) => name),
    );
    const session = await InferenceSession.create(
      onnxModel({ nodes: [[op, names, ['y'], attributes]], initializers, outputs: { y: {} } }),
    );
    await expectError(session.run({}), 2, message);
  });

  test('of a number that an attribute holds twice, the later counts, as in protobuf', async () => {
    const nodes = [['Flatten', ['x'], ['y'], { axis: 2 }]];
    const model = Buffer.from(onnxModel({ nodes, initializers: { x: table(2, 3) }, outputs: { y: {} } }));
    // The field that gives the attribute's kind makes way for a first value, of 0.
    model.set([0x18, 0x80, 0], model.indexOf('axis') + 4);
    expect((await (await InferenceSession.create(model)).run({})).y.dims).toEqual([6, 1]);
  });

  test('a gradient is not summed down to a shape with more axes than it has', async () => {
    const initializers = { x: table(2, 2), scale: floats([1, 2], [1, 1, 2]), statistic: table(2, 1) };
    const nodes = [['ms.LayerNormalizationGrad', ['x', 'x', 'scale', 'statistic', 'statistic'], ['dx', 'y', 'db']]];
    const session = await InferenceSession.create(onnxModel({ nodes, initializers, outputs: { y: {} } }));
    await expectError(session.run({}), 2, /cannot sum \[2, 2\] down to \[1, 1, 2\]/);
  });

  const own = readArtifacts(fixture('mlp'));
  const other = readArtifacts(fixture('cnn'));
  test.each([
    [{ trainModel: own.evalModel }, /training model is an eval or inference graph/],
    [{ evalModel: own.trainModel }, /eval model is a training graph/],
    [{ evalModel: own.optimizerModel }, /eval model is an optimizer graph/],
    [{ optimizerModel: own.evalModel }, /optimizer model is an eval/],
    [{ checkpointState: own.trainModel }, /checkpoint, but the file is an ONNX model/],
    [{ checkpointState: own.checkpointState.subarray(0, 500) }, /checkpoint: it is cut off/],
    [{ checkpointState: other.checkpointState }, /made for another model: its '0.weight' is float32\[6, 2, 3, 3\]/],
    [
      { checkpointState: readArtifacts(fixture('lstm')).checkpointState },
      /made for another model: it has no parameter '0.weight'/,
    ],
    [{ checkpointState: readArtifacts(fixture('mlp-l1-frozen')).checkpointState }, /has '0.weight' frozen/],
    [{ evalModel: readArtifacts(fixture('lstm')).evalModel }, /eval model was made for another model/],
    [{ checkpointState: Uint8Array.of(2, 2, 8, 1, 2, 8, 2) }, /\.pbseq.*generate_artifacts/],
    [{ checkpointState: fixture('mlp') }, /is a folder.*\.pbseq/],
  ])('mixed-up artifacts: %$', (changes, message) => expectError(openFixture('mlp', changes), 2, message));

  test('a training model that is cut off says which file', () =>
    expectError(
      openFixture('mlp', { trainModel: own.trainModel.subarray(0, 900) }),
      7,
      /training model: it is cut off/,
    ));
});

describe('options', () => {
  test.each([
    [{ loss: undefined }, /'loss' must be a loss/],
    [{ loss: 'crossentropy' }, /one of 'crossEntropy'/],
    [{ loss: { type: 'mse', output: 'outptu' } }, /nearest names are 'output'/],
    [{ optimiser: {} }, /'optimiser'.*nearest name is 'optimizer'/],
    [{ optimizer: { learningrate: 1 } }, /nearest name is 'learningRate'/],
    [{ optimizer: { learningRate: Number.NaN } }, /'optimizer.learningRate' must be a finite number/],
    [{ optimizer: { learningRate: '0.1' } }, /but it is '0.1'/],
    [{ optimizer: { betas: [0.9, 1] } }, /below 1/],
    [{ optimizer: { type: 'sgd', nesterov: true } }, /momentum/],
    [{ optimizer: { groups: [{ match: /nothing/ }] } }, /matches no trainable parameter/],
    [{ schedule: { type: 'cosine' } }, /'schedule.totalSteps'/],
    [{ schedule: {} }, /'schedule.type' must be one of/],
    [{ trainable: [3] }, /a name or a regular expression/],
  ])('%j', (options, message) => expectError(fromModel(mlp, options), 2, message));
});

describe('feeds and calls', () => {
  const good = batchFor('mlp', 0);
  const disposed = floats(good.input.data, [3, 6]);
  disposed.dispose();
  const detached = floats(good.input.data.slice(), [3, 6]);
  structuredClone(detached.data.buffer, { transfer: [detached.data.buffer] });
  const withNaN = { ...good, input: floats(good.input.data.with(4, Number.NaN), [3, 6]) };
  const open = () => fromModel(dropoutModel(), { seed: 1 });

  /** `fail` must leave no trace in the session's state or in its next step. */
  async function expectHarmless(fail) {
    const [session, twin] = [await open(), await open()];
    for (const each of [session, twin]) await each.step(good);
    await fail(session);
    expect(await session.saveCheckpoint()).toEqual(await twin.saveCheckpoint());
    expect(await session.step(good)).toEqual(await twin.step(good));
    expect(await session.getGradients()).toEqual(await twin.getGradients());
  }

  test.each([
    [{ labels: undefined }, /input 'labels' is missing/],
    [{ extra: good.labels }, /invalid input 'extra'/],
    [{ input: good.input.data }, /'input' must be a Tensor, but it is a Float32Array/],
    [
      { input: new Tensor('float64', [...good.input.data], [3, 6]) },
      /'input' must have type float32, but it has type float64/,
    ],
    [
      { input: floats(new Float32Array(15), [3, 5]) },
      /'input' must have shape \[batch, 6\], but it has shape \[3, 5\]/,
    ],
    [{ input: { ...good.input, dims: [4, 6] } }, /need 24 values, but it holds 18/],
    [{ input: disposed }, /'input' has been disposed/],
    [{ input: detached }, /may have been transferred/],
    [{ labels: ints([0, 1]) }, /need labels of shape \[3\].*'labels' int64\[2\]/],
    [{ labels: floats([0, 1, 2]) }, /labels must be class numbers.*float32/],
    [{ labels: ints([0, 3, 1]) }, /from 0 to 2.*element 1 is 3/],
    [{ labels: ints([0, 1, -1]) }, /element 2 is -1/],
    [{ input: floats([], [0, 6]), labels: ints([]) }, /batch is empty/],
  ])('bad feeds: %$', (changes, message) =>
    expectHarmless((session) => expectError(session.step({ ...good, ...changes }), 2, message)),
  );

  test('a NaN in a batch reaches neither the weights nor the statistics', () =>
    expectHarmless((session) => expectError(session.step(withNaN), 1, /gradient of 'first' must be finite/)));

  test('a train step returns a NaN loss, and the optimizer step then refuses and starts clean', async () => {
    const session = await open();
    const before = await session.getParameters();
    expect(lossOf(await session.runTrainStep(withNaN))).toBeNaN();
    await expectError(session.runOptimizerStep(), 1, /'first'.*discarded/);
    expect(await session.getParameters()).toEqual(before);
    await session.runTrainStep(good);
    await session.runOptimizerStep();
    expect((await session.getContiguousParameters(false)).data.every(Number.isFinite)).toBe(true);
  });

  test.each([
    [
      (session) => session.setParameters({ shift: floats(new Float32Array(8)), scale: floats([1]) }),
      /'scale' is float32\[8\]/,
    ],
    [(session) => session.getParameters(['frist']), /nearest names are 'first'/],
    [(session) => session.getGradients(['mean']), /'mean' is frozen/],
    [(session) => session.loadParametersBuffer(new Uint8Array(8)), /take 352 bytes/],
    [(session) => session.setLearningRate(Number.POSITIVE_INFINITY), /must be a finite number/],
    [(session) => session.setProperty('gradlet.random.seed', 1), /start with 'gradlet.'/],
    [(session) => session.exportModel(['hiden']), /nearest names are 'hidden'/],
    [(session) => session.saveCheckpoint({ optimiserState: false }), /no option 'optimiserState'/],
    [(session) => session.step(good, { loss: floats([0, 0]) }), /tensor given for it is float32\[2\]/],
  ])('bad calls: %$', (call, message) => expectHarmless((session) => expectError(call(session), 2, message)));

  test('artifacts check labels too, and ignore -1', async () => {
    const session = await openFixture('mlp');
    await expectError(session.runTrainStep({ ...good, labels: ints([0, 3, 1]) }), 2, /element 1 is 3/);
    expect(lossOf(await session.runTrainStep({ ...good, labels: ints([-1, -1, -1]) }))).toBe(0);
  });

  test('a target of another shape is not broadcast', async () => {
    const session = await fromModel(mlp, { loss: 'mse' });
    await expectError(
      session.step({ input: good.input, target: floats([1, 2, 3]) }),
      2,
      /'target' must be float32\[3, 3\]/,
    );
  });

  test('a step that needs more memory than there is', async () => {
    const nodes = [
      ['Expand', ['w', 'size'], ['a']],
      ['Add', ['a', 'x'], ['b']],
      ['ReduceMean', ['b'], ['c'], { axes: [1] }],
      ['MatMul', ['b', 'c'], ['d']],
      ['ReduceSum', ['d'], ['y']],
    ];
    const model = onnxModel({
      nodes,
      inputs: { x: {}, size: {} },
      outputs: { y: {} },
      initializers: { w: floats([1]) },
    });
    const session = await fromModel(model, { loss: 'output', trainable: ['w'] });
    await expectError(session.step({ x: floats([1]), size: ints([40000, 40000]) }), 6, /out of memory/);
    expect(lossOf(await session.step({ x: floats([1]), size: ints([2, 2]) }))).toBe(16);
  });

  test('a batch of one does not broadcast against a larger one', async () => {
    const rows = { type: 'float32', dims: ['batch', 2] };
    const nodes = [
      ['Mul', ['a', 'w'], ['scaled']],
      ['Add', ['scaled', 'b'], ['y']],
    ];
    const session = await fromModel(
      onnxModel({ nodes, inputs: { a: rows, b: rows }, outputs: { y: rows }, initializers: { w: floats([1, 2]) } }),
    );
    const feeds = { a: floats([1, 2, 3, 4], [2, 2]), b: floats([1, 2], [1, 2]), labels: ints([0, 1]) };
    await expectError(session.step(feeds), 2, /batch sizes disagree.*'b' has shape \[1, 2\], and 'a' has \[2, 2\]/);
  });

  test('a refused fit keeps the gradients from before', async () => {
    const session = await open();
    await session.runTrainStep(good);
    const before = await session.getGradients();
    await expectError(session.fit({ ...good, labels: ints([0, 3, 1]) }), 2, /label/);
    expect(await session.getGradients()).toEqual(before);
  });

  test("a misspelling among ONNX Runtime's options is only a warning", async () => {
    const warnings = captureWarnings();
    await openFixture('mlp', { optimiserModel: 'x' }, { executionProvider: 'wasm', mine: 1 });
    expect(warnings()).toMatch(/^[^\n]*'optimiserModel'.*'optimizerModel'.*\n.*'executionProviders'\?$/);
  });

  test('release waits for the steps in flight', async () => {
    const [session, twin] = [await open(), await open()];
    const [first, second] = await Promise.all([session.step(good), session.step(good), session.release()]);
    expect([first, second]).toEqual([await twin.step(good), await twin.step(good)]);
  });

  test('any call after release', async () => {
    const session = await open();
    await session.release();
    for (const call of [session.step(good), session.getParameters(), session.lazyResetGrad(), session.release()]) {
      await expectError(call, 1, /has been released/);
    }
  });
});
