// The library and the command still take what was written for release 0.1.0.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture, inRepository } from '../support/index.ts';
import { readRecord, releasedFile } from '../support/release.ts';
import { installed, outputOf, workplace } from './support.ts';

const libraries = installed(readdirSync(installed('')).find((name) => name.startsWith('lib')));

test('the shared library has every call, under the same name of the library', () => {
  const calls = readRecord('interface').header.flatMap((declaration) => /(\w+)\(/.exec(declaration)?.[1] ?? []);
  const exported = outputOf('nm', ['-D', '--defined-only', '-j', join(libraries, 'libgradlet.so.0')]).split('\n');
  expect(calls).toContain('GradletLoadCheckpointFile');
  expect(calls.filter((call) => !exported.includes(call))).toEqual([]);
});

test('a program that uses all of gradlet.hpp compiles and runs', () => {
  const program = workplace().path('program');
  outputOf(join(process.env.GRADLET_GCC12, 'g++'), [
    ...['-std=c++20', '-Wl,--allow-shlib-undefined', '-Wall', '-Wextra', '-Werror', `-I${installed('include')}`],
    ...[inRepository('tests/native/released_program.cpp'), '-o', program],
    ...[`-L${libraries}`, '-lgradlet', `-Wl,-rpath,${libraries}`],
  ]);
  expect(outputOf(program, [fixture('')])).toBe('All holds.\n');
});

const ADAPTING = `--options --loss --loss-output --head-outputs --head-from --head-pool --lora-rank --lora-alpha
  --lora-targets`;
const TRAINING = `${ADAPTING} --data --map --batch-size --threads --from-checkpoint --class-axis --ignore-index
  --label-smoothing --class-weights --huber-delta --trainable --frozen --batch-norm --optimizer --learning-rate
  --weight-decay --betas --epsilon --momentum --nesterov --clip-norm --schedule --warmup-steps --total-steps --seed`;

test.each([
  ['', '--help --version inspect train export profile'],
  ['inspect', '--json'],
  [
    'train',
    `${TRAINING} -o --output --output-name --epochs --accumulate --no-shuffle --drop-last --validation
    --validation-map --checkpoint --checkpoint-steps --checkpoint-seconds --resume`,
  ],
  // Its help shows --checkpoint as the argument CHECKPOINT, so the test below uses that flag.
  ['export', `${ADAPTING} -o --output --output-name`],
  ['profile', `${TRAINING} --dim --steps --top --json`],
])("'gradlet %s' has every flag", (command, flags) => {
  const words = workplace()
    .succeed(`${command} --help`.trim())
    .split(/[^\w-]+/);
  expect(flags.split(/\s+/).filter((flag) => !words.includes(flag))).toEqual([]);
});

test.each([
  ['head', 'text.onnx', '--head-from hidden --head-pool mean --head-outputs 2'],
  ['lora', 'text.onnx', '--lora-rank 2 --lora-alpha 6'],
  ['momentum', 'noisy.onnx', '--loss crossEntropy'],
  ['frozen', 'noisy.onnx', '--loss crossEntropy'],
])('the command reads and exports the checkpoint %s', (name, model, flags) => {
  const [place, checkpoint] = [workplace(), releasedFile(`${name}.checkpoint`)];
  expect(place.json(['inspect', checkpoint])).toMatchObject({ optimizer: { steps: 3 }, properties: { note: name } });
  const output = place.succeed(['export', releasedFile(model), '--checkpoint', checkpoint], flags, '-o out.onnx');
  expect(output).toContain("Wrote 'out.onnx'");
});
