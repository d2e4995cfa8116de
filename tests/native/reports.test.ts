// `gradlet inspect` and `gradlet profile`.
import { mkdirSync } from 'node:fs';
import { inspectModel } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { dataset, openMlp } from '../support/datasets.ts';
import { fixture, floats, onnxModel } from '../support/index.ts';
import { textModel } from '../support/models.ts';
import { CNN, MLP, userFile, workplace } from './support.ts';

const row = { type: 'float32', dims: ['batch', 2] };
const modelOf = (nodes, weight = floats([1, 2])) =>
  onnxModel({ inputs: { x: row }, outputs: { y: row }, initializers: { weight }, nodes });

describe('inspect', () => {
  test.for([CNN, fixture('encoder/model.onnx'), fixture('mlp/eval_model.ort')])(
    'gives the JSON of inspectModel for %s',
    async (model) => expect(workplace().json(['inspect', model])).toEqual(await inspectModel(model)),
  );

  test('lays out a model, with what cannot run or train', () => {
    const place = workplace();
    const nodes = [
      ['Mul', ['x', 'weight'], ['scaled']],
      ['Floor', ['scaled'], ['steps'], {}, 'rounding'],
      ['Mystery', ['steps'], ['y'], {}, 'odd'],
    ];
    place.write('model.onnx', modelOf(nodes));
    const output = place.succeed('inspect model.onnx');
    expect(output).toContain('Inputs\n  x  float32  [batch, 2]\n\nOutputs\n  y  float32  [batch, 2]\n');
    expect(output).toMatch(/weight +float32 +\[2\] +\w+\n/);
    expect(output).toContain('Floor, Mul, Mystery');
    expect(output).toMatch(/cannot run\n +odd +Mystery +the operator is not supported/);
    expect(output).toMatch(/pass no gradient\n +rounding +Floor/);
  });

  test('keeps names from driving the terminal, and takes those that are not UTF-8', () => {
    const place = workplace();
    const model = Buffer.from(modelOf([['Mystery', ['x', 'weight'], ['y'], {}, '\u001b[2J\u009b#']]));
    model[model.indexOf('#')] = 0xff;
    place.write('model.onnx', model);
    expect(place.succeed('inspect model.onnx')).toContain('\\x1b[2J\\x9b\ufffd');
    expect(place.json('inspect model.onnx').unsupported[0].node).toBe('\u001b[2J\u009b\ufffd');
    place.refuse(1, /\\x1b\[2J\\x9b/, 'profile model.onnx');
  });

  test("finds a model's side file in its folder, and nowhere else", () => {
    const place = workplace();
    const naming = (location) =>
      modelOf([['Mul', ['x', 'weight'], ['y']]], { ...row, dims: [2], sideFile: { location } });
    mkdirSync(place.path('folder'));
    place.write('folder/model.onnx', naming('weights'));
    place.refuse(1, /side file 'folder\/weights': No such file/, 'inspect folder/model.onnx');
    for (const path of ['weights', 'folder/weights']) place.write(path, Float32Array.of(1, 2));
    expect(place.json('inspect folder/model.onnx').parameters).toMatchObject([{ name: 'weight', dims: [2] }]);
    place.write('folder/model.onnx', naming('../weights'));
    place.refuse(1, /not inside the model's folder/, 'inspect folder/model.onnx');
  });

  test('describes checkpoints', async () => {
    const place = workplace();
    const session = await openMlp({ frozen: ['0.bias'], optimizer: { learningRate: 0.03 } });
    await session.step(dataset(2));
    const properties = { note: 'a "quote"', count: 7, ratio: 0.1 };
    for (const [name, value] of Object.entries({ ...properties, odd: Infinity }))
      await session.setProperty(name, value);
    place.write('saved', await session.saveCheckpoint());
    const described = place.json('inspect saved');
    expect(described).toMatchObject({
      optimizer: { steps: 1, learningRate: 0.03 },
      properties: { ...properties, odd: 'inf' },
    });
    expect(described.parameters).toContainEqual({
      name: '0.weight',
      type: 'float32',
      dims: [9, 6],
      trainable: true,
      moments: 2,
    });
    expect(place.succeed('inspect saved')).toMatch(
      /after 1 optimizer step,.*157, of which 148 .*0\.bias +float32 +\[9\] +frozen/s,
    );

    expect(place.json(['inspect', fixture('mlp/checkpoint_external')]).parameters).toHaveLength(6);
    expect(place.succeed(['inspect', fixture('nominal/nominal_checkpoint')])).toContain('holds no values');
    expect(place.succeed(['inspect', fixture('released/0.1.0-fit.checkpoint')])).toMatch(/Epochs\n +1 +loss/);
  });

  test('says what a wrong file is', () => {
    workplace().refuse(1, /clean.npz: .* the file is a zip archive/, ['inspect', userFile('clean.npz')]);
    workplace().refuse(1, /'absent': No such file/, 'inspect absent');
  });
});

describe('profile', () => {
  test("gives each node's time, arithmetic and memory", () => {
    const { milliseconds, memory, nodes } = workplace().json(['profile', CNN], '--loss crossEntropy --batch-size 16');
    const byName = Object.fromEntries(nodes.map((node) => [node.node, node]));
    expect(nodes.reduce((sum, node) => sum + node.milliseconds, 0)).toBeCloseTo(milliseconds, 6);
    expect(Object.keys(byName)).toEqual(expect.arrayContaining(['/0/Conv', '/2/MaxPool', '(loss)', '(optimizer)']));
    // One product forward and two backward; the logits and the gradient of the layer's input.
    expect(byName['/7/Gemm']).toMatchObject({ operator: 'Gemm', flops: 3 * 2 * 16 * 1568 * 10 });
    expect(byName['/7/Gemm'].bytes).toBe(4 * 16 * (10 + 1568));
    // Its result, and the gradient of its input.
    expect(byName['/2/MaxPool'].bytes).toBe(4 * 16 * 16 * (14 * 14 + 28 * 28));
    expect(memory).toMatchObject({ parameters: 4 * 20490, gradients: 4 * 20490, optimizerState: 8 * 20490 });
    expect(memory.working).toBeGreaterThan(byName['/2/MaxPool'].bytes);
    expect(memory.processPeak).toBeGreaterThan(memory.working);
  });

  test('prints a table, from data or artifacts too', () => {
    const place = workplace();
    const output = place.succeed(['profile', MLP, '--data', userFile('clean.npz')], '--loss crossEntropy --top 2');
    expect(output).toMatch(/^A step on 32 examples takes .*Node +Operator +ms +Share.*\(\d more\).*Optimizer state/s);
    expect(place.succeed(['profile', fixture('mlp')])).toContain('/0/Gemm');
  });

  test('asks for symbolic sizes, and tells unnamed nodes apart', () => {
    const place = workplace();
    place.write('text.onnx', textModel());
    place.refuse(2, /Give --dim time=SIZE/, 'profile text.onnx');
    const { nodes } = place.json('profile text.onnx --dim time=5 --batch-size 3 --loss causalLanguageModel');
    expect(nodes.find(({ node }) => node === '/up/MatMul').flops).toBe(3 * 2 * 15 * 4 * 6);
    expect(nodes).toContainEqual(expect.objectContaining({ node: 'embedded', operator: 'Gather' }));
  });
});
