// A pretrained model's live session. Another head or method needs another session, to which this carries the weights.
import { type Feeds, type HeadOptions, Tensor, type TrainingOptions, type TrainingSession } from '../../index.js';
import type { SessionOptions } from '../../types/session-options.js';
import { restartOptimizer } from '../training/plan.js';
import type { Files, TrainerOptions } from '../types.js';
import { openSession } from './host.js';
import { carryWeights, differBelowHead, warnOnAdapterExport, watchWrites } from './live-weights.js';
import type { Pretrained, Weights } from './pretrained.js';
import { usingSession } from './using.js';

/** Where a model's features are. Without `from`, they are what its last linear layer reads. */
export type Cut = Pick<HeadOptions, 'from' | 'pool' | 'normalize'>;

/** `head` asks for the features at the cut, and its `outputs` for a new layer on them. */
export type Recipe = Omit<TrainingOptions, 'head'> & { head?: { outputs?: number; pool?: undefined } };

export const FEATURES: Recipe = { loss: 'mse', head: {} };

const keyOf = (recipe: Partial<Recipe>): string =>
  JSON.stringify(recipe, (_, value) => (value instanceof RegExp ? String(value) : value));

/** Sessions with the same structure have the same parameters, with the same meaning. */
const structureOf = ({ head, trainable, lora }: Partial<Recipe> = {}): string =>
  keyOf({ head, trainable, lora: lora && { rank: lora.rank, alpha: lora.alpha, targets: lora.targets } });

export function cutOf(
  { inspection: { outputs }, config }: Pretrained,
  options: TrainerOptions,
  usual: 'mean' | 'first',
): Cut {
  const output = outputs.find(({ name }) => /^(last_hidden_state|token_embeddings)$/.test(name)) ?? outputs[0];
  const pool = options.pool ?? config.gradlet?.pool ?? usual;
  // An embedder that was given a head has its tokens under this name too.
  const isClassifier = output?.name === 'logits' && config.gradlet?.task !== 'feature-extraction';
  const hasTokens = (output?.dims?.length ?? (isClassifier ? 2 : 3)) === 3;
  return { from: isClassifier ? undefined : output?.name, pool: hasTokens ? pool : undefined };
}

export class Network {
  readonly model: Pretrained;
  readonly #seed: number;
  readonly #hardware: SessionOptions;
  /** What the session was opened from. */
  #base: Weights & { cut: Cut };
  #recipe: Recipe | undefined;
  #session: TrainingSession | undefined;
  /** The session's weights below the cut are no longer those of the base. */
  #isTuned = false;
  /** The weights may have changed since they were last looked at, perhaps by a user's call. */
  #isWritten = false;
  #hasLoadedAdapter = false;

  constructor(model: Pretrained, cut: Cut, seed: number, hardware: SessionOptions) {
    this.model = model;
    this.#base = { ...model.weights, cut };
    this.#seed = seed;
    this.#hardware = hardware;
  }

  get session(): TrainingSession {
    return this.#session as TrainingSession;
  }

  /** Makes the session one of `recipe`, with a fresh optimizer. If that fails, the one before stays. */
  async open(recipe: Recipe, parameters?: Feeds): Promise<void> {
    const previous = this.#session;
    if (previous && this.#has(recipe)) {
      const wasWritten = this.#isWritten;
      await restartOptimizer(previous);
      if (parameters) await previous.setParameters(parameters);
      this.#isWritten = wasWritten;
      return;
    }
    await this.noticeEdits();
    // Merging the adapters into the base would take what they have learned out of `exportAdapter`.
    const keepsAdapters =
      this.#isTuned && recipe.lora !== undefined && structureOf(recipe) === structureOf(this.#recipe);
    const base = keepsAdapters ? this.#base : await this.#present();
    const session = await this.#openOn(base, recipe, async (opened) => {
      if (keepsAdapters) await carryWeights(this.session, opened, this.#hasLoadedAdapter);
      if (parameters) await opened.setParameters(parameters);
    });
    if (recipe.lora && (base.source !== this.model.weights.source || this.model.config.gradlet))
      warnOnAdapterExport(session);
    [this.#base, this.#recipe, this.#session, this.#isTuned] = [base, recipe, session, keepsAdapters];
    this.#isWritten = false;
    this.#hasLoadedAdapter &&= keepsAdapters;
    watchWrites(session, (method) => {
      this.#isWritten = true;
      this.#hasLoadedAdapter ||= method === 'loadAdapter';
    });
    previous?.release().catch(() => undefined);
  }

