// Runs the installed command, which tools/native.ts has built with GCC 12.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TrainingSession } from 'gradlet';
import { expect, onTestFinished } from 'vitest';
import { fixture, inRepository, temporaryFolder } from '../support/index.ts';

export const installed = (path) => inRepository(`build/installed/${path}`);
export const userFile = (path) => inRepository(`build/native-files/${path}`);
export const COMMAND = installed('bin/gradlet');
export const MLP = fixture('mlp/model.onnx');
export const CNN = inRepository('examples/mnist/cnn.onnx');

export function runProgram(program, args, options = {}) {
  return spawnSync(program, args, { encoding: 'utf8', timeout: 110_000, ...options });
}

export function outputOf(program, args, options = {}) {
  const { status, stdout, stderr } = runProgram(program, args, options);
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

/** Text is split at its spaces, and an array's items stay whole. */
const argumentsOf = (parts) => parts.flatMap((part) => (Array.isArray(part) ? part : part.split(' ')));

/** A new folder, and ways to run the command in it. */
export function workplace() {
  const cwd = temporaryFolder();
  const path = (name) => join(cwd, name);
  const succeed = (...parts) => outputOf(COMMAND, argumentsOf(parts), { cwd });
  return {
    cwd,
    path,
    succeed,
    read: (name) => readFileSync(path(name)),
    write: (name, contents) => writeFileSync(path(name), contents),
    json: (...parts) => JSON.parse(succeed(...parts, '--json')),
    /** Returns what it printed on standard output. */
    refuse(code, message, ...parts) {
      const { status, stdout, stderr } = runProgram(COMMAND, argumentsOf(parts), { cwd });
      expect(stderr).toMatch(message);
      expect(status).toBe(code);
      return stdout;
    },
    /** Sends `signal` as soon as the output matches `moment`. */
    async stop(signal, moment, ...parts) {
      const child = spawn(COMMAND, argumentsOf(parts), { cwd, stdio: ['ignore', 'pipe', 'ignore'] });
      onTestFinished(() => void child.kill('SIGKILL'));
      let output = '';
      child.stdout.on('data', (chunk) => {
        output += chunk;
        if (!child.killed && moment.test(output)) child.kill(signal);
      });
      const [code, endedBy] = await once(child, 'close');
      return { code, endedBy, output };
    },
  };
}

export const training = (model, data) => ['train', model, '--data', userFile(data), '--threads', '1'];

export const progressIn = (place, checkpoint) =>
  JSON.parse(place.json('inspect', checkpoint).properties['gradlet.fit']);

export async function weightsOf(model) {
  return (await TrainingSession.fromModel(model, { loss: 'mse' })).getParameters();
}
