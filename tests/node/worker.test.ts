// What only env.wasm.proxy can get wrong. The `proxy` suite repeats all the other tests with it.
import { expect, test } from 'vitest';
import { fixture, runInNewProcess } from '../support/index.ts';

const START = `
  import { env, Tensor, TrainingSession } from 'gradlet';
  Object.assign(env.wasm, { proxy: true, numThreads: 2 });
  const open = () => TrainingSession.fromModel(${JSON.stringify(fixture('mlp/model.onnx'))}, { loss: 'crossEntropy' });
  const all = new Float32Array(600).fill(1);
  const feeds = { input: new Tensor(all.subarray(6, 12), [1, 6]), labels: new Tensor('int32', [2]) };`;

test('the engine runs in the worker, leaves the feeds alone, and lets the process end', () => {
  const outcome = runInNewProcess(`${START}
    WebAssembly.instantiate = undefined;
    const [session, other] = [await open(), await open()];
    const early = session.step(feeds);
    const expected = await other.step(feeds);
    all.fill(NaN);
    const { loss } = await early;
    const same = loss instanceof Tensor && loss.data[0] === expected.loss.data[0];
    console.log(JSON.stringify({ same, length: all.length, threads: env.wasm.numThreads, worker: typeof Worker }));`);
  expect(outcome).toEqual({ same: true, length: 600, threads: 2, worker: 'undefined' });
});

test('a worker that dies fails its calls clearly, and a new session gets a new worker', () => {
  const outcome = runInNewProcess(`${START}
    const workers = [];
    process.on('worker', (worker) => workers.push(worker));
    const session = await open();
    const training = session.fit(feeds, { epochs: 1e9 }).catch(String);
    await workers[0].terminate();
    const errors = [await training, await session.step(feeds).catch(String)];
    await session.release();
    console.log(JSON.stringify({ errors, loss: (await (await open()).step(feeds)).loss.data[0] }));`);
  expect(outcome.errors).toEqual(Array(2).fill(expect.stringMatching(/GradletError: The engine's worker has stopped/)));
  expect(outcome.loss).toBeGreaterThan(0);
});
