// Models in the forms in which they really come.
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { pathToFileURL } from 'node:url';
import { InferenceSession, inspectModel, Tensor, TrainingSession } from 'gradlet';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  expectClose,
  expectError,
  expectSameTensors,
  floats,
  gradientsOn,
  ints,
  onnxModel,
  randomFloats,
  seededRandom,
  temporaryFolder,
  trainedNames,
} from '../support/index.ts';
import { textModel, tokens, tokensWithLabels } from '../support/models.ts';

const random = seededRandom(6);
const rows = (size, type = 'float32') => ({ type, dims: ['batch', size] });
const run = async (source, feeds, options) => (await InferenceSession.create(source, options)).run(feeds);

describe('side files', () => {
  const x = floats([10, 20], [1, 2]);
  const weights = new Uint8Array(Float32Array.of(0, 1, 2).buffer);
  const modelWith = (location) =>
    onnxModel({
      inputs: { x: rows(2) },
      outputs: { y: rows(2) },
      initializers: { w: { type: 'float32', dims: [2], sideFile: { location, offset: 4 } } },
      nodes: [['Add', ['x', 'w'], ['y']]],
    });

  test('are found beside a path and a file URL', async () => {
    const folder = `${temporaryFolder()}/a #1`;
    mkdirSync(`${folder}/data`, { recursive: true });
    writeFileSync(`${folder}/model.onnx`, modelWith('./data/$& 100%.bin'));
    writeFileSync(`${folder}/data/$& 100%.bin`, weights);
    for (const source of [`${folder}/model.onnx`, pathToFileURL(`${folder}/model.onnx`)]) {
      expectClose((await run(source, { x })).y.data, [11, 22], 0);
      expectClose((await (await TrainingSession.fromModel(source, { loss: 'mse' })).getParameters()).w.data, [1, 2], 0);
    }
  });

  test('are found beside a URL, however the bytes are split', async () => {
    const files = { '/v1/model.onnx?key=a/b': modelWith('w#?.bin'), '/v1/w%23%3F.bin?key=a/b': weights };
    const server = createServer(async ({ url }, response) => {
      response.statusCode = files[url] ? 200 : 404;
      for (const byte of files[url] ?? [])
        await new Promise((done) => response.write(Buffer.of(byte), () => setImmediate(done)));
      response.end();
    });
    await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
    onTestFinished(() => server.close());
    const address = `http://127.0.0.1:${server.address().port}/v1/model.onnx?key=a/b`;
    expectClose((await run(address, { x })).y.data, [11, 22], 0);
    files['/v1/w%23%3F.bin?key=a/b'] = undefined;
    await expectError(run(address, { x }), 3, /side file 'w#\?.bin'.*404/);
  });

  test.each(['../w.bin', 'a/../../w.bin', '/w.bin', '..\\w.bin', 'file:w.bin'])(
    '%s is followed only if it is given',
    async (path) => {
      const folder = temporaryFolder();
      mkdirSync(`${folder}/model`);
      writeFileSync(`${folder}/w.bin`, weights);
      writeFileSync(`${folder}/model/m.onnx`, modelWith(path));
      await expectError(run(`${folder}/model/m.onnx`, { x }), 2, /not inside the model's folder/);
      expectClose(
        (await run(`${folder}/model/m.onnx`, { x }, { externalData: [{ path, data: weights }] })).y.data,
        [11, 22],
        0,
      );
    },
  );
});

describe('weights of other float types', () => {
  // Sixteenths are exact in every type.
  const coarse = ({ data, dims }) =>
    floats(
      data.map((value) => Math.round(value * 16) / 16),
      dims,
    );
  const encoders = {
    float16: (data) => Float16Array.from(data),
    bfloat16: (data) => Uint16Array.from(new Uint32Array(data.buffer), (bits) => bits >>> 16),
    float64: (data) => Float64Array.from(data),
  };

  test.each(Object.keys(encoders))('%s trains as float32 does, and is exported as it came', async (type) => {
    const convert = (weights) => ({ type, dims: weights.dims, data: encoders[type](coarse(weights).data) });
    const options = { loss: 'causalLanguageModel', optimizer: { learningRate: 1e-5 } };
    const session = await TrainingSession.fromModel(textModel({ type, convert }), options);
    const plain = await TrainingSession.fromModel(textModel({ convert: coarse }), options);
    // These steps are far too small for 16 bits to add up.
    for (let step = 0; step < 5; step++) for (const each of [session, plain]) await each.step(tokensWithLabels);
    expectSameTensors(await session.getParameters(), await plain.getParameters(), 0, 0);

    await session.setParameters({ 'up.bias': floats([0.3, 1, 2, 3, 4, 5]) });
    const file = await session.exportModel();
    const { parameters, outputs } = await inspectModel(file);
    expect(new Set([...parameters, ...outputs].map((value) => value.type))).toEqual(new Set([type]));
    const reopened = await TrainingSession.fromModel(file, options);
    expect((await reopened.getParameters())['up.bias'].data[0]).toBe(
      { float16: 0.300048828125, bfloat16: 0.30078125, float64: Math.fround(0.3) }[type],
    );
    expectSameTensors(await reopened.predict(tokens), await session.predict(tokens), 0.02);
  });

  const half = (values, dims) => new Tensor('float16', Float16Array.from(values), dims);
  const halfModel = onnxModel({
    inputs: { x: rows(1, 'float16') },
    outputs: { y: rows(2, 'float16') },
    initializers: { w: half([0.5, -2], [1, 2]) },
    nodes: [['MatMul', ['x', 'w'], ['y']]],
  });

  test('a float16 input takes either type, and a weight that outgrows float16 is not exported as infinity', async () => {
    const session = await TrainingSession.fromModel(halfModel, { loss: 'mse' });
    const target = floats([1, 1], [1, 2]);
    expectSameTensors(
      await gradientsOn(session, { x: half([3], [1, 1]), target }),
      await gradientsOn(session, { x: floats([3], [1, 1]), target }),
      0,
      0,
    );
    await session.setParameters({ w: floats([1, 1e5], [1, 2]) });
    await expectError(session.exportModel(), 2, /'w' has grown to 100000/);
  });

  test('inference rounds to float16 as JavaScript does', async () => {
    const every = new Float16Array(Uint16Array.from({ length: 1 << 16 }, (_, code) => code).buffer);
    const factors = half([1 / 3, 1.0009765625, 700], [3, 1]);
    const model = onnxModel({
      inputs: { x: { type: 'float16' } },
      outputs: { y: {} },
      initializers: { factors },
      nodes: [['Mul', ['x', 'factors'], ['y']]],
    });
    const { y } = await run(model, { x: half(every, [every.length]) });
    expectClose(
      y.data,
      [...factors.data].flatMap((factor) => [...every].map((value) => Math.f16round(value * factor))),
      0,
    );
  });
});

describe('where weights are kept', () => {
  const [first, second] = [randomFloats(random, [3, 3]), randomFloats(random, [3])];
  const feeds = { x: randomFloats(random, [2, 3]), target: randomFloats(random, [2, 3]) };
  const layer = (input, output) => [
    ['MatMul', [input, 'first'], [`${output}.product`]],
    ['Add', [`${output}.product`, 'second'], [output]],
  ];
  const interfaces = { inputs: { x: rows(3) }, outputs: { y: rows(3) } };
  const initializers = { first, second };
  const body = {
    inputs: { round: { type: 'int64' }, on: { type: 'bool' }, state: rows(3) },
    outputs: { on: { type: 'bool' }, next: rows(3) },
    initializers,
    nodes: layer('state', 'next'),
  };
  const twice = [...layer('x', 'h'), ...layer('h', 'y')];
  const sparse = {
    first: {
      values: floats(first.data),
      indices: ints(
        [0, 1, 2].flatMap((row) => [row, 0, row, 1, row, 2]),
        [9, 2],
      ),
      dims: [3, 3],
    },
  };
  const scaled = [
    ['MatMul', ['a', 'first'], ['p']],
    ['Constant', [], ['k'], { value_float: { reference: 'factor' } }],
    ['Mul', ['p', 'k'], ['q']],
    ['Add', ['q', 'second'], ['b']],
  ];
  const call = (input, output, attributes) => ['local.Layer', [input, 'first', 'second'], [output], attributes];

  test.each([
    [
      'in Constant nodes',
      {
        nodes: [
          ['Constant', [], ['first'], { value: first }],
          ['Constant', [], ['second'], { value: second }],
          ...twice,
        ],
      },
    ],
    [
      'partly in a Constant node',
      { initializers: { second }, nodes: [['Constant', [], ['first'], { value: first }], ...twice] },
    ],
    ['listed as inputs too', { inputs: { first, x: rows(3), second }, initializers, nodes: twice }],
    ['sparse', { sparse, initializers: { second }, nodes: twice }],
    [
      'inside a loop',
      { initializers: { count: ints([2], []) }, nodes: [['Loop', ['count', '', 'x'], ['y'], { body }]] },
    ],
    [
      'passed to local functions',
      {
        initializers,
        functions: {
          Layer: {
            inputs: ['a', 'first', 'second'],
            outputs: ['b'],
            nodes: scaled,
            defaults: { factor: { float: 1 } },
          },
          Both: {
            inputs: ['x', 'first', 'second'],
            outputs: ['y'],
            nodes: [call('x', 'p'), call('p', 'y', { factor: { reference: 'last' } })],
          },
        },
        nodes: [['local.Both', ['x', 'first', 'second'], ['y'], { last: { float: 1 } }]],
      },
    ],
  ])('%s, they train and are exported', async (_, graph) => {
    const session = await TrainingSession.fromModel(onnxModel({ ...interfaces, ...graph }), { loss: 'mse' });
    const plain = await TrainingSession.fromModel(onnxModel({ ...interfaces, initializers, nodes: twice }), {
      loss: 'mse',
    });
    expect(session.inputNames).toEqual(['x', 'target']);
    expectSameTensors(await gradientsOn(session, feeds), await gradientsOn(plain, feeds));
    await session.runOptimizerStep();
    expectSameTensors(await run(await session.exportModel(), { x: feeds.x }), await session.predict(feeds));
  });

  test('beside real initializers, the constants of normalisation and rotation are not weights', async () => {
    const angles = [0, 0, 0, 1, 0.1, 0.01];
    const model = onnxModel({
      ...interfaces,
      initializers: {
        first,
        cos: floats(angles.map(Math.cos), [2, 3]),
        sin: floats(angles.map(Math.sin), [2, 3]),
        frequencies: floats([1, 0.1, 0.01]),
      },
      nodes: [
        ['Constant', [], ['mean'], { value: second }],
        ['Sum', ['x', 'mean', 'cos', 'sin'], ['sum']],
        ['Mul', ['sum', 'frequencies'], ['angles']],
        ['Sin', ['angles'], ['waves']],
        ['MatMul', ['waves', 'first'], ['y']],
      ],
    });
    expect(await trainedNames(await TrainingSession.fromModel(model, { loss: 'mse' }))).toEqual(['first']);
  });

  test('a function that calls itself is refused', () => {
    const nodes = [['local.Again', ['x'], ['y']]];
    return expectError(
      InferenceSession.create(
        onnxModel({ ...interfaces, nodes, functions: { Again: { inputs: ['x'], outputs: ['y'], nodes } } }),
      ),
      10,
      /nest more than 64/,
    );
  });
});

describe('a decoder with a past', () => {
  const cache = (length) => ({ type: 'float32', dims: ['batch', 2, length, 2] });
  const pastNames = ['past_key_values.0.key', 'past_key_values.0.value'];
  const attention = (past, output) => [
    [
      'Attention',
      ['e', 'e', 'e', '', ...past],
      [output, `${output}.key`, `${output}.value`],
      { q_num_heads: 2, kv_num_heads: 2, is_causal: 1 },
    ],
  ];
  const branch = (past) => ({ outputs: { a: {}, 'a.key': {}, 'a.value': {} }, nodes: attention(past, 'a') });
  const decoder = (inputs, nodes) =>
    onnxModel({
      opset: 23,
      inputs: { ...inputs, input_ids: { type: 'int64', dims: ['batch', 'time'] } },
      outputs: {
        logits: { type: 'float32', dims: ['batch', 'time', 4] },
        'logits.key': cache('total'),
        'logits.value': cache('total'),
      },
      initializers: { table: randomFloats(seededRandom(1), [4, 4]) },
      nodes: [['Gather', ['table', 'input_ids'], ['e']], ...nodes],
    });
  const pasts = Object.fromEntries(pastNames.map((name) => [name, cache('past')]));
  const input_ids = ints([1, 3, 0, 2, 2, 1], [2, 3]);

  test.each([
    ['always', decoder(pasts, attention(pastNames, 'logits'))],
    [
      'on one branch',
      decoder({ ...pasts, use_cache_branch: { type: 'bool', dims: [1] } }, [
        [
          'If',
          ['use_cache_branch'],
          ['logits', 'logits.key', 'logits.value'],
          { then_branch: branch(pastNames), else_branch: branch([]) },
        ],
      ]),
    ],
  ])('that it reads %s trains without one, and predicts with one', async (_, model) => {
    const [session, plain] = await Promise.all(
      [model, decoder({}, attention([], 'logits'))].map((file) =>
        TrainingSession.fromModel(file, { loss: 'causalLanguageModel' }),
      ),
    );
    expect(session.inputNames).toEqual(['input_ids', 'labels']);
    const feeds = { input_ids, labels: input_ids };
    expectSameTensors(await gradientsOn(session, feeds), await gradientsOn(plain, feeds));

    const start = await session.predict({ input_ids: ints([1, 3], [1, 2]) });
    const next = await session.predict({
      input_ids: ints([0], [1, 1]),
      [pastNames[0]]: start['logits.key'],
      [pastNames[1]]: start['logits.value'],
    });
    expectClose(next.logits.data, (await plain.predict(feeds)).logits.data.subarray(8, 12), 1e-6);
    expect((await inspectModel(await session.exportModel())).inputs).toEqual((await inspectModel(model)).inputs);
  });
});

describe('a model with parts that are not supported', () => {
  const inner = { outputs: { z: {} }, nodes: [['ImageDecoder', ['x'], ['z'], {}, 'deep']] };
  const model = onnxModel({
    inputs: { x: rows(2), list: { type: 'float32', isSequence: true } },
    outputs: { y: { type: 'float32' } },
    initializers: {
      w: randomFloats(random, [2, 2]),
      complex: { type: 'complex64', dims: [1], data: new Float32Array(2) },
    },
    nodes: [
      ['MatMul', ['x', 'w'], ['a'], {}, 'layer'],
      ['Floor', ['a'], ['b'], {}, 'steps'],
      ['Cast', ['b'], ['c'], { to: 8 }, 'to "text"'],
      ['RNN', ['a', 'w', 'w'], ['d'], { activations: ['Cube'] }, 'odd'],
      ['ms.GroupQueryAttention', ['a'], ['e'], { kv_cache_bit_width: 4 }, 'new'],
      ['If', ['x'], ['f'], { then_branch: inner, else_branch: { outputs: { a: {} }, nodes: [] } }],
      ['Sum', ['c', 'd', 'e', 'f', 'complex'], ['y'], {}, 'sum'],
      ['StringSplit', ['x'], ['unused']],
    ],
  });
  const problems = [
    ['to "text"', /element type 8/],
    ['odd', /activation 'Cube'/],
    ['new', /kv_cache_bit_width/],
    ['deep', /not supported/],
    ['sum', /'complex'/],
    ['list', /sequences/],
  ];

  test('is refused at load, in one message', async () => {
    for (const load of [InferenceSession.create(model), TrainingSession.fromModel(model, { loss: 'mse' })].map(
      (loading) => loading.catch((error) => error),
    )) {
      const { code, message } = await load;
      expect(code).toBe(9);
      for (const [node, reason] of problems) expect(message.includes(`'${node}'`) && reason.test(message)).toBe(true);
      expect(message).not.toMatch(/StringSplit/);
    }
  });

  test('can be inspected', async () => {
    expect(await inspectModel(model)).toMatchObject({
      inputs: [{ name: 'x', type: 'float32', dims: ['batch', 2] }, { name: 'list' }],
      outputs: [{ name: 'y', type: 'float32' }],
      parameters: [
        { name: 'w', dims: [2, 2], trainable: true },
        { name: 'complex', trainable: false },
      ],
      linearLayers: [{ name: 'layer', weight: 'w', input: 'x', inputSize: 2, outputSize: 2 }],
      operators: expect.arrayContaining(['ImageDecoder', 'MatMul', 'com.microsoft.GroupQueryAttention']),
      unsupported: problems.map(([node, reason]) => ({ node, reason: expect.stringMatching(reason) })),
      notDifferentiable: [{ node: 'steps', operator: 'Floor' }],
    });
  });
});
