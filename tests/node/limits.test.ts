// Files and feeds that ask for too much, and memory that must stay flat.
import { writeFileSync } from 'node:fs';
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { dataset, openNoisy } from '../support/datasets.ts';
import {
  dropoutModel,
  expectError,
  floats,
  ints,
  onnxModel,
  runInNewProcess,
  temporaryFolder,
} from '../support/index.ts';

/** The engine's memory is `memory`, on this thread. */
const START = `
  import { readFileSync } from 'node:fs';
  let memory;
  const { instantiate } = WebAssembly;
  WebAssembly.instantiate = async (...all) => {
    const result = await instantiate(...all);
    memory = Object.values(result.instance.exports).find((value) => value instanceof WebAssembly.Memory);
    return result;
  };
  const { env, InferenceSession, Tensor, TrainingSession } = await import('gradlet');
  env.wasm.numThreads = 1;
  const model = readFileSync(process.argv[2]);
  // The heap grows upward, so its last byte in use shows a leak long before the memory has to grow.
  const top = () => new Uint8Array(memory.buffer).findLastIndex(Boolean);`;

/** The process is killed after a minute. */
function runOn(model, code) {
  const path = `${temporaryFolder()}/model.onnx`;
  writeFileSync(path, model);
  return runInNewProcess(START + code, path);
}

const modelOf = (nodes, initializers = {}, more = {}) =>
  onnxModel({ nodes, initializers: { one: floats([1]), ...initializers }, outputs: { y: {} }, ...more });
const filled = (dims, ...nodes) =>
  modelOf([['Expand', ['one', 'dims'], [nodes.length > 0 ? 'x' : 'y']], ...nodes], { dims: ints(dims) });

function nested(depth) {
  const inner = depth === 0 ? undefined : nested(depth - 1);
  const leaf = { nodes: [['Neg', ['one'], ['y']]], outputs: { y: {} } };
  return inner ? { ...leaf, nodes: [['If', ['one'], ['y'], { then_branch: inner, else_branch: leaf }]] } : leaf;
}

function doublingFunctions(depth) {
  const calls = (level) => (level === 0 ? 'Neg' : `local.F${level - 1}`);
  const define = (level) => ({
    inputs: ['a'],
    outputs: ['c'],
    nodes: [
      [calls(level), ['a'], ['b']],
      [calls(level), ['b'], ['c']],
    ],
  });
  const functions = Object.fromEntries(Array.from({ length: depth }, (_, level) => [`F${level}`, define(level)]));
  return modelOf([[calls(depth), ['one'], ['y']]], {}, { functions });
}

const endlessLoop = {
  inputs: { round: {}, on: {}, a: {} },
  outputs: { on: {}, b: {} },
  nodes: [['Identity', ['a'], ['b']]],
};
const growingLoop = {
  inputs: { round: {}, on: {}, list: {} },
  outputs: { goesOn: {}, longer: {} },
  nodes: [
    ['Less', ['round', 'many'], ['goesOn']],
    ['SequenceInsert', ['list', 'one'], ['longer']],
  ],
};
const many = ints([2n ** 62n], []);
const emptyNodes = (count) =>
  Buffer.concat([Buffer.of(0x3a, 0xfe, 0xff, 0xff, 0x07), Buffer.alloc(2 * count, Buffer.of(0x0a, 0))]);

test.each([
  ['file size', () => Buffer.of(8, 8, 0x3a, 0x80, 0x80, 0x80, 0x80, 0x10, 0, 0), /limit of 2 GiB/, 20],
  ['nodes', () => emptyNodes(2 ** 22), /more than 524288 nodes/, 300],
  ['nodes in functions', () => doublingFunctions(40), /more than 524288 nodes/, 300],
  ['nesting', () => modelOf(nested(70).nodes), /more than 64 deep/, 20],
  ['rank in a file', () => modelOf([['Neg', ['w'], ['y']]], { w: floats([1], Array(33).fill(1)) }), /33 axes/, 20],
  ['computed rank', () => filled(Array(1000).fill(1)), /1000 axes/, 20],
  [
    'tensor size in a file',
    () =>
      modelOf([['Neg', ['w'], ['y']]], {
        w: { ...floats([1]), type: 'float32', data: Float32Array.of(1), dims: [2 ** 29] },
      }),
    /but 4 were found/,
    20,
  ],
  ['computed tensor size', () => filled([2 ** 16, 2 ** 16]), /more than 2147483647 elements/, 20],
  ['memory', () => filled([2 ** 15, 2 ** 15 + 1]), /out of memory/, 20],
  ['work', () => filled([46000, 46000], ['MatMul', ['x', 'x'], ['y']]), /arithmetic operations/, 20],
  [
    'unrolled length',
    () => modelOf([['Loop', ['many', '', 'one'], ['y'], { body: endlessLoop }]], { many }),
    /unroll/,
    20,
  ],
  [
    'unrolled length, under a condition that never changes',
    () => modelOf([['Loop', ['', 'one', 'one'], ['y'], { body: endlessLoop }]]),
    /unroll/,
    20,
  ],
  [
    'sequences',
    () =>
      modelOf(
        [
          ['SequenceEmpty', [], ['none']],
          ['Loop', ['', 'one', 'none'], ['all'], { body: growingLoop }],
          ['SequenceLength', ['all'], ['y']],
        ],
        { many },
      ),
    /tensors in sequences/,
    50,
  ],
  [
    'the size of a resized tensor',
    () =>
      modelOf([['Resize', ['x', '', '', 'sizes'], ['y'], { axes: [0] }]], {
        x: floats([1, 2], [1, 2]),
        sizes: ints([2 ** 30]),
      }),
    /more than 2147483647 elements/,
    20,
  ],
])('past the limit on %s, a model is refused in little memory', (_, makeModel, message, megabytes) => {
  const outcome = runOn(
    makeModel(),
    `const error = await InferenceSession.create(model).then((session) => session.run({})).catch(String);
    console.log(JSON.stringify({ error, megabytes: memory.buffer.byteLength / 1e6 }));`,
  );
  expect(outcome.error).toMatch(message);
  expect(outcome.error).toMatch(/^GradletError/);
  expect(outcome.megabytes).toBeLessThan(megabytes);
});

