// What `gradlet train` computes and prints, and how it treats mistakes.
import { cpSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { readDigits } from '../../examples/mnist/mnist.ts';
import { loadStockRuntime } from '../../tools/peer.ts';
import { expectClose, expectSameTensors, fixture, floats, ints } from '../support/index.ts';
import {
  CNN,
  COMMAND,
  MLP,
  outputOf,
  progressIn,
  runProgram,
  training,
  userFile,
  weightsOf,
  workplace,
} from './support.ts';

const start = [...training(MLP, 'clean.npz'), '--loss', 'crossEntropy'];

test.for(Object.entries(JSON.parse(readFileSync(userFile('pytorch.json'), 'utf8'))))(
  'it ends as PyTorch does with %s',
  async ([flags, expected]) => {
    const place = workplace();
    const common = '--no-shuffle --batch-size 8 --epochs 2 --checkpoint run -o out.onnx --validation';
    place.succeed(training(MLP, 'clean.npz'), flags, common, [userFile('clean.npz')]);
    const weights = await weightsOf(place.path('out.onnx'));
    for (const [name, values] of Object.entries(expected.weights)) expectClose(weights[name].data, values, 2e-5);
    const { loss, validationLoss, validationAccuracy } = progressIn(place, 'run').epochs[1];
    expect(loss).toBeCloseTo(expected.loss, 4);
    expect(validationLoss).toBeCloseTo(expected.validationLoss, 4);
    expect(validationAccuracy).toBe(/crossEntropy|bceWithLogits/.test(flags) ? expected.validationAccuracy : undefined);
  },
);

test("it trains the demo's CNN to 98% on MNIST, and stock ONNX Runtime agrees", async () => {
  const place = workplace();
  const data = ['--data', userFile('mnist/train.npz'), '--validation', userFile('mnist/test.npz')];
  const flags = '--loss crossEntropy --batch-size 32 --learning-rate 0.006 --schedule linear --seed 1';
  const output = place.succeed(['train', CNN], data, flags, '--output out.onnx');
  const accuracy = Number(/accuracy ([\d.]+)%/.exec(output)[1]);
  expect(accuracy).toBeGreaterThan(98);

  const { input, labels } = readDigits('t10k');
  const stock = await loadStockRuntime().InferenceSession.create(place.read('out.onnx'));
  const scores = (await stock.run({ input })).output.data;
  const isRight = (label, row) => scores[10 * row + label] === Math.max(...scores.subarray(10 * row, 10 * row + 10));
  expect(labels.data.filter(isRight).length / 100).toBeCloseTo(accuracy, 1);
});

test('the number of threads does not change the result', () => {
  const place = workplace();
  const flags = '--loss crossEntropy --seed 1 --batch-size 3001 --epochs 3';
  for (const threads of [1, 3]) {
    const output = place.succeed(
      ['train', MLP, '--data', userFile('many.npz')],
      flags,
      `--threads ${threads} -o ${threads}`,
    );
    expect(output).toContain(`on ${threads} thread`);
  }
  expect(place.read('3')).toEqual(place.read('1'));
});

test('artifacts train as their plain model does, also with a prefix and in .ort format', async () => {
  const place = workplace();
  mkdirSync(place.path('folder'));
  for (const name of ['checkpoint', 'training_model.ort', 'eval_model.ort', 'optimizer_model.ort'])
    cpSync(fixture(`mlp/${name}`), place.path(`folder/my_${name}`));
  const flags = '--seed 1 --epochs 2 --learning-rate 0.05 --schedule cosine -o out.onnx';
  const weightsFrom = (model, ...more) => {
    place.succeed(training(model, 'clean.npz'), flags, ...more);
    return weightsOf(place.path('out.onnx'));
  };
  expectSameTensors(await weightsFrom(fixture('mlp-mse-sgd')), await weightsFrom(MLP, '--loss mse --optimizer sgd'));
  expectSameTensors(await weightsFrom('folder'), await weightsFrom(fixture('mlp')));
  place.refuse(2, /--lora-rank is for a plain model/, training('folder', 'clean.npz'), flags, '--lora-rank 2');
  place.refuse(
    2,
    /would replace 'folder\/my_checkpoint'/,
    training('folder', 'clean.npz'),
    '--checkpoint folder/my_checkpoint',
  );
  place.refuse(1, /has no training_model.onnx/, training('.', 'clean.npz'), flags);
});

test('a held-out share and early stopping end as they do in JavaScript', async () => {
  const place = workplace();
  const flags = '--seed 1 --batch-size 8 --learning-rate 0.1 --epochs 50 --validation-share 0.3 --patience 2';
  const output = place.succeed(start, flags, '-o out.onnx');
  const { input, labels } = JSON.parse(readFileSync(userFile('clean.json'), 'utf8'));
  const session = await TrainingSession.fromModel(MLP, {
    loss: 'crossEntropy',
    seed: 1,
    optimizer: { learningRate: 0.1 },
  });
  const options = { batchSize: 8, epochs: 50, validation: 0.3, earlyStopping: { patience: 2 } };
  const { bestEpoch, stoppedEarly } = await session.fit(
    { input: floats(input, [50, 6]), labels: ints(labels) },
    options,
  );
  expect(stoppedEarly).toBe(true);
  expect(output).toContain(`The weights are those of epoch ${bestEpoch},`);
  expectSameTensors(await weightsOf(place.path('out.onnx')), await session.getParameters(), 1e-3);
  place.refuse(2, /--patience needs --validation/, start, '--patience 2 -o out.onnx');
  place.refuse(2, /--validation-share must be a number from 0 to 1/, start, '--validation-share 20 -o out.onnx');
});

describe('progress', () => {
  test('is plain lines in a pipe', () => {
    const lines = workplace().succeed(start, '--epochs 2 -o out.onnx').split('\n');
    expect(lines[0]).toMatch(/^Training 157 parameters on 50 examples in batches of 32, on 1 thread with \w+\.$/);
    expect(lines.at(-3)).toMatch(/^epoch 2\/2: loss \d\.\d{4} \(\d+\.\d s\)$/);
    expect(lines.join('')).not.toMatch(/\p{Cc}/u);
  });

  test('is a bar with the loss and the time left on a terminal', () => {
    const inTerminal = ['-c', 'import pty, sys; pty.spawn(sys.argv[1:])', COMMAND, ...start, '-o', 'out.onnx'];
    const options = { cwd: workplace().cwd, env: { ...process.env, TERM: 'xterm' } };
    const output = outputOf(process.env.GRADLET_PYTHON, inTerminal, options);
    expect(output).toMatch(/\repoch 1\/1 \[#+-+\] step 1\/2, loss \d\.\d{4}, 0:\d\d left/);
  });

  test('may lose its reader', () => {
    const { cwd } = workplace();
    outputOf('sh', ['-c', '"$@" | true', 'sh', COMMAND, ...start, '--epochs', '50', '-o', 'out.onnx'], { cwd });
    expect(readdirSync(cwd)).toEqual(['out.onnx']);
  });
});

describe('files', () => {
  test.for([
    [1, /no folder 'absent'/, '-o absent/out.onnx'],
    [1, /no folder 'absent'/, '-o out.onnx --checkpoint absent/run'],
    [1, /names a folder/, '-o .'],
    [1, /names a folder/, '-o absent/'],
    [1, /not a regular file/, '-o pipe'],
    [1, /File name too long/, `-o ${'n'.repeat(250)}`],
    [1, /not a checkpoint is there/, '--checkpoint notes.txt'],
    [2, /would replace 'model.onnx'/, '-o ./model.onnx'],
    [2, /would replace 'run'/, '-o run --checkpoint run'],
    [1, /'nothing'/, '-o out.onnx --output-name nothing'],
  ])('a wrong output is reported before training: %#', ([code, message, flags]) => {
    const place = workplace();
    place.write('notes.txt', 'precious');
    place.write('model.onnx', readFileSync(MLP));
    outputOf('mkfifo', [place.path('pipe')]);
    expect(place.refuse(code, message, training('model.onnx', 'clean.npz'), '--loss crossEntropy', flags)).toBe('');
    expect(readdirSync(place.cwd)).toEqual(['model.onnx', 'notes.txt', 'pipe']);
  });

  test('a write that fails leaves the old file, and one that succeeds keeps its link and its mode', () => {
    const place = workplace();
    writeFileSync(place.path('old.onnx'), 'old', { mode: 0o600 });
    symlinkSync('old.onnx', place.path('link.onnx'));
    const limited = ['-c', 'ulimit -f 1; exec "$@"', 'sh', COMMAND, ...start, '-o', 'link.onnx'];
    const { status, stderr } = runProgram('sh', limited, { cwd: place.cwd });
    expect([status, stderr]).toEqual([1, "gradlet: error: Cannot write 'link.onnx': File too large.\n"]);
    expect(String(place.read('old.onnx'))).toBe('old');
    expect(readdirSync(place.cwd)).toEqual(['link.onnx', 'old.onnx']);

    place.succeed(start, '-o link.onnx');
    expect(lstatSync(place.path('link.onnx')).isSymbolicLink()).toBe(true);
    expect(statSync(place.path('old.onnx')).mode).toBe(0o100600);
    expect(place.succeed('inspect old.onnx')).toContain('a model of opset');
  });
});

describe('the command line', () => {
  test.for(['', 'inspect', 'train', 'export', 'profile'])('gradlet %s --help has examples', (name) => {
    expect(workplace().succeed(`${name} --help`.trim())).toContain(`Examples:\n  gradlet ${name}`);
  });

  test.for([
    [/needs --loss/, '-o out.onnx'],
    [/Give --output/, '--loss mse'],
    [/not expected: --epoch\b/, '--loss mse -o out.onnx --epoch'],
    [/--epochs takes a whole number .* '0'/, '--loss mse -o out.onnx --epochs 0'],
    [/--batch-size takes a whole number .* '-3'/, '--loss mse -o out.onnx --batch-size -3'],
    [/--learning-rate takes a number, but it got 'fast'/, '--loss mse -o out.onnx --learning-rate fast'],
    [/--learning-rate must be .* at least 0, but it is -1/, '--loss mse -o out.onnx --learning-rate -1'],
    [/--loss must be one of 'crossEntropy'/, '--loss cross_entropy -o out.onnx'],
    [/--momentum does not apply to this optimizer/, '--loss mse -o out.onnx --momentum 0.9'],
    [/--schedule must be one of .* missing/, '--loss mse -o out.onnx --warmup-steps 1'],
    [/--lora-rank must be /, '--loss mse -o out.onnx --lora-rank 0'],
    [/'0.wieght' in the option --frozen matches no .* '0.weight'/, '--loss mse -o out.onnx --frozen 0.wieght'],
    [/'\*.bias' in the option --trainable is not a regular expression/, '--loss mse -o out.onnx --trainable *.bias'],
    [/no option 'optimiser'/, '--loss mse -o out.onnx --options {"optimiser":{}}'],
    [/--options must be a JSON object/, '--loss mse -o out.onnx --options {loss}'],
    [/--loss cannot change a list/, '--loss mse -o out.onnx --options {"loss":["l1"]}'],
  ])('misuse ends with 2: %s', ([message, flags]) => {
    workplace().refuse(2, message, training(MLP, 'clean.npz'), flags);
  });

  test('so does a missing or unknown command', () => {
    workplace().refuse(2, /Name a command/);
    workplace().refuse(2, /not expected: fit/, 'fit');
  });
});
