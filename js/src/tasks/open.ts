// Puts together what each task needs.
import { Classifier } from './classes/classifier.js';
import { Embedder } from './embeddings/embedder.js';
import { Generator } from './generation/generator.js';
import { measureDownload } from './models/download-size.js';
import { hardwareFor } from './models/host.js';
import { type Cut, cutOf, FEATURES, Network } from './models/network.js';
import { openPretrained, type Pretrained } from './models/pretrained.js';
import { Repository } from './models/repository.js';
import { checkTrainerOptions, requireChoice } from './options.js';
import { pictureEncoder } from './pictures/encoder.js';
import { smallNetwork } from './pictures/small-network.js';
import { Tabular, type TabularSettings } from './tables/tabular.js';
import { textEncoder } from './text/encoder.js';
import { TextModel } from './text/tokenizer.js';
import type { DownloadSize, Folder, Learner, Task, TrainerOptions } from './types.js';

type Options = TrainerOptions & { seed: number };
type Opener = (model: Folder | undefined, options: Options) => Promise<Learner>;

const SMALL_ENCODER = 'Xenova/all-MiniLM-L6-v2';
/** Its frozen features separate classes better than those of supervised models of its size. */
const PICTURE_ENCODER = 'Xenova/dinov2-small';
/** The largest chat model that still trains at a bearable pace without a GPU. */
const CHAT_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const [ENCODER_LENGTH, DECODER_LENGTH] = [256, 512];

const chatOptions = <Given extends TrainerOptions>(source: Folder | undefined, options: Given): Given => ({
  ...options,
  dtype: options.dtype ?? (source ? undefined : 'q4'),
});

/** The bytes that `Trainer.create` would download with the same arguments. */
export async function sizeOfDownload(
  task: Task,
  model?: Folder | null,
  options: TrainerOptions = {},
): Promise<DownloadSize> {
  requireChoice(task ?? null, 'task', Object.keys(OPENERS));
  checkTrainerOptions(options);
  if (task.startsWith('tabular') || model === 'scratch') return { total: 0, missing: 0 };
  if (task === 'text-generation') return measureDownload(model ?? CHAT_MODEL, chatOptions(model ?? undefined, options));
  return measureDownload(model ?? (task === 'image-classification' ? PICTURE_ENCODER : SMALL_ENCODER), options);
}

async function networkOf(model: Pretrained, cut: Cut, options: Options, isLarge = true): Promise<Network> {
  return new Network(model, cut, options.seed, await hardwareFor(options, isLarge));
}

const tabular =
  (task: TabularSettings['task']): Opener =>
  async (model, options) => {
    const learner = new Tabular({ task, seed: options.seed, hardware: await hardwareFor(options, false) });
    if (model !== undefined) await learner.load(await Repository.open(model, options));
    return learner;
  };

export const OPENERS: Record<Task, Opener> = {
  async 'text-classification'(source = SMALL_ENCODER, options) {
    const task = 'text-classification';
    const model = await openPretrained(task, source, options);
    const encoder = textEncoder(await TextModel.open(model, options, ENCODER_LENGTH));
    // Sentence embeddings are trained for their direction, and their length is noise.
    const network = await networkOf(model, { ...cutOf(model, options, 'mean'), normalize: true }, options);
    return Classifier.open(network, encoder, { task, seed: options.seed, isScratch: false });
  },

  async 'feature-extraction'(source = SMALL_ENCODER, options) {
    const model = await openPretrained('feature-extraction', source, options);
    const text = await TextModel.open(model, options, ENCODER_LENGTH);
    const cut = cutOf(model, options, 'mean');
    const network = await networkOf(model, cut, options);
    await network.open(FEATURES);
    return new Embedder(network, text, options.seed, cut.pool);
  },

  async 'image-classification'(source = PICTURE_ENCODER, options) {
    const [task, isScratch] = ['image-classification', source === 'scratch'] as const;
    const model = await openPretrained(
      task,
      isScratch ? smallNetwork(options.imageSize ?? 32, options.seed) : source,
      options,
    );
    const encoder = await pictureEncoder(model);
    const network = await networkOf(model, cutOf(model, options, 'first'), options, !isScratch);
    return Classifier.open(network, encoder, { task, seed: options.seed, isScratch });
  },

  async 'text-generation'(source, options) {
    const model = await openPretrained('text-generation', source ?? CHAT_MODEL, chatOptions(source, options));
    const text = await TextModel.open(model, options, DECODER_LENGTH);
    return Generator.open(await networkOf(model, {}, options), text, options.seed);
  },

  'tabular-classification': tabular('tabular-classification'),
  'tabular-regression': tabular('tabular-regression'),
};