test('a graph may be far deeper than the stack', async () => {
  const nodes = Array.from({ length: 20_000 }, (_, index) => [
    index % 2 ? 'Mul' : 'Add',
    [`v${index}`, 'one'],
    [`v${index + 1}`],
  ]);
  const model = modelOf([...nodes.reverse(), ['Identity', ['v20000'], ['y']]], { v0: floats([0]) });
  const session = await TrainingSession.fromModel(model, { loss: 'output', trainable: ['v0'] });
  expect((await session.runTrainStep({})).loss.data[0]).toBe(10_000);
  expect((await session.getGradients()).v0.data[0]).toBe(1);
});

test('a session works in the memory above 2 GiB', () => {
  const outcome = runOn(
    dropoutModel(),
    `import { batchFor } from '../../tools/fixtures/batches.ts';
    import { onnxModel } from '../../tests/support/onnx.ts';
    async function train() {
      const session = await TrainingSession.fromModel(model, { loss: 'crossEntropy', seed: 1 });
      await session.fit(batchFor('mlp', 0), { epochs: 3 });
      const error = await session.getParameters(['absent']).catch(String);
      return [error, Buffer.from(await session.saveCheckpoint()).toString('base64'), (await session.exportModel()).length];
    }
    const low = await train();
    // A side file's tensor has its room from the moment that it is declared, so two stalled loads hold 2.4 GB.
    const w = { type: 'float32', dims: [3e8], sideFile: { location: 'w' } };
    const large = onnxModel({ nodes: [['Neg', ['w'], ['y']]], outputs: { y: {} }, initializers: { w } });
    const stalled = Object.assign(new Blob(), { stream: () => new ReadableStream() });
    for (const _ of [0, 1]) InferenceSession.create(large, { externalData: [{ path: 'w', data: stalled }] });
    await new Promise((resolve) => setImmediate(resolve));
    const wide = Array.from({ length: 6e6 }, (_, index) => index % 7);
    const session = await TrainingSession.fromModel(model, { loss: 'crossEntropy' });
    const { output } = await session.predict({ input: new Tensor('float32', wide, [1e6, 6]) });
    const { output: first } = await session.predict({ input: new Tensor('float32', wide.slice(0, 6), [1, 6]) });
    let high;
    for (let round = 0; round < 300; round++) high = await train();
    console.log(JSON.stringify({ low, high, top: memory.buffer.byteLength, first: [...first.data], last: [...output.data.slice(-3)] }));`,
  );
  expect(outcome.top).toBeGreaterThan(2.4e9);
  expect(outcome.high).toEqual(outcome.low);
  // The rows repeat every seven.
  expect(outcome.last).toEqual(outcome.first.map((value) => expect.closeTo(value, 5)));
});

test.each([
  [
    '1,000 sessions in turn',
    1000,
    `const session = await TrainingSession.fromModel(model, { loss: 'crossEntropy', head: { outputs: 3 }, lora: { rank: 2 }, seed: round });
    for (let step = 0; step < 5; step++) await session.step(batchFor('mlp', step % 3));
    await session.loadCheckpoint(await session.saveCheckpoint());
    await session.exportModel();
    await session.release();`,
  ],
  [
    '10,000 steps and failed calls',
    10_000,
    `await kept.step(batchFor('mlp', round % 3)); await kept.step(rows(round % 2 ? 0 : 2, 9)).catch(String);`,
  ],
  // The cache's plans leave larger fragments. One plan in fifty that leaked would exceed this.
  ['1,000 shapes', 1000, 'await kept.step(rows(1001 - round, 0));', 1_000_000],
])('memory stays flat over %s', (_, rounds, body, mostGrowth = 100_000) => {
  const tops = runOn(
    dropoutModel(),
    `import { batchFor } from '../../tools/fixtures/batches.ts';
    const kept = await TrainingSession.fromModel(model, { loss: 'crossEntropy', seed: 1 });
    const rows = (count, label) => ({ input: new Tensor(new Float32Array(6 * count), [count, 6]), labels: new Tensor(new Int32Array(count).fill(label)) });
    const tops = [];
    for (let round = 1; round <= ${rounds}; round++) {
      ${body}
      if (round === ${rounds / 5} || round === ${rounds}) tops.push(top());
    }
    console.log(JSON.stringify(tops));`,
  );
  // Fragments alone move the top by up to 64 kB, and then no further. A leak of 125 bytes a round exceeds the default.
  expect(tops[1] - tops[0]).toBeLessThan(mostGrowth);
});

test('sessions side by side do not disturb each other', async () => {
  const [alone, busy, other] = [await openNoisy(), await openNoisy(), await openNoisy({ seed: 2 })];
  const inference = await InferenceSession.create(dropoutModel());
  await alone.fit(dataset(20), { batchSize: 4 });
  const disturb = async ({ step }) => {
    await other.step(dataset(100 * step));
    await inference.run({ input: dataset(step).input });
    await expectError(other.step({ ...dataset(1), labels: ints([7]) }), 2, /label/);
    await (await openNoisy()).release();
  };
  await busy.fit(dataset(20), { batchSize: 4, onStep: disturb });
  expect(await busy.saveCheckpoint()).toEqual(await alone.saveCheckpoint());
});
