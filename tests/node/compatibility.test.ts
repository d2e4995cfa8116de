// The parts of onnxruntime-web's interface that programs rely on.
import { createRequire } from 'node:module';
import ort, { InferenceSession, Tensor } from 'gradlet';
import { describe, expect, test } from 'vitest';
import {
  batchFor,
  captureWarnings,
  expectError,
  fixture,
  floats,
  inRepository,
  ints,
  onnxModel,
  openFixture,
  runInNewProcess,
} from '../support/index.ts';

const feeds = batchFor('mlp', 0);

test('the default export and CommonJS have the same members', () => {
  const members = [
    'GradletError',
    'InferenceSession',
    'TRACE',
    'TRACE_FUNC_BEGIN',
    'TRACE_FUNC_END',
    'Tensor',
    'TrainingSession',
    'checkpoints',
    'downloads',
    'env',
    'inspectModel',
    'registerBackend',
  ];
  expect(Object.keys(ort).sort()).toEqual(members);
  expect(Object.keys(createRequire(import.meta.url)('gradlet/training')).sort()).toEqual(
    [...members, 'default'].sort(),
  );
});

test('the habits of real programs', async () => {
  const session = await openFixture('mlp');
  const [loss] = session.handler.outputNames;
  expect(session.inputNames).toEqual(['input', 'labels']);
  expect([session.outputNames, session.trainingOutputNames, session.evalOutputNames]).toEqual(
    Array(3).fill([loss, 'output']),
  );
  const results = await session.runTrainStep({ labels: feeds.labels, input: feeds.input });
  expect(results[loss]).toBeInstanceOf(Tensor);
  expect(JSON.parse(JSON.stringify(results[loss])).cpuData[0]).toBe(results[loss].cpuData[0]);
  await session.runOptimizerStep(feeds);
  expect((await session.runEvalStep(feeds))[loss].data[0]).toBeLessThan(results[loss].data[0]);
});

const twoOutputs = onnxModel({
  inputs: { input: { type: 'float32', dims: ['batch', 6] }, labels: { type: 'int64', dims: ['batch'] } },
  outputs: { first: {}, output: {} },
  initializers: { columns: ints([0, 2, 4]) },
  nodes: [
    ['Neg', ['labels'], ['first']],
    ['Gather', ['input', 'columns'], ['output'], { axis: 1 }],
  ],
});

describe.each([
  ['runTrainStep', () => openFixture('mlp')],
  ['runEvalStep', () => openFixture('mlp')],
  ['run', () => InferenceSession.create(twoOutputs)],
])('the arguments of %s', (method, open) => {
  test('fetches select by name, and given tensors are filled', async () => {
    const session = await open();
    const all = await session[method](feeds, { tag: 'options, not fetches' });
    expect(Object.keys(all)).toEqual(session.outputNames);
    expect(await session[method](feeds, ['output'], {})).toEqual({ output: all.output });
    expect(await session[method](feeds, [...session.outputNames].reverse())).toEqual(all);
    expect(await session[method](feeds, { output: null, other: 1 })).toEqual({ output: all.output });
    const given = floats(new Float32Array(9), [3, 3]);
    expect((await session[method](feeds, { output: given })).output).toBe(given);
    expect(given.data).toEqual(all.output.data);
  });

  test('wrong ones are rejected with the same classes', async () => {
    const session = await open();
    const tensor = floats([1]);
    const typeErrors = [
      [null],
      [[]],
      [tensor],
      [feeds, null],
      [feeds, tensor],
      [feeds, []],
      [feeds, [1]],
      [feeds, 3],
      [feeds, ['output'], null],
      [feeds, ['output'], 'x'],
    ];
    for (const args of typeErrors) await expect(session[method](...args)).rejects.toThrow(TypeError);
    await expect(session[method](feeds, ['other'])).rejects.toThrow(RangeError);
    await expectError(session[method](feeds, { logSeverityLevel: 5 }), 2, /logSeverityLevel/);
    const terminated = session[method](feeds, { terminate: true });
    if (method === 'run') await expectError(terminated, 1, /ERROR_CODE: 1, ERROR_MESSAGE: .*terminate/);
    else expect(await terminated).toHaveProperty('output');
  });
});

