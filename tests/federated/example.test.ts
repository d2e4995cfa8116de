// The command of examples/federated, with a tab and a Node client.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { TrainingSession } from 'gradlet';
import { expect, onTestFinished, test } from 'vitest';
import { fetchShare } from '../../examples/federated/share.ts';
import { familyOf } from '../../tools/services.ts';
import { expectSameTensors, inRepository, temporaryFolder } from '../support/index.ts';
import { until } from './nodes.ts';
import { useChromium } from './tabs.ts';

const newProfile = useChromium();

async function startExample(...args) {
  const code = `await (await import('./tools/federated.ts')).runFederated(${JSON.stringify(['--port=0', ...args])})`;
  const command = spawn(process.execPath, ['--input-type=module', '-e', code], {
    cwd: inRepository(''),
    detached: true,
  });
  const [exited, output] = [once(command, 'exit'), []];
  onTestFinished(() => command.kill() && exited);
  for (const stream of [command.stdout, command.stderr]) stream.on('data', (text) => output.push(text));
  const printed = (pattern) =>
    until(() => pattern.exec(output.join('')) ?? (command.exitCode !== null && expect.fail(output.join(''))));
  const [, url] = await printed(/Open (\S+)/);
  return { command, exited, printed, url };
}

/** One that has ended has the state Z until its parent has noticed. */
const isRunning = (processId) => /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', processId]).stdout);

test('it plots the accuracy, ends with a trained model, and stops all that it started', async () => {
  const output = `${temporaryFolder()}/trained.onnx`;
  const { command, exited, printed, url } = await startExample(
    '--tabs=1',
    '--nodes=1',
    '--rounds=2',
    `--output=${output}`,
  );
  const { evaluationData } = await fetchShare(url, 0, 20);
  const [page, errors] = [await (await newProfile()).newPage(), []];
  page.on('pageerror', (error) => errors.push(error));
  await printed(/Waiting for 2 node/);
  const started = familyOf(command.pid);
  await page.goto(url);
  await page.getByText('The run has ended.').waitFor();
  await page.screenshot({ path: inRepository('build/federated.png') });
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Download').click()]);
  expect(await exited).toEqual([0, null]);
  await printed(/Node 0: 2 round\(s\)/);

  const open = (path) => TrainingSession.fromModel(path, { loss: 'crossEntropy' });
  const [written, downloaded] = [await open(output), await open(await download.path())];
  expectSameTensors(await downloaded.getParameters(), await written.getParameters(), 0, 0);
  const { accuracy } = await written.evaluate(evaluationData);
  expect(accuracy).toBeGreaterThan(0.4);
  expect(await page.textContent('#score')).toContain(`${(100 * accuracy).toFixed(1)}% after round 2`);
  expect([await page.locator('#chart canvas').count(), errors]).toEqual([1, []]);
  // The command, the SuperLink, its executor, the ServerApp, the log stream, the proxy and the client.
  expect(started.length).toBeGreaterThanOrEqual(7);
  await until(() => !started.some(isRunning));
});

test('it stops all that it started when it is interrupted', async () => {
  const { command, exited, printed } = await startExample();
  await printed(/Waiting for 2 node/);
  const started = familyOf(command.pid);
  // A terminal signals the whole group.
  process.kill(-command.pid, 'SIGINT');
  await exited;
  await printed(/Stopped before the last round/);
  expect(started.length).toBeGreaterThanOrEqual(6);
  await until(() => !started.some(isRunning));
});
