// Gives timm/resnet18.a1_in1k a new head for Fashion-MNIST (Xiao, Rasul and Vollgraf), and tunes its last stage.
// Run it with ./dev example image.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Tensor, TrainingSession } from 'gradlet';
import { accuracy, type Batch, dataFolder, fineTune, inGroups, modelFolder, shuffled } from './fine-tune.ts';

const [SIDE, ENLARGEMENT, BATCH_SIZE] = [28, 3, 32];
const SIZE = SIDE * ENLARGEMENT;
/** The mean and the deviation of each colour in ImageNet, which the model expects to be taken out. */
const COLOURS = [
  [0.485, 0.229],
  [0.456, 0.224],
  [0.406, 0.225],
] as const;

function readBatches(set: 'train' | 't10k', count: number): Batch[] {
  const read = (name: string): Uint8Array =>
    gunzipSync(readFileSync(join(dataFolder, `usr/share/datasets/fashion-mnist/${set}-${name}-ubyte.gz`)));
  // The files' headers hold only their sizes.
  const [images, labels] = [read('images-idx3').subarray(16), read('labels-idx1').subarray(8)];
  return inGroups(shuffled([...labels.keys()]).slice(0, count), BATCH_SIZE).map((indices) => () => {
    const pixels = new Float32Array(BATCH_SIZE * COLOURS.length * SIZE * SIZE);
    let next = 0;
    for (const index of indices) {
      for (const [mean, deviation] of COLOURS) {
        for (let position = 0; position < SIZE * SIZE; position++) {
          const [row, column] = [
            Math.floor(position / SIZE / ENLARGEMENT),
            Math.floor((position % SIZE) / ENLARGEMENT),
          ];
          pixels[next++] = ((images[(index * SIDE + row) * SIDE + column] ?? 0) / 255 - mean) / deviation;
        }
      }
    }
    return {
      image: new Tensor(pixels, [BATCH_SIZE, COLOURS.length, SIZE, SIZE]),
      labels: new Tensor(
        'int32',
        indices.map((index) => labels[index] ?? 0),
      ),
    };
  });
}

const training = readBatches('train', 9600);
const session = await TrainingSession.fromModel(join(modelFolder, 'model.onnx'), {
  loss: 'crossEntropy',
  head: { outputs: 10 },
  trainable: [/^layer4\./],
  optimizer: { learningRate: 2e-4, groups: [{ match: /^head\./, learningRate: 3e-3 }] },
  schedule: { type: 'cosine', warmupSteps: 20, totalSteps: training.length },
  seed: 1,
});
await fineTune(session, { training, heldOut: readBatches('t10k', 1600) }, accuracy);