test('a model loads from part of a buffer', async () => {
  const padded = new Uint8Array([9, 9, ...twoOutputs, 9]).buffer;
  expect((await InferenceSession.create(padded, 2, twoOutputs.length, {})).outputNames).toEqual(['first', 'output']);
  await expect(InferenceSession.create(padded, -1)).rejects.toThrow(RangeError);
  await expect(InferenceSession.create(padded, 2, 1e6)).rejects.toThrow(RangeError);
  await expect(InferenceSession.create(twoOutputs, null)).rejects.toThrow(TypeError);
});

test('weights load from a side file', async () => {
  const w = { type: 'float32', dims: [2], sideFile: { location: 'weights.bin', offset: 4, length: 8 } };
  const model = onnxModel({
    nodes: [['Add', ['x', 'w'], ['y']]],
    inputs: { x: {} },
    outputs: { y: {} },
    initializers: { w },
  });
  const open = (data) => InferenceSession.create(model, { externalData: [{ path: './weights.bin', data }] });
  expect((await (await open(Float32Array.of(0, 10, 20).buffer)).run({ x: floats([1, 2]) })).y).toEqual(
    floats([11, 22]),
  );
  await expectError(open(new Uint8Array(8)), 2, /side file 'weights.bin', which has only 8/);
  await expectError(InferenceSession.create(model), 3, /'weights.bin', which was not given/);
});

test('strings are moved and compared, but not computed with', async () => {
  const words = (...list) => new Tensor('string', list);
  const open = (...nodes) =>
    InferenceSession.create(
      onnxModel({
        nodes,
        inputs: { a: {}, b: {} },
        outputs: Object.fromEntries(nodes.map((node) => [node[2][0], {}])),
      }),
    );
  const feeds = { a: words('très', '', 'x'), b: words('très', 'y', '') };
  const session = await open(['Concat', ['a', 'b'], ['both'], { axis: 0 }], ['Equal', ['a', 'b'], ['same']]);
  expect(await session.run(feeds)).toEqual({
    both: words('très', '', 'x', 'très', 'y', ''),
    same: new Tensor('bool', [1, 0, 0]),
  });
  const both = words(...'abcdef');
  await session.run(feeds, { both });
  expect(both.data).toEqual(['très', '', 'x', 'très', 'y', '']);
  await expectError((await open(['Add', ['a', 'b'], ['y']])).run(feeds), 2, /found strings/);
  await expectError((await open(['Cast', ['a'], ['y'], { to: 1 }])).run(feeds), 9, /from strings/);
});

test('a fed shape is followed when it changes', async () => {
  const session = await InferenceSession.create(
    onnxModel({ nodes: [['Reshape', ['x', 'shape'], ['y']]], inputs: { x: {}, shape: {} }, outputs: { y: {} } }),
  );
  for (const shape of [
    [2, 3],
    [3, 2],
    [2, 3],
  ]) {
    expect((await session.run({ x: floats([1, 2, 3, 4, 5, 6]), shape: ints(shape) })).y.dims).toEqual(shape);
  }
});