  /** Resolves to whether a user has changed the weights of a model that was not tuned, which then counts as tuned. */
  async noticeEdits(): Promise<boolean> {
    if (!this.#isWritten || this.#isTuned || !this.#recipe) return false;
    const original = this.#openOn(this.#base, this.#recipe);
    this.#isTuned = await usingSession(original, (session) => differBelowHead(this.session, session));
    this.#isWritten = false;
    return this.#isTuned;
  }

  markTuned(): void {
    this.#isTuned = true;
  }

  /** Lends a session of `recipe` that has the present weights. It is for running, not for training. */
  async using<Result>(recipe: Recipe, use: (session: TrainingSession) => Promise<Result>): Promise<Result> {
    if (this.#has(recipe)) return use(this.session);
    await this.noticeEdits();
    return usingSession(this.#openOn(await this.#present(), recipe), use);
  }

  /** Builds a layer for each token into the base, which then has its features after that layer. */
  async appendLayer(weight: Tensor): Promise<void> {
    const files = await this.exportWithLayer(weight);
    this.#base = { ...this.#weightsIn(files), cut: { ...this.#base.cut, from: 'logits' } };
    [this.#recipe, this.#isTuned] = [undefined, false];
  }

  exportWithLayer(weight: Tensor): Promise<Files> {
    const outputs = weight.dims[0] as number;
    const recipe: Recipe = { loss: 'mse', head: { outputs, pool: undefined } };
    return this.using(recipe, async (session) => {
      // The base may have an earlier layer of the same name, so the new one is known by being trainable.
      const layer = (await session.listParameters()).filter(({ trainable }) => trainable);
      const bias = new Tensor('float32', new Float32Array(outputs), [outputs]);
      await session.setParameters(
        Object.fromEntries(layer.map(({ name, dims }) => [name, dims.length > 1 ? weight : bias])),
      );
      return session.exportFiles({ name: this.model.fileName });
    });
  }

  /** The model by file name. With no layer on its features, it gives them as they are before pooling. */
  async export(): Promise<Files> {
    const { head } = this.#recipe ?? {};
    const { from } = this.#base.cut;
    const name = this.model.fileName;
    if (!head || head.outputs || !from) return this.session.exportFiles({ name });
    return { [name]: new Blob([(await this.session.exportModel([from])) as BlobPart]) };
  }

  async release(): Promise<void> {
    await this.#session?.release();
  }

  #has(recipe: Recipe): boolean {
    return this.#recipe !== undefined && keyOf(recipe) === keyOf(this.#recipe);
  }

  #weightsIn({ [this.model.fileName]: source, ...others }: Files): Weights {
    return { source: source as Blob, externalData: Object.entries(others).map(([path, data]) => ({ path, data })) };
  }

  async #present(): Promise<Weights & { cut: Cut }> {
    if (!this.#isTuned) return this.#base;
    const cut: Cut = this.#recipe?.head?.outputs
      ? { ...this.#base.cut, from: undefined, pool: undefined }
      : this.#base.cut;
    return { ...this.#weightsIn(await this.export()), cut };
  }

  async #openOn(
    { source, externalData, cut }: Weights & { cut: Cut },
    recipe: Recipe,
    fill?: (session: TrainingSession) => Promise<void>,
  ): Promise<TrainingSession> {
    const head = recipe.head && { ...cut, ...recipe.head };
    const options = { ...recipe, head, externalData, seed: this.#seed, cache: this.model.repository.cache };
    const session = await openSession(source, options, this.#hardware);
    try {
      await fill?.(session);
    } catch (error) {
      await session.release();
      throw error;
    }
    return session;
  }
}
