import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { GradletError, Tensor, TrainingSession } from 'gradlet';
import { expect, onTestFinished, vi } from 'vitest';
import { randomFloats, seededRandom } from '../../tools/fixtures/batches.ts';
import { readArtifacts } from '../../tools/fixtures/replay.ts';
import { onnxModel } from './onnx.ts';

export * from '../../tools/fixtures/batches.ts';
export * from '../../tools/fixtures/replay.ts';
export { onnxModel };

export const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const fixture = (path) => inRepository(`tests/fixtures/${path}`);

/** Other projects' artifacts, which are not part of this repository. */
export const shared = (path) => inRepository(`../shared/${path}`);

export function skipWithoutShared(context) {
  if (!existsSync(shared('artifacts'))) context.skip('../shared/artifacts is not there');
}

export const floats = (values, dims = [values.length]) => new Tensor('float32', values, dims);
export const ints = (values, dims = [values.length]) => new Tensor('int64', values, dims);

export const openFixture = (name, changes = {}, options = {}) =>
  TrainingSession.create({ ...readArtifacts(fixture(name)), ...changes }, options);

export function expectClose(actual, expected, absolute, relative = 0) {
  expect(actual.length).toBe(expected.length);
  const wrong = Array.from(expected, Number).findIndex((value, index) => {
    const found = Number(actual[index]);
    return !Object.is(found, value) && !(Math.abs(found - value) <= absolute + relative * Math.abs(value));
  });
  if (wrong >= 0) expect.fail(`element ${wrong} is ${actual[wrong]}, not ${expected[wrong]}`);
}

export async function expectError(promise, code, pattern) {
  const error = await promise.then(
    () => undefined,
    (reason) => reason,
  );
  expect(error).toBeInstanceOf(GradletError);
  expect(error.message).toMatch(pattern);
  expect(error.code).toBe(code);
}

/** Takes the batches of the `mlp` fixture. */
export function dropoutModel() {
  const random = seededRandom(1);
  const channels = (low, high) => randomFloats(random, [8], low, high);
  return onnxModel({
    inputs: { input: { type: 'float32', dims: ['batch', 6] } },
    outputs: { output: { type: 'float32', dims: ['batch', 3] } },
    initializers: {
      first: randomFloats(random, [6, 8]),
      scale: channels(0.5, 1.5),
      shift: channels(-1, 1),
      mean: channels(-1, 1),
      variance: channels(0.5, 1.5),
      ratio: floats([0.3], []),
      training: new Tensor('bool', [1], []),
      second: randomFloats(random, [8, 3]),
    },
    nodes: [
      ['MatMul', ['input', 'first'], ['linear']],
      [
        'BatchNormalization',
        ['linear', 'scale', 'shift', 'mean', 'variance'],
        ['normal', 'new_mean', 'new_variance'],
        { training_mode: 1 },
      ],
      ['Dropout', ['normal', 'ratio', 'training'], ['hidden']],
      ['MatMul', ['hidden', 'second'], ['output']],
    ],
  });
}

export const GOLDEN_FOLDER = shared('artifacts/ort-testdata-mlp');

export function expectGolden({ losses, evalLoss, parameters }) {
  const golden = JSON.parse(readFileSync(`${GOLDEN_FOLDER}/golden.json`, 'utf8'));
  const { samples, sum, sumOfSquares } = golden.parametersAfter;
  expectClose([...losses, evalLoss], [...golden.losses, golden.evalLossAfter], 1e-4);
  expectClose(
    Object.keys(samples).map((index) => parameters[index]),
    Object.values(samples),
    1e-4,
  );
  const total = (term) => parameters.reduce((subtotal, value) => subtotal + term(value), 0);
  expectClose([total((value) => value), total((value) => value * value)], [sum, sumOfSquares], 0, 1e-4);
}

/** Runs a module in a new Node process, where `gradlet` is the built package, and returns the JSON that it prints. */
export function runInNewProcess(code, ...args) {
  const script = inRepository(`build/test-scripts/${randomUUID()}.mjs`);
  mkdirSync(dirname(script), { recursive: true });
  writeFileSync(script, code);
  try {
    return JSON.parse(
      execFileSync(process.execPath, [script, ...args], { encoding: 'utf8', timeout: 60_000, maxBuffer: 2 ** 28 }),
    );
  } finally {
    rmSync(script);
  }
}

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'gradlet-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** From the generated table, without the families that only ONNX Runtime's own training graphs hold. */
export function differentiableOperators() {
  const rows = readFileSync(inRepository('docs/operators.md'), 'utf8').matchAll(
    /^\| (.+?) \| (default|com\.microsoft) \| (\w.*?) \|/gm,
  );
  return [...rows]
    .filter(([, family]) => !/training|gradients|older|optimizers/i.test(family))
    .flatMap(([, , domain, names]) => names.split(', ').map((name) => (domain === 'default' ? name : `ms.${name}`)));
}

export function captureWarnings() {
  const spy = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.join('\n');
}

export const trainedNames = async (session) => Object.keys(await session.getGradients());

/** The loss and the gradients of one batch. */
export async function gradientsOn(session, feeds) {
  await session.lazyResetGrad();
  const { loss } = await session.runTrainStep(feeds);
  return { loss, ...(await session.getGradients()) };
}

export function expectSameTensors(actual, expected, absolute = 1e-5, relative = 1e-4) {
  expect(Object.keys(actual).sort()).toEqual(Object.keys(expected).sort());
  for (const [name, { dims, data }] of Object.entries(expected)) {
    expect(actual[name].dims).toEqual(dims);
    expectClose(actual[name].data, data, absolute, relative);
  }
}
