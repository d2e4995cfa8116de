// A checkpoint knows what it belongs to.
import { readFileSync, writeFileSync } from 'node:fs';
import { Tensor, TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { dataset, openMlp } from '../support/datasets.ts';
import {
  allParameters,
  expectError,
  floats,
  ints,
  onnxModel,
  openFixture,
  randomFloats,
  seededRandom,
  temporaryFolder,
  trainSteps,
} from '../support/index.ts';
import { textModel, tokens } from '../support/models.ts';
import { releasedFile } from '../support/release.ts';

const texts = { ...tokens, labels: ints([1, 0]) };
const head = { from: 'features', pool: 'mean', outputs: 2 };
const lora = { rank: 2, alpha: 4 };
const retrained = textModel({
  convert: ({ data, dims }) =>
    floats(
      data.map((value) => 1.001 * value),
      dims,
    ),
});

const open = ({ model = textModel(), ...options } = {}) =>
  TrainingSession.fromModel(model, { loss: 'crossEntropy', head, lora, ...options });

async function trained(options, saving = { trainableOnly: true }) {
  const session = await open({ seed: 1, ...options });
  await session.step(texts);
  return { session, checkpoint: await session.saveCheckpoint(saving) };
}

function inFile(checkpoint) {
  const name = `${temporaryFolder()}/run`;
  writeFileSync(name, checkpoint);
  return name;
}

/** Each gives the session that took the checkpoint, and checks that a refusal left it as it was. */
const WAYS = {
  fromModel: (checkpointState, options, allowMismatch) => open({ ...options, checkpointState, allowMismatch }),
  loadCheckpoint: (checkpoint, options, allowMismatch) =>
    into(options, (session) => session.loadCheckpoint(checkpoint, { allowMismatch })),
  loadCheckpointFrom: (checkpoint, options, allowMismatch) =>
    into(options, (session) => session.loadCheckpointFrom(inFile(checkpoint), { allowMismatch })),
  resume: (checkpoint, options, allowMismatch) =>
    into(options, async (session) => {
      const [name, stopper] = [inFile(checkpoint), new AbortController()];
      const data = () => stopper.abort('loaded') ?? [];
      const run = session.fit(data, { checkpoint: { name, allowMismatch }, resume: true, signal: stopper.signal });
      await run.catch((error) => error === 'loaded' || Promise.reject(error));
    }),
};

async function into(options, load) {
  const session = await open(options);
  const before = await session.saveCheckpoint();
  await load(session).catch(async (error) => {
    expect(await session.saveCheckpoint()).toEqual(before);
    throw error;
  });
  return session;
}

describe.each(Object.entries(WAYS))('through %s', (_, load) => {
  test.each([
    ['lora', { lora: { rank: 2, alpha: 8 } }, /'lora.alpha' is 4, but this session's is 8/],
    ['lora', { lora: { rank: 2 } }, /'lora.alpha' is 4, but this session's is 2/],
    ['head', { head: { ...head, pool: 'first' } }, /'head.pool' is mean, but this session's is first/],
    ['base', { model: retrained }, /base model differs in 4 of the 4 weights .* such as '/],
    ['optimizer', { optimizer: 'adam' }, /state for adamw does not fit .* is adam\./],
    ['optimizer', { optimizer: 'sgd' }, /state for adamw does not fit .* is sgd\./],
    ['optimizer', { trainable: ['up.bias'] }, /'up.bias' trains now, and did not then/],
    ['optimizer', { frozen: ['head.bias'] }, /'head.bias' trained then, and is frozen now/],
  ])('another %s is an error that can be allowed: %#', async (kind, options, message) => {
    const { session, checkpoint } = await trained();
    const other = kind === 'base' ? 'head' : 'base';
    await expectError(load(checkpoint, options, [other]), 2, message);
    await expectError(load(checkpoint, options), 2, new RegExp(`name '${kind}' in the option 'allowMismatch'`));
    const added = ['head.weight', 'head.bias', 'down.weight.lora_B'];
    for (const allowMismatch of [[kind], true]) {
      const loaded = await load(checkpoint, options, allowMismatch);
      expect(await loaded.getParameters(added)).toEqual(await session.getParameters(added));
    }
  });

  test('a head that reads another value of the same width is an error', async () => {
    const { checkpoint } = await trained({ lora: undefined });
    const options = { lora: undefined, head: { ...head, from: 'embedded' } };
    await expectError(load(checkpoint, options), 2, /'head.from' is features, but this session's is embedded/);
  });

  test('another rank is named, and cannot be allowed', async () => {
    const [{ checkpoint }, options] = [await trained(), { lora: { rank: 3, alpha: 4 } }];
    await expectError(load(checkpoint, options), 2, /'lora.rank' is 2, but this session's is 3\.$/);
    await expectError(load(checkpoint, options, true), 2, /lora_A' is float32\[2, /);
  });

  test('a checkpoint of all weights goes on any base of the same shapes', async () => {
    const { session, checkpoint } = await trained({}, {});
    const loaded = await load(checkpoint, { model: retrained });
    expect(await loaded.step(texts)).toEqual(await session.step(texts));
    // What it brought is no longer as in this base's file, so an adapter's checkpoint must hold that too.
    const checkpointState = await loaded.saveCheckpoint({ trainableOnly: true });
    expect(await (await open({ model: retrained, checkpointState })).step(texts)).toEqual(await session.step(texts));
    await loaded.loadCheckpoint(await session.saveCheckpoint({ trainableOnly: true }));
  });

  test('an allowed optimizer starts afresh, with its own rate', async () => {
    const { session, checkpoint } = await trained({ optimizer: { type: 'sgd', learningRate: 0.5, momentum: 0.9 } });
    const loaded = await load(checkpoint, {}, ['optimizer']);
    const fresh = await open({ checkpointState: await session.saveCheckpoint({ optimizerState: false }) });
    for (const each of [loaded, fresh]) await each.step(texts);
    expect([await loaded.getLearningRate(), await allParameters(loaded)]).toEqual([0.001, await allParameters(fresh)]);
  });

  test('a damaged tensor is an error that can be allowed', async () => {
    const { session, checkpoint } = await trained();
    const { data } = (await session.getParameters())['head.bias'];
    checkpoint[Buffer.from(checkpoint).indexOf(Buffer.from(data.buffer))] ^= 1;
    await expectError(load(checkpoint, {}), 2, /damaged: its tensors do not match its checksum/);
    const salvaged = (await (await load(checkpoint, {}, ['checksum'])).getParameters())['head.bias'].data;
    expect([salvaged[0] === data[0], salvaged[1] === data[1]]).toEqual([false, true]);
  });
});

test('what the options leave to a default is compared as it came out', async () => {
  const { checkpoint } = await trained({ lora: { rank: 2 } });
  await open({ lora: { rank: 2, alpha: 2 }, checkpointState: checkpoint });
  await expectError(open({ checkpointState: checkpoint, allowMismatch: ['alpha'] }), 2, /'lora', .* not 'alpha'/);
  await expect(open({ checkpointState: checkpoint, allowMismatch: 1 })).rejects.toThrow(TypeError);
});

describe('a base', () => {
  const WIDTH = 300;
  const row = { type: 'float32', dims: ['batch', WIDTH] };
  const layer = (initializers, nodes) => onnxModel({ inputs: { x: row }, outputs: { y: row }, initializers, nodes });
  const plain = (name, w) => layer({ [name]: w }, [['MatMul', ['x', name], ['y']]]);
  const matrix = () => randomFloats(seededRandom(1), [WIDTH, WIDTH]);
  const openHead = (model, checkpointState) =>
    TrainingSession.fromModel(model, { loss: 'mse', head: { from: 'y', outputs: 1 }, checkpointState });
  const saveHead = async (model) => (await openHead(model)).saveCheckpoint({ trainableOnly: true });

  test('is known by its weights, whatever an export calls them', async () => {
    const checkpoint = await saveHead(plain('w', matrix()));
    await openHead(plain('renamed', matrix()), checkpoint);
    const other = randomFloats(seededRandom(2), [WIDTH, WIDTH]);
    await expectError(openHead(plain('renamed', other), checkpoint), 2, /differs in 1 of the 1 weights/);
  });

  test('differs if only some late rows of a large weight do', async () => {
    const changed = matrix();
    changed.data.fill(0, 290 * WIDTH, 292 * WIDTH);
    await expectError(openHead(plain('w', changed), await saveHead(plain('w', matrix()))), 2, /such as 'w'/);
  });

  test('differs if its quantized weights do, which no checkpoint holds', async () => {
    const quantized = (step) =>
      layer(
        {
          codes: new Tensor(
            'int8',
            new Int8Array(WIDTH * WIDTH).map((_, index) => index * step),
            [WIDTH, WIDTH],
          ),
          scale: floats([0.01], []),
        },
        [
          ['DequantizeLinear', ['codes', 'scale'], ['w']],
          ['MatMul', ['x', 'w'], ['y']],
        ],
      );
    const checkpoint = await (await openHead(quantized(3))).saveCheckpoint();
    await openHead(quantized(3), checkpoint);
    await expectError(openHead(quantized(5), checkpoint), 2, /such as 'codes'/);
  });

  // Stored checkpoints hold it, so it must never change.
  test('has the fingerprint that it has always had', async () => {
    const session = await openHead(plain('w', matrix()), await saveHead(plain('w', matrix())));
    expect(await session.getProperty('gradlet.base')).toBe('d4cd33a28ab539bd');
  });
});

describe('artifacts', () => {
  test('refuse the state of another optimizer, or take only the weights', async () => {
    const session = await openMlp({ optimizer: { type: 'sgd', learningRate: 0.5 } });
    await session.step(dataset(4));
    const checkpointState = await session.saveCheckpoint();
    await expectError(openFixture('mlp', { checkpointState }), 2, /state for sgd does not fit .* is adamw/);
    const loaded = await openFixture('mlp', { checkpointState, allowMismatch: ['optimizer'] });
    expect([await loaded.getLearningRate(), await allParameters(loaded)]).toEqual([
      0.001,
      await allParameters(session),
    ]);
  });

  test('refuse trainable weights that were trained beside other frozen ones', async () => {
    const [session, other] = [await openFixture('mlp-l1-frozen'), await openFixture('mlp-l1-frozen')];
    await trainSteps(session, 'mlp-l1-frozen', 0, 1);
    const checkpoint = await session.saveCheckpoint({ trainableOnly: true });
    await other.loadCheckpoint(checkpoint);
    const { dims, data } = (await other.getParameters())['0.weight'];
    await other.setParameters({ '0.weight': floats(data.fill(1), dims) });
    const moved = await openFixture('mlp-l1-frozen', { checkpointState: await other.saveCheckpoint() });
    await expectError(moved.loadCheckpoint(checkpoint), 2, /base model differs .* '0.weight'/);
  });
});

test.each([
  ['sgd', {}, /state for sgd does not fit .* is adamw/],
  ['momentum', {}, /state for sgd does not fit .* is adamw/],
  ['frozen', { optimizer: 'sgd', frozen: ['first'] }, /state for adam does not fit .* is sgd/],
])("release 0.1.0's checkpoint %s is refused under another optimizer", async (name, options, message) => {
  const checkpointState = readFileSync(releasedFile(`${name}.checkpoint`));
  const start = (more) => TrainingSession.fromModel(releasedFile('noisy.onnx'), { loss: 'mse', ...options, ...more });
  await expectError(start({ checkpointState }), 2, message);
  await expectError((await start()).loadCheckpoint(checkpointState), 2, message);
  expect(await (await start({ checkpointState, allowMismatch: true })).getLearningRate()).toBe(0.001);
});

test('a change to any byte of a checkpoint is an error, and so is any other length', async () => {
  const session = await openMlp({ trainable: ['4.bias'] });
  await session.step(dataset(4));
  const checkpoint = await session.saveCheckpoint({ trainableOnly: true });
  const damaged = [...checkpoint].flatMap((byte, at) => [
    checkpoint.with(at, byte ^ (1 << (at % 8))),
    checkpoint.subarray(0, at),
  ]);
  damaged.push(Uint8Array.of(...checkpoint, 0));
  const outcomes = await Promise.allSettled(damaged.map((file) => session.loadCheckpoint(file)));
  expect(new Set(outcomes.map(({ reason }) => reason?.code))).toEqual(new Set([2]));
  expect(await session.saveCheckpoint({ trainableOnly: true })).toEqual(checkpoint);

  const whole = await (await openFixture('mlp')).saveCheckpoint();
  for (let at = 0; at < whole.length; at += 97) {
    const checkpointState = whole.with(at, ~whole[at]);
    await expectError(openFixture('mlp', { checkpointState }), 2, /checkpoint/);
    await expectError(openMlp({ checkpointState }), 2, /checkpoint/);
  }
});
