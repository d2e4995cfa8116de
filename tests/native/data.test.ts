// The data files that NumPy writes, good and bad.
import { existsSync, readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectSameTensors, fixture, floats, onnxModel } from '../support/index.ts';
import { imageModel } from '../support/models.ts';
import { MLP, progressIn, training, userFile, weightsOf, workplace } from './support.ts';

const FLAGS = '--loss crossEntropy --seed 1 --batch-size 8 -o out.onnx';

function trained(place, model, data, ...flags) {
  place.succeed(training(model, data), ...flags);
  return place.read('out.onnx');
}

test.for([
  ['a model', MLP],
  ['artifacts', fixture('mlp')],
])('every form of the same data gives the same file from %s', ([, model]) => {
  const place = workplace();
  const expected = trained(place, model, 'clean.npz', FLAGS);
  const forms = readdirSync(userFile('same'));
  expect(forms.length).toBeGreaterThan(25);
  expect(forms.filter((form) => !trained(place, model, `same/${form}`, FLAGS).equals(expected))).toEqual([]);
  expect(trained(place, model, 'clean.npz', FLAGS.replace('seed 1', 'seed 2'))).not.toEqual(expected);
});

test('pictures in Fortran order, and targets with or without their axis of 1', () => {
  const place = workplace();
  place.write('image.onnx', imageModel());
  const classify = (...flags) => trained(place, 'image.onnx', 'pictures.npz', FLAGS, '--loss-output logits', ...flags);
  expect(classify('--map image=fortran')).toEqual(classify());
  const regress = (target) =>
    trained(place, MLP, 'regression.npz', `--loss mse --head-outputs 1 --seed 1 -o out.onnx --map target=${target}`);
  expect(regress('flat')).toEqual(regress('column'));
});

test('one-hot labels are soft labels, and train as their classes do', async () => {
  const place = workplace();
  const weightsFrom = (data) => weightsOf(trained(place, MLP, data, FLAGS));
  expectSameTensors(await weightsFrom('bad/one-hot.npz'), await weightsFrom('clean.npz'));
});

test('--map and --validation-map choose arrays of other names', () => {
  const place = workplace();
  const expected = trained(place, MLP, 'clean.npz', FLAGS);
  const names = '--map input=x_train --map labels=y_train --validation-map input=x_test --validation-map labels=y_test';
  const validation = ['--validation', userFile('named.npz')];
  expect(trained(place, MLP, 'named.npz', FLAGS, names, validation, '--checkpoint run')).toEqual(expected);
  expect((20 * progressIn(place, 'run').epochs[0].validationAccuracy) % 1).toBeCloseTo(0);
  place.refuse(
    1,
    /no array 'input' .* It has 'x_test', 'x_train', .* --map input=ARRAY/,
    training(MLP, 'named.npz'),
    FLAGS,
  );
  place.refuse(2, /INPUT is one of 'input', 'labels'/, training(MLP, 'named.npz'), FLAGS, '--map x_train=input');
});

test.for([
  ['pickled', /array 'input' .* pickled Python objects/],
  ['text', /array 'labels' .* holds text \('<U3'\), but numbers are expected/],
  ['complex', /its type is '<c8', but booleans, integers or floats/],
  ['structured', /structured array/],
  ['lengths', /'input' .* has 50 and the array 'labels' .* has 49/],
  ['narrow', /has shape \[50, 5\], but the input 'input' takes \[N, 6\]/],
  ['fractions', /holds 0.5 in row 7, but the input 'labels' takes int64/],
  ['huge', /holds 1e\+300 in row 9, but the input 'input' takes float32/],
  ['no rows', /no examples/],
  ['cut off', /cut off or damaged/],
  ['flipped', /damaged \(CRC error\)/],
  ['page', /not an .npz file/],
  ['single', /single .npy array/],
  ['absent', /absent.npz': No such file/],
])('a file with this fault is refused before any training: %s', ([name, message]) => {
  const place = workplace();
  const validation = ['--validation', userFile(`bad/${name}.npz`)];
  expect(place.refuse(1, message, training(MLP, `bad/${name}.npz`), FLAGS)).toBe('');
  expect(place.refuse(1, message, training(MLP, 'clean.npz'), validation, FLAGS)).toBe('');
  expect(readdirSync(place.cwd)).toEqual([]);
});

test('a bad value is named by its row, and the good steps are kept', () => {
  const place = workplace();
  const validation = ['--validation', userFile('bad/late label.npz')];
  const badLabel = /from 0 to 2 .* input 'labels' holds 3 in row 4\d of '.*late label.npz'/;
  expect(place.refuse(1, badLabel, training(MLP, 'clean.npz'), validation, FLAGS)).toBe('');
  expect(readdirSync(place.cwd)).toEqual([]);
  place.refuse(
    1,
    /Step 3 of epoch 1 .* finite.* holds nan in row 23/,
    training(MLP, 'bad/nan.npz'),
    FLAGS,
    '--no-shuffle',
  );
  expect(existsSync(place.path('out.onnx'))).toBe(false);
  expect(progressIn(place, 'out.onnx.checkpoint').current.examples).toBe(16);
  place.refuse(1, /Step \d of epoch 1 .* finite.* holds nan in row 23/, training(MLP, 'bad/nan.npz'), FLAGS);
});

test('a model with a fixed batch size sets it, and needs --drop-last for a short batch', () => {
  const place = workplace();
  const fixed = { type: 'float32', dims: [4, 6] };
  const initializers = { weight: floats(new Array(6).fill(1)) };
  // Rows that are compared with each other keep the batch size from being freed.
  const nodes = [
    ['Softmax', ['input'], ['shares'], { axis: 0 }],
    ['Mul', ['shares', 'weight'], ['output']],
  ];
  place.write('fixed.onnx', onnxModel({ inputs: { input: fixed }, outputs: { output: fixed }, initializers, nodes }));
  const start = [training('fixed.onnx', 'clean.npz'), '--loss crossEntropy --checkpoint run'];
  place.refuse(1, /leave a last one of 2. Give --drop-last/, ...start);
  place.refuse(2, /exactly 4, but --batch-size is 5/, ...start, '--batch-size 5');
  place.succeed(...start, '--drop-last');
  expect(place.json('inspect run').optimizer.steps).toBe(12);
});
