// Stopping and resuming, `gradlet export`, and checkpoints to and from the JavaScript package.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { TrainingSession } from 'gradlet';
import { describe, expect, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import { dropoutModel, expectSameTensors, fixture, floats, ints, openFixture } from '../support/index.ts';
import { textModel, tokens, tokensWithLabels } from '../support/models.ts';
import { MLP, progressIn, training, userFile, weightsOf, workplace } from './support.ts';

const stock = loadStockRuntime();

/** The arrays of the .npz file of that name. */
function feedsOf(name) {
  const { input, labels } = JSON.parse(readFileSync(userFile(`${name}.json`), 'utf8'));
  return { input: floats(input, [labels.length, 6]), labels: ints(labels) };
}

const data = feedsOf('many');
// A run that is to be stopped has no end, so the signal cannot come too late.
const ENDLESS = '--epochs 1000000';
const SCHEDULE = '--schedule cosine --warmup-steps 10 --total-steps 100000';
const schedule = { type: 'cosine', warmupSteps: 10, totalSteps: 100000 };

/** Its model has dropout and running statistics, so a resumed run has more to get right. */
function noisyPlace() {
  const place = workplace();
  place.write('noisy.onnx', dropoutModel());
  return place;
}

describe.for([
  ['a model', [training('noisy.onnx', 'many.npz'), '--loss crossEntropy --accumulate 2']],
  ['artifacts', [training(fixture('mlp-dropout'), 'many.npz')]],
])('training %s', ([, start]) => {
  const run = [...start, '--seed 5 --batch-size 7', SCHEDULE];

  function expectToEndAsIfLeftAlone(place, checkpoint, ...flags) {
    const epochs = `--epochs ${progressIn(place, checkpoint).epochs.length + 2}`;
    expect(place.succeed(...run, epochs, '--resume -o out.onnx', ...flags)).toContain(`Resuming '${checkpoint}'`);
    place.succeed(...run, epochs, '-o alone.onnx --checkpoint alone');
    expect(place.read('out.onnx')).toEqual(place.read('alone.onnx'));
  }

  test('survives SIGKILL again and again', async () => {
    const place = noisyPlace();
    for (let round = 0; round < 4; round++) {
      const keeping = '--checkpoint run --checkpoint-steps 37 --resume';
      expect(await place.stop('SIGKILL', /^epoch \d+\/\d+: loss/m, ...run, ENDLESS, keeping)).toMatchObject({
        endedBy: 'SIGKILL',
      });
    }
    // No process has this number.
    place.write('run.2000000000-1.draft', 'left by a killed writer');
    expectToEndAsIfLeftAlone(place, 'run', '--checkpoint run');
    expect(place.read('run')).toEqual(place.read('alone'));
    expect(readdirSync(place.cwd).filter((name) => name.endsWith('.draft'))).toEqual([]);
  });

  test.for([
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ])('saves on %s, even with no --checkpoint', async ([signal, expectedCode]) => {
    const place = noisyPlace();
    const { code, output } = await place.stop(signal, /^epoch 1/m, ...run, ENDLESS, '-o out.onnx');
    expect(code).toBe(expectedCode);
    expect(output).toContain("saved the checkpoint 'out.onnx.checkpoint'");
    expect(existsSync(place.path('out.onnx'))).toBe(false);
    expectToEndAsIfLeftAlone(place, 'out.onnx.checkpoint');
    expect(existsSync(place.path('out.onnx.checkpoint'))).toBe(false);
  });
});

test('flags replace the rate and the schedule of a checkpoint, which --from-checkpoint only reads', () => {
  const place = workplace();
  const run = [training(MLP, 'clean.npz'), '--loss crossEntropy --schedule linear'];
  place.succeed(...run, '--checkpoint first');
  const first = place.read('first');
  place.succeed(...run, '--from-checkpoint first --checkpoint second --epochs 2');
  expect(place.read('first')).toEqual(first);
  expect(place.json('inspect second').properties['gradlet.schedule.totalSteps']).toBe(6);
  place.succeed(...run, '--checkpoint first --resume --epochs 4 --learning-rate 0.25');
  const { optimizer, properties } = place.json('inspect first');
  expect([optimizer, properties['gradlet.schedule.totalSteps']]).toEqual([{ steps: 8, learningRate: 0.25 }, 8]);
});

describe('with the JavaScript package', () => {
  const run = [training('noisy.onnx', 'many.npz'), '--loss crossEntropy --batch-size 50', SCHEDULE];
  const open = (seed) => TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', schedule, seed });

  test('the command resumes `fit` in the middle of an epoch, and hands it back', async () => {
    const place = noisyPlace();
    const options = { batchSize: 50, checkpoint: place.path('run') };
    const stopper = new AbortController();
    const onStep = ({ epoch, step }) => epoch === 2 && step === 17 && stopper.abort();
    await expect(
      (await open(5)).fit(data, { ...options, epochs: 2, onStep, signal: stopper.signal }),
    ).rejects.toThrow();
    const otherBatches = [
      training('noisy.onnx', 'many.npz'),
      '--loss crossEntropy --checkpoint run --resume --epochs 2',
    ];
    place.refuse(1, /3001 examples in batches of 50, so it cannot resume .* batches of 32/, ...otherBatches);
    expect(place.succeed(...run, '--checkpoint run --resume --epochs 2')).toContain('after 1 epoch and 17 steps');

    const session = await open(99);
    const { epochs } = await session.fit(data, { ...options, epochs: 3, resume: true });
    const alone = await open(5);
    const expected = await alone.fit(data, { batchSize: 50, epochs: 3 });
    expectSameTensors(await session.getParameters(), await alone.getParameters(), 1e-4);
    expect(epochs).toEqual(expected.epochs.map(({ loss }) => ({ loss: expect.closeTo(loss, 4) })));
  });

  test('`fit` resumes the command in the middle of an epoch', async () => {
    const place = workplace();
    const flags = '--loss crossEntropy --batch-size 8 --seed 3 --checkpoint-steps 1 --checkpoint run';
    // One row has a label that stops the command, and JavaScript gets it mended.
    place.refuse(1, /from 0 to 2/, training(MLP, 'bad/late label.npz'), flags);
    expect(progressIn(place, 'run').current.steps).toBeGreaterThan(0);
    const session = await TrainingSession.fromModel(MLP, { loss: 'crossEntropy' });
    const { epochs } = await session.fit(feedsOf('clean'), {
      batchSize: 8,
      epochs: 2,
      checkpoint: place.path('run'),
      resume: true,
    });

    place.succeed(training(MLP, 'clean.npz'), flags, '--epochs 2 -o out.onnx');
    expectSameTensors(await session.getParameters(), await weightsOf(place.path('out.onnx')));
    expect(epochs[0].loss).toBeCloseTo(progressIn(place, 'run').epochs[0].loss, 5);
  });
});

describe('export', () => {
  async function expectToPredictAs(session, file, feeds) {
    const exported = await stock.InferenceSession.create(file);
    const taken = Object.fromEntries(exported.inputNames.map((name) => [name, feeds[name]]));
    expectSameTensors(await exported.run(taken), await session.predict(feeds));
  }

  async function trainInJavaScript(place, model, options, feeds) {
    const optimizer = { type: 'sgd', learningRate: 0.1, momentum: 0.9 };
    const session = await TrainingSession.fromModel(model, { optimizer, ...options });
    for (let step = 0; step < 5; step++) await session.step(feeds);
    place.write('model.onnx', model);
    place.write('saved', await session.saveCheckpoint({ trainableOnly: true }));
    return session;
  }

  test("takes JavaScript's checkpoint of some weights and the statistics, with no flags", async () => {
    const place = workplace();
    const session = await trainInJavaScript(place, dropoutModel(), { loss: 'crossEntropy', frozen: ['first'] }, data);
    place.succeed('export model.onnx saved -o out.onnx');
    await expectToPredictAs(session, place.read('out.onnx'), data);
    place.refuse(2, /flags add the weight 'first.lora_A'/, 'export model.onnx saved -o out.onnx --lora-rank 2');
    place.refuse(1, /made for another model/, ['export', MLP], 'saved -o out.onnx');
    place.refuse(1, /saved: .* the file is a checkpoint/, 'export saved model.onnx -o out.onnx');
  });

  test("asks for the flags of JavaScript's adapters and head", async () => {
    const place = workplace();
    const lora = { rank: 2, alpha: 6, targets: [/up/] };
    const tuned = await trainInJavaScript(place, textModel(), { loss: 'causalLanguageModel', lora }, tokensWithLabels);
    const start = 'export model.onnx --checkpoint saved -o out.onnx';
    place.refuse(2, /has adapters, .* --lora-rank/, start);
    place.succeed(start, '--lora-rank 2 --lora-alpha 6 --lora-targets up');
    await expectToPredictAs(tuned, place.read('out.onnx'), tokens);

    const options = { loss: 'crossEntropy', head: { outputs: 4 } };
    const headed = await trainInJavaScript(place, readFileSync(MLP), options, data);
    place.refuse(2, /has a new head, .* --head-outputs/, start);
    place.succeed(start, '--head-outputs 4');
    await expectToPredictAs(headed, place.read('out.onnx'), data);
  });

  test.for([
    [
      '--loss causalLanguageModel --map labels=input_ids --lora-rank 2 --lora-alpha 5 --frozen lora_A',
      { loss: 'causalLanguageModel', lora: { rank: 2, alpha: 5 }, frozen: [/lora_A/] },
    ],
    [
      '--loss crossEntropy --head-from hidden --head-pool mean --head-outputs 2 --trainable up.bias',
      { loss: 'crossEntropy', head: { from: 'hidden', pool: 'mean', outputs: 2 }, trainable: ['up.bias'] },
    ],
  ])(
    "repeats the command's own output with no flags, and JavaScript opens that checkpoint: %s",
    async ([flags, options]) => {
      const place = workplace();
      place.write('model.onnx', textModel());
      place.succeed(
        training('model.onnx', 'tokens.npz'),
        flags,
        '--learning-rate 0.1 --checkpoint run -o trained.onnx',
      );
      place.succeed('export model.onnx run -o out.onnx');
      expect(place.read('out.onnx')).toEqual(place.read('trained.onnx'));
      const session = await TrainingSession.fromModel(textModel(), { ...options, checkpointState: place.path('run') });
      await expectToPredictAs(session, place.read('out.onnx'), tokens);
    },
  );

  test('takes artifacts, and any value as the output', async () => {
    const place = workplace();
    const session = await openFixture('mlp');
    await session.step(data);
    place.write('saved', await session.saveCheckpoint());
    for (const model of [fixture('mlp'), MLP]) {
      place.succeed(['export', model], 'saved -o out.onnx');
      await expectToPredictAs(session, place.read('out.onnx'), data);
    }
    place.succeed(['export', MLP], 'saved -o out.onnx --output-name /1/Tanh_output_0');
    expect(place.json('inspect out.onnx').outputs).toMatchObject([{ name: '/1/Tanh_output_0' }]);
  });
});
