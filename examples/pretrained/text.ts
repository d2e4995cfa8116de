// Teaches Xenova/all-MiniLM-L6-v2 to tell the topic of a short text. Run it with ./dev example text.
import { join } from 'node:path';
import { Tensor, TrainingSession } from 'gradlet';
import { accuracy, type Batch, fineTune, inGroups, modelFolder, shuffled } from './fine-tune.ts';
import { int64Rows, readFortunes, tokenize } from './fortunes.ts';

const TOPICS = ['computers', 'politics', 'science', 'work', 'songs-poems', 'men-women'];
const [PER_TOPIC, HELD_OUT, BATCH_SIZE, LENGTH, EPOCHS] = [560, 640, 16, 48, 2];

const examples = shuffled(
  TOPICS.flatMap((topic, label) =>
    shuffled(readFortunes(topic))
      .slice(0, PER_TOPIC)
      .map((text) => ({ ids: tokenize(text), label })),
  ),
);

const toBatch =
  (rows: typeof examples): Batch =>
  () => ({
    input_ids: int64Rows(
      rows.map(({ ids }) => ids),
      LENGTH,
    ),
    attention_mask: int64Rows(
      rows.map(({ ids }) => ids.map(() => 1)),
      LENGTH,
    ),
    token_type_ids: int64Rows(
      rows.map(() => []),
      LENGTH,
    ),
    labels: new Tensor(
      'int32',
      rows.map(({ label }) => label),
    ),
  });
const heldOut = inGroups(examples.slice(0, HELD_OUT), BATCH_SIZE).map(toBatch);
const training = Array.from({ length: EPOCHS }, () =>
  inGroups(shuffled(examples.slice(HELD_OUT)), BATCH_SIZE).map(toBatch),
).flat();

const session = await TrainingSession.fromModel(join(modelFolder, 'model.onnx'), {
  loss: 'crossEntropy',
  head: { from: 'last_hidden_state', pool: 'mean', outputs: TOPICS.length },
  trainable: [/./],
  frozen: [/^embeddings\./],
  optimizer: { learningRate: 1e-4, groups: [{ match: /^head\./, learningRate: 3e-3 }] },
  schedule: { type: 'linear', warmupSteps: 20, totalSteps: training.length },
  seed: 1,
});
await fineTune(session, { training, heldOut }, accuracy);
