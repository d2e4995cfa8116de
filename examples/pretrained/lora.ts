// Teaches distilbert/distilgpt2 the style of fortune cookies, with low-rank adapters. Run it with ./dev example lora.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TrainingSession } from 'gradlet';
import { type Batch, fineTune, inGroups, modelFolder, shuffled } from './fine-tune.ts';
import { int64Rows, readFortunes, tokenize } from './fortunes.ts';

const [LENGTH, BATCH_SIZE, STEPS, HELD_OUT] = [64, 4, 120, 200];
const END_OF_TEXT = 50256;

function toBatches(texts: readonly string[]): Batch[] {
  const tokens = texts.flatMap((text) => [...tokenize(text), END_OF_TEXT]);
  return inGroups(inGroups(tokens, LENGTH), BATCH_SIZE).map((rows) => () => {
    const ids = int64Rows(rows, LENGTH);
    return { input_ids: ids, labels: ids };
  });
}

async function perplexity(session: TrainingSession, batches: readonly Batch[]): Promise<string> {
  let total = 0;
  for (const batch of batches) total += Number((await session.runEvalStep(batch())).loss?.data[0]);
  return `perplexity ${Math.exp(total / batches.length).toFixed(1)} on ${batches.length * BATCH_SIZE * (LENGTH - 1)} tokens`;
}

const texts = shuffled([...new Set(['wisdom', 'people', 'platitudes'].flatMap(readFortunes))]);
const session = await TrainingSession.fromModel(join(modelFolder, 'model.onnx'), {
  loss: 'causalLanguageModel',
  lora: { rank: 8, alpha: 16, targets: [/c_attn/, /c_proj/] },
  optimizer: { learningRate: 1e-3, clipNorm: 1 },
  schedule: { type: 'cosine', warmupSteps: 10, totalSteps: STEPS },
  seed: 1,
});
const data = {
  training: toBatches(texts.slice(HELD_OUT)).slice(0, STEPS),
  heldOut: toBatches(texts.slice(0, HELD_OUT)),
};
await fineTune(session, data, perplexity, async () => {
  const adapter = await session.saveCheckpoint({ trainableOnly: true, optimizerState: false });
  writeFileSync(join(modelFolder, 'adapter.checkpoint'), adapter);
  console.log(`The adapter alone takes ${(adapter.length / 1e6).toFixed(1)} MB.`);
});
