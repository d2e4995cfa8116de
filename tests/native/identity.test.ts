// The command refuses a checkpoint that belongs elsewhere, until it is told to go ahead.
import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { expectError, fixture, floats } from '../support/index.ts';
import { textModel } from '../support/models.ts';
import { MLP, training, workplace } from './support.ts';

const LANGUAGE = '--loss causalLanguageModel --map labels=input_ids';

function withAdapter() {
  const place = workplace();
  place.write('model.onnx', textModel());
  const halved = ({ data, dims }) =>
    floats(
      [...data].map((value) => value / 2),
      dims,
    );
  place.write('other.onnx', textModel({ convert: halved }));
  place.succeed(training('model.onnx', 'tokens.npz'), LANGUAGE, '--lora-rank 2 --lora-alpha 6 --checkpoint run');
  return place;
}

test.for([
  ['lora', 'model.onnx', '--lora-alpha 3', /its --lora-alpha is 6, but this session's is 3/],
  ['base', 'other.onnx', '--lora-alpha 6', /base model differs/],
  ['optimizer', 'model.onnx', '--lora-alpha 6 --optimizer sgd', /state for adamw does not fit/],
])('train refuses another %s', ([kind, model, flags, message]) => {
  const place = withAdapter();
  const run = [training(model, 'tokens.npz'), LANGUAGE, '--lora-rank 2 --epochs 2', flags];
  const before = place.read('run');
  place.refuse(1, message, ...run, '--from-checkpoint run -o out.onnx');
  place.refuse(1, new RegExp(`name '${kind}' in the option --allow-mismatch`), ...run, '--checkpoint run --resume');
  expect(place.read('run')).toEqual(before);
  expect(place.succeed(...run, `--checkpoint run --resume --allow-mismatch ${kind}`)).toContain('after 1 epoch');
});

test('export refuses another base, and JavaScript finds the same fingerprints', async () => {
  const place = withAdapter();
  place.refuse(1, /base model differs .* --allow-mismatch/, 'export other.onnx run -o out.onnx');
  place.refuse(2, /--allow-mismatch takes .* not 'bass'/, 'export other.onnx run -o out.onnx --allow-mismatch bass');
  place.succeed('export other.onnx run -o out.onnx --allow-mismatch base');
  const options = { loss: 'causalLanguageModel', lora: { rank: 2, alpha: 6 }, checkpointState: place.path('run') };
  await TrainingSession.fromModel(place.path('model.onnx'), options);
  await expectError(TrainingSession.fromModel(place.path('other.onnx'), options), 2, /base model differs/);
});

test('a damaged checkpoint is refused for a model and for artifacts', () => {
  const place = workplace();
  place.succeed(training(fixture('mlp'), 'clean.npz'), '--checkpoint run');
  const file = place.read('run');
  // The last tensor ends 16 bytes before the file does.
  file[file.length - 20] ^= 1;
  place.write('run', file);
  for (const model of [MLP, fixture('mlp')]) {
    place.refuse(1, /run: The checkpoint is damaged/, ['export', model], 'run -o out.onnx');
    place.succeed(['export', model], 'run -o out.onnx --allow-mismatch checksum');
  }
});