describe('session options', () => {
  test('those that mean nothing here are accepted, and are not changed', async () => {
    const options = Object.freeze({
      enableCpuMemArena: true,
      executionMode: 'parallel',
      intraOpNumThreads: 8,
      extra: Object.freeze({ session: { a: true } }),
    });
    expect((await openFixture('mlp', {}, options)).executionProvider).toBe('wasm');
  });

  test('providers that are not available are dropped with a warning', async () => {
    const warnings = captureWarnings();
    expect((await openFixture('mlp', {}, { executionProviders: ['webgl', { name: 'cpu' }] })).executionProvider).toBe(
      'cpu',
    );
    expect(warnings()).toMatch(/'webgl' is not available/);
  });

  const cycle = {};
  cycle.self = cycle;
  test.each([
    { executionProviders: ['webgl'] },
    { graphOptimizationLevel: 'most' },
    { executionMode: 'x' },
    { logSeverityLevel: 1.5 },
    { freeDimensionOverrides: { batch: -1 } },
    { enableGraphCapture: 1 },
    { extra: cycle },
  ])('bad ones are refused: %$', (options) => expectError(openFixture('mlp', {}, options), 2, /option|provider/));

  test('a dimension can be pinned', async () => {
    const session = await openFixture('mlp', {}, { freeDimensionOverrides: { batch: 4 } });
    await expectError(session.runTrainStep(feeds), 2, /must have shape \[4, 6\]/);
    await session.runTrainStep(batchFor('mlp', 1));
  });

  test('logs carry their id and tag', async () => {
    const warnings = captureWarnings();
    const session = await openFixture('mlp', {}, { logSeverityLevel: 1, logId: 'mine' });
    await session.runTrainStep(feeds, { logSeverityLevel: 0, tag: 'this run' });
    expect(warnings()).toMatch(/\[gradlet info mine\] Compiled a plan for 'train'/);
    expect(warnings()).toMatch(/\[gradlet verbose this run\]/);
  });

  test('a profile names the nodes', async () => {
    const session = await openFixture('mlp', {}, { enableProfiling: true });
    for (let step = 0; step < 3; step++) await session.step(feeds);
    const profile = await session.endProfiling();
    expect(profile).toContainEqual(
      expect.objectContaining({
        computation: 'train',
        node: '/0/Gemm',
        operator: 'Gemm',
        flops: 2 * 3 * 6 * 9,
        calls: 3,
      }),
    );
    expect(profile.reduce((sum, entry) => sum + entry.milliseconds, 0)).toBeGreaterThan(0);
    expect(await session.endProfiling()).toEqual([]);
  });
});

describe('env', () => {
  /** Also shows that the engine's threads let the process end. */
  const startWith = (settings) =>
    runInNewProcess(`
      import { readFileSync } from 'node:fs';
      import { env, InferenceSession } from 'gradlet';
      const warnings = [];
      console.warn = (line) => warnings.push(line);
      Object.assign(env.wasm, ${settings});
      const failure = await Promise.all([0, 1].map(() => InferenceSession.create(${JSON.stringify(fixture('mlp/model.onnx'))}))).then(() => undefined, String);
      console.log(JSON.stringify({ variant: env.wasm.variant, threads: env.wasm.numThreads, warnings, failure }));`);
  const dist = inRepository('dist/');

  test.each([
    ['{ numThreads: 1 }', 'relaxed', 1, 0],
    ['{ numThreads: 3 }', 'relaxed-threads', 3, 0],
    [`{ numThreads: 1, wasmPaths: '${dist}' }`, 'relaxed', 1, 0],
    [`{ numThreads: 2, wasmPaths: { wasm: '${dist}gradlet-plain.wasm' } }`, 'plain', 1, 0],
    [`{ numThreads: 2, wasmBinary: readFileSync('${dist}gradlet-plain-threads.wasm') }`, 'plain-threads', 2, 0],
    ["{ numThreads: 1, wasmPaths: '/no/such/folder/' }", 'relaxed', 1, 1],
    ["{ numThreads: 1, wasmPaths: { wasm: 'ort-training-wasm-simd-threaded.wasm' } }", 'relaxed', 1, 1],
  ])('chooses the engine: %$', (settings, variant, threads, warnings) => {
    const outcome = startWith(settings);
    expect({ ...outcome, warnings: outcome.warnings.length }).toEqual({ variant, threads, warnings });
  });

  test('initTimeout ends a start that takes too long', () => {
    expect(startWith('{ numThreads: 2, initTimeout: 1 }').failure).toMatch(/longer than 1 ms/);
  });

  test('logLevel takes only its five names', () => {
    expect(() => Object.assign(ort.env, { logLevel: 'loud' })).toThrow(/loud/);
    expect(ort.env.logLevel).toBe('warning');
  });
});
