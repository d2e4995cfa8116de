// Installs the package outside the checkout, as a user would, and runs the README's example there.
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { inRepository, temporaryFolder } from '../support/index.ts';
import { installApp, pack, run } from '../support/install.ts';

const example = /```js\n(.*?)```/s.exec(readFileSync(inRepository('README.md'), 'utf8'))[1];
const withNode = (folder, rest = '/usr/bin:/bin') => ({ ...process.env, PATH: `${folder}:${rest}` });

function expectExampleLearns(app, env) {
  writeFileSync(`${app}/example.mjs`, example);
  const losses = run(app, env, 'node', 'example.mjs').trim().split('\n').map(Number);
  expect(losses.at(-1)).toBeLessThan(losses[0] / 2);
}

/** The working tree, as a fresh clone of it would be. */
function copyOfSources() {
  const folder = temporaryFolder();
  const files = run(inRepository(''), process.env, 'git', 'ls-files', '--cached', '--others', '--exclude-standard')
    .trim()
    .split('\n');
  for (const file of files.filter((name) => existsSync(inRepository(name))))
    cpSync(inRepository(file), `${folder}/${file}`);
  return folder;
}

test.each([
  ['Node 20', process.env.GRADLET_NODE20, 'plain'],
  ['the newest Node', dirname(process.execPath), 'relaxed'],
])("a tarball trains on %s, under its own name and under onnxruntime-web's", (_, nodeFolder, simd) => {
  const env = { ...withNode(nodeFolder), GRADLET_CACHE: '/dev/null/no-toolchain' };
  const tarball = pack();
  const app = installApp(env, { gradlet: tarball, 'onnxruntime-web': tarball });
  expectExampleLearns(app, env);

  writeFileSync(
    `${app}/old.cjs`,
    `
    const ort = require('onnxruntime-web/training');
    Object.assign(ort.env.wasm, { numThreads: 2, proxy: process.argv[2] === 'proxy' });
    ort.TrainingSession.fromModel('model.onnx', { loss: 'crossEntropy' }).then(async (session) => {
      const { loss } = await session.step({ input: new ort.Tensor(new Float32Array(64 * 784), [64, 1, 28, 28]), labels: new ort.Tensor(new Int32Array(64)) });
      console.log(ort.env.wasm.variant, Math.round(loss.data[0]));
    });`,
  );
  for (const place of ['here', 'proxy']) expect(run(app, env, 'node', 'old.cjs', place)).toBe(`${simd}-threads 2\n`);

  for (const [file, load, name] of [
    ['node.cjs', 'require', 'onnxruntime-web'],
    ['node.mjs', 'import', 'gradlet'],
  ]) {
    writeFileSync(
      `${app}/${file}`,
      `
      Promise.all([${load}('${name}'), ${load}('${name}/federated')]).then(async ([{ GradletError }, { keepKey, publicKeyOf }]) => {
        const isShared = await publicKeyOf('').catch((error) => error instanceof GradletError);
        console.log(isShared, await publicKeyOf(await keepKey('key')));
      });`,
    );
    expect(run(app, env, 'node', file)).toMatch(/^true ecdsa-sha2-nistp384 /);
  }

  writeFileSync(
    `${app}/typed.mts`,
    `
    import { TrainingSession } from 'gradlet';
    import { joinFederation } from 'gradlet/federated';
    import { buildModel, nn, type OutputNames } from 'gradlet/nn';
    const model = buildModel({ x: ['batch', 4], ids: { type: 'int64', dims: ['batch', 2] } }, (inputs) => {
      // @ts-expect-error
      inputs.y;
      // @ts-expect-error
      nn.linear(4, 3, { bais: false });
      const [, [hidden]] = nn.lstm(4, 3, { batchFirst: true })(nn.embedding(9, 4)(inputs.ids));
      return { logits: nn.linear(4, 3)(inputs.x).add(hidden.select(0, -1)).softmax({ dim: -1 }) };
    });
    // @ts-expect-error
    const output: OutputNames<typeof model> = 'logit';
    await TrainingSession.fromModel(model, { loss: 'mse' });
    // @ts-expect-error
    const session = await TrainingSession.fromModel('m', { loss: 'other' });
    await joinFederation('/', session, { trainingData: [], onRound: ({ loss }) => loss.toFixed() });`,
  );
  const options = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext'];
  expect(run(app, process.env, inRepository('node_modules/.bin/tsc'), ...options, 'typed.mts')).toBe('');
});

test('publint and arethetypeswrong pass', () => {
  const check = (tool, ...args) => run(inRepository(''), process.env, `node_modules/.bin/${tool}`, ...args);
  const tarball = pack().slice('file:'.length);
  expect(check('publint', 'run', tarball, '--strict')).toMatch(/All good/);
  expect(check('attw', tarball)).toMatch(/No problems found/);
});

test('a git URL builds itself and trains, on Node 20', { timeout: 20 * 60_000 }, () => {
  const clone = copyOfSources();
  const git = (...args) =>
    run(clone, process.env, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.invalid', ...args);
  git('init');
  git('add', '.');
  git('commit', '--no-gpg-sign', '-m', 'sources');
  const env = withNode(process.env.GRADLET_NODE20, process.env.PATH);
  expectExampleLearns(installApp(env, { gradlet: `git+file://${clone}` }), env);
});
