// Data for the models that take the batches of the `mlp` fixture.
import { Tensor, TrainingSession } from 'gradlet';
import { dropoutModel, fixture, randomFloats, randomIndices, seededRandom } from './index.ts';

export function dataset(rows, seed = 0) {
  const random = seededRandom(seed);
  return { input: randomFloats(random, [rows, 6]), labels: randomIndices(random, [rows], 3) };
}

export function rowsOf(feeds, start, end) {
  const part = ({ type, data, dims: [rows, ...rest] }) =>
    new Tensor(type, data.slice((start * data.length) / rows, (end * data.length) / rows), [end - start, ...rest]);
  return Object.fromEntries(Object.entries(feeds).map(([name, tensor]) => [name, part(tensor)]));
}

export const openMlp = (options = {}) =>
  TrainingSession.fromModel(fixture('mlp/model.onnx'), { loss: 'crossEntropy', seed: 1, ...options });

/** It has dropout and running statistics, so a resumed run has more to get right. */
export const openNoisy = (options = {}) =>
  TrainingSession.fromModel(dropoutModel(), { loss: 'crossEntropy', seed: 1, ...options });
