// The test suites.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { arm64System, emulated } from './arm64.ts';
import { buildPackage, buildTargets } from './build.ts';
import { FUZZ_TARGETS, fuzz, prepareFuzzers } from './fuzz.ts';
import { environment, installBrowser, installDawn, installPeers, python, unlessCurrent } from './install.ts';
import { makeLanguageModels } from './language-models.ts';
import { prepareNativeTests } from './native.ts';
import { root, run, succeeds } from './process.ts';
import { buildStudio } from './studio.ts';

export interface Tally {
  passed: number;
  failed: number;
}

/** A run that ends badly counts as a failure even if no test says so. */
function tally(passed: number, failed: number, endedWell: boolean): Tally {
  return { passed, failed: endedWell && passed > 0 ? failed : Math.max(failed, 1) };
}

function runDoctest(command: string, ...args: string[]): Tally {
  const { stdout, status } = spawnSync(command, [...args, '--no-colors'], {
    cwd: root,
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  process.stdout.write(stdout);
  const [, passed = 0, failed = 0] = /test cases:.*?(\d+) passed \| +(\d+) failed/.exec(stdout) ?? [];
  return tally(Number(passed), Number(failed), status === 0);
}

/** Set for suites that run side by side, none of which may build the package under the others. */
export const PACKAGE_IS_BUILT = 'GRADLET_PACKAGE_IS_BUILT';
let packageBuilt = process.env[PACKAGE_IS_BUILT] ? Promise.resolve() : undefined;

export function buildPackageOnce(): Promise<void> {
  packageBuilt ??= buildPackage();
  return packageBuilt;
}

async function runVitest(folder: string, env: Record<string, string> = {}): Promise<Tally> {
  await buildPackageOnce();
  const report = join(root, `build/test-report-${process.pid}.json`);
  const options = ['--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
  const endedWell = succeeds(join(root, 'node_modules/.bin/vitest'), ['run', `tests/${folder}/`, ...options], { env });
  const counts: { numPassedTests?: number; numFailedTests?: number } = existsSync(report)
    ? JSON.parse(readFileSync(report, 'utf8'))
    : {};
  rmSync(report, { force: true });
  return tally(counts.numPassedTests ?? 0, counts.numFailedTests ?? 0, endedWell);
}

interface Suite {
  about: string;
  isOptional?: boolean;
  needsLinux?: boolean;
  /** Folders under build/ that it writes, and that another suite uses too. */
  claims?: string[];
  run(): Tally | Promise<Tally>;
}

export const suites: Record<string, Suite> = {
  cpp: {
    about: 'gradients, kernels, the compiler, file formats and the C ABI, natively on each instruction set',
    claims: ['native'],
    run: () => runDoctest(join(buildTargets('native', ['gradlet_tests']), 'gradlet_tests')),
  },
  'cpp-wasm': {
    about: 'the same tests in WebAssembly',
    run: () => runDoctest('node', join(buildTargets('wasm', ['gradlet_tests']), 'gradlet_tests.cjs')),
  },
  arm: {
    about: 'the kernel and gradient tests on NEON, and the WebAssembly engines on an arm64 Node, under qemu',
    isOptional: true,
    needsLinux: true,
    async run() {
      const tests = join(buildTargets('arm64', ['gradlet_tests']), 'gradlet_tests');
      const native = runDoctest(...emulated(tests), '--source-file-exclude=*abi*,*format*,*memory*,*compile*');
      const node = JSON.stringify(emulated(join(arm64System(), 'usr/bin/node')));
      const engines = await runVitest('arm', { GRADLET_ARM64_NODE: node });
      return { passed: native.passed + engines.passed, failed: native.failed + engines.failed };
    },
  },
  asan: {
    about: "the same tests, and the fuzzers' seeds, under AddressSanitizer and UndefinedBehaviorSanitizer",
    claims: ['native', 'oracle'],
    async run() {
      const { passed, failed } = runDoctest(join(buildTargets('native', ['gradlet_tests_asan']), 'gradlet_tests_asan'));
      await buildPackageOnce();
      prepareFuzzers();
      const clean = FUZZ_TARGETS.filter((target) => fuzz(target, 0)).length;
      return { passed: passed + clean, failed: failed + FUZZ_TARGETS.length - clean };
    },
  },
  tsan: {
    about: 'those that use threads, under ThreadSanitizer',
    claims: ['native'],
    run: () =>
      runDoctest(join(buildTargets('native', ['gradlet_tests_tsan']), 'gradlet_tests_tsan'), '--test-case=*thread*'),
  },
  node: { about: 'the package under Node', run: () => runVitest('node') },
  proxy: { about: 'the same tests with env.wasm.proxy', run: () => runVitest('node', { GRADLET_TEST_PROXY: 'true' }) },
  peer: {
    about: 'against onnxruntime-web, the old training build and the current one',
    run() {
      installPeers();
      return runVitest('peer');
    },
  },
  oracle: {
    about: 'against PyTorch, Keras, scikit-learn and the onnx package',
    claims: ['oracle'],
    run() {
      installPeers();
      process.env.GRADLET_PYTHON = python();
      const operators = ['onnx_cases', 'onnx_slopes', 'runtime_cases', 'schemas', 'singular_points'];
      for (const script of ['pytorch_runs', 'architectures', 'fixed_tensors', ...operators])
        run(python(), [`tests/oracle/${script}.py`, 'build/oracle']);
      const inputs = ['tests/oracle/exporters.py', 'tests/oracle/encoding.py', 'tools/environments/exporters.yml'];
      unlessCurrent(
        join(root, 'build/oracle/exporters.made'),
        inputs.map((path) => join(root, path)),
        () => run(join(environment('exporters'), 'bin/python'), ['tests/oracle/exporters.py', 'build/oracle']),
      );
      return runVitest('oracle');
    },
  },
  browser: {
    about: 'the package in Chromium',
    run() {
      installBrowser('chromium');
      return runVitest('browser');
    },
  },
  webgpu: {
    about: 'WebGPU against WebAssembly, in Chromium',
    run() {
      installBrowser('chromium');
      return runVitest('webgpu');
    },
  },
  'webgpu-dawn': {
    about: "the same tests under Node, on Dawn and this machine's Vulkan, Metal or Direct3D",
    isOptional: true,
    run() {
      installDawn();
      return runVitest('webgpu', { GRADLET_DAWN: 'true' });
    },
  },
  'webgpu-onnx': {
    about: 'the operator cases and singular points on WebGPU; only when named, as it is slow without a GPU',
    claims: ['oracle'],
    isOptional: true,
    run() {
      installBrowser('chromium');
      for (const script of ['onnx_cases', 'singular_points'])
        run(python(), [`tests/oracle/${script}.py`, 'build/oracle']);
      return runVitest('webgpu-onnx');
    },
  },
  bundlers: {
    about: 'the packed package through Vite, webpack and a script tag, in Chromium and Firefox',
    run() {
      installBrowser('chromium');
      installBrowser('firefox');
      return runVitest('bundlers');
    },
  },
  hosts: {
    about: 'the packed package in Next.js, Bun, Deno and WebKitGTK, and in bundles for servers',
    run() {
      installBrowser('chromium');
      if (process.platform === 'linux') installBrowser('webkit');
      return runVitest('hosts', { GRADLET_RUNTIMES: join(environment('runtimes'), 'bin') });
    },
  },
  tasks: {
    about: 'gradlet/tasks on tiny models, against transformers.js, PyTorch and stock ONNX Runtime',
    run() {
      installPeers();
      installBrowser('chromium');
      run(python(), ['tests/tasks/make_models.py', 'build/tasks']);
      return runVitest('tasks');
    },
  },
  language: {
    about: 'tiny language models from both exporters, against transformers and PEFT',
    run() {
      installPeers();
      installBrowser('chromium');
      process.env.GRADLET_PYTHON = python();
      makeLanguageModels();
      return runVitest('language');
    },
  },
  studio: {
    about: 'the journeys through the studio, in Chromium and Firefox',
    async run() {
      installPeers();
      installBrowser('chromium');
      installBrowser('firefox');
      run(python(), ['tests/studio/user_files.py', 'build/studio-files']);
      run(python(), ['tests/tasks/make_models.py', 'build/studio-files/hub']);
      await buildPackageOnce();
      await buildStudio();
      return runVitest('studio');
    },
  },
  federated: {
    about: 'nodes in Chromium and Node, against a Flower SuperLink and a hostile mock of one',
    run() {
      installBrowser('chromium');
      environment('flower');
      run(python(), ['tests/federated/transformer.py', 'build/oracle'], { env: { PYTHONPATH: 'tests/oracle' } });
      // Most of its time goes in waiting.
      return runVitest('federated', { VITEST_MAX_WORKERS: '3' });
    },
  },
  native: {
    about: 'the installed library and the gradlet command, as GCC 12 builds them',
    needsLinux: true,
    claims: ['native'],
    run() {
      installPeers();
      prepareNativeTests();
      return runVitest('native');
    },
  },
  package: {
    about: 'installing from a tarball and from git, on Node 20 and the newest; the guides',
    run() {
      process.env.GRADLET_NODE20 = join(environment('node20'), 'bin');
      return runVitest('package');
    },
  },
};
