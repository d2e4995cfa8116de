// Bun and Deno, bundles for servers, and hosts that refuse memory.
import { cpSync } from 'node:fs';
import { buildSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { temporaryFolder } from '../support/index.ts';
import { run } from '../support/install.ts';
import { anySimd, MAIN, recorded, useProject, write } from './app.ts';

const project = useProject({}, { 'main.js': MAIN });
const env = { ...process.env, DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' };
const [bun, deno] = ['bun', 'deno'].map((name) => `${process.env.GRADLET_RUNTIMES}/${name}`);
const outcomeOf = (...command) => JSON.parse(run(project.folder, env, ...command));

describe.each([1, 2])('on %i thread(s)', (threads) => {
  test('Bun', () => expect(outcomeOf(bun, 'main.js', threads)).toEqual(recorded(anySimd(threads))));

  test('Deno, which may only read and write files', () => {
    const outcome = outcomeOf(deno, 'run', '--no-prompt', '--allow-read', '--allow-write', 'main.js', threads);
    expect(outcome).toEqual(recorded(anySimd(threads)));
  });
});

test('Deno chooses the number of threads with no further permission', () => {
  const outcome = outcomeOf(deno, 'run', '--no-prompt', '--allow-read', '--allow-write', 'main.js', 0, 'here');
  expect(outcome).toEqual(recorded(expect.any(String), ['here']));
});

test('a bundle that Bun makes for itself', () => {
  run(project.folder, env, bun, 'build', '--target=bun', '--outdir=bun', 'main.js');
  expect(outcomeOf(bun, 'bun/main.js', 2)).toEqual(recorded(anySimd(2)));
});

test('a bundle far from the package says what to set, and that is enough', () => {
  const folder = temporaryFolder();
  const setting = "import { env } from 'gradlet'; env.wasm.wasmPaths = process.env.ENGINES;";
  write(project.folder, { 'far.js': setting + MAIN });
  const options = { bundle: true, platform: 'node', format: 'esm', outfile: `${folder}/main.mjs` };
  buildSync({ entryPoints: [`${project.folder}/far.js`], ...options });
  // The test runner's NODE_PATH would lead back to this checkout.
  const start = (ENGINES) => JSON.parse(run(project.folder, { ENGINES }, process.execPath, options.outfile, 1, 'here'));
  expect(start().here).toMatch(/Cannot start the engine: .*keep the package installed.*env\.wasm\.wasmPaths/);
  cpSync(`${project.folder}/node_modules/gradlet/dist/gradlet-relaxed.wasm`, `${folder}/engines/gradlet-relaxed.wasm`);
  expect(start(`${folder}/engines/`)).toEqual(recorded('relaxed', ['here']));
});

describe('where a large shared memory is refused', () => {
  /** The process must end by itself, and `workers` counts those that it started and has not ended. */
  function startWithLimit(mostMib, script = '') {
    write(project.folder, {
      'limited.js': `
        import { runScenario } from './scenario.js';
        let workers = 0;
        process.on('worker', (worker) => {
          workers++;
          worker.on('exit', () => workers--);
        });
        WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
          construct(Memory, [limits]) {
            if (limits.shared && limits.maximum > 16 * ${mostMib}) throw new RangeError('Out of memory');
            return new Memory(limits);
          },
        });
        ${script}
        const outcome = await runScenario('public/', 3, ['here']);
        process.on('exit', () => console.log(JSON.stringify({ ...outcome, workers })));`,
    });
    return outcomeOf(process.execPath, 'limited.js');
  }
  const onOneThread = (reason) => ({
    ...recorded('relaxed', ['here']),
    warnings: [expect.stringMatching(reason)],
    workers: 0,
  });

  test('the threads take a smaller one', () =>
    expect(startWithLimit(600)).toEqual({ ...recorded('relaxed-threads', ['here']), workers: 2 }));

  test('with none to be had, one thread trains and no worker is left', () =>
    expect(startWithLimit(0)).toEqual(onOneThread(/threads did not start.*Out of memory/)));

  test('nor is one left if the threaded engine fails later', () => {
    const script = `const { instantiate } = WebAssembly;
      WebAssembly.instantiate = () => ((WebAssembly.instantiate = instantiate), Promise.reject(new Error('no room')));`;
    expect(startWithLimit(4096, script)).toEqual(onOneThread(/threads did not start.*no room/));
  });
});
