// Trains and tries a model that the user has brought.
import type { TrainingSession } from 'gradlet';
import { usingSession } from '../../../../js/src/tasks/models/using.ts';
import { type NamedFile, RUN_FILES } from '../../common/files.ts';
import type { Advice, Answer, Estimate, Outcome, OwnReview, Question, Review } from '../../common/messages.ts';
import { explain, Problem } from '../../common/problems.ts';
import { OWN_DEFAULTS, opened } from '../../project/project.ts';
import type { OwnChoices, Recipe, Run, StoredFile } from '../../project/schema.ts';
import { type Coach, type Holdings, note } from '../coach.ts';
import type { Monitor } from '../monitor.ts';
import { Slot } from '../slot.ts';
import { ABOUT_FILE, type About, describeModel, tryOutFor } from './about.ts';
import { answerWith } from './answers.ts';
import { adviseOnScaling, conversionsOf, requireOutputs } from './checks.ts';
import { type Dataset, datasetFor } from './dataset.ts';
import { estimateRun } from './estimate.ts';
import { type Model, readModel } from './model-files.ts';
import { type Arrays, readNpz } from './npz.ts';
import { releasedOrder } from './released-order.ts';
import { fromCheckpoint, openSession } from './session.ts';
import { type Setup, setUp } from './setup.ts';
import { checkpointFile, shippedFiles } from './shipping.ts';
import { evaluateHeldOut, hasOneAnswer, liveScoring, testAnswers, testLoss } from './testing.ts';

const MISFIT = 'The model, the data and the settings do not go together. Try another loss or head in the settings.';

interface Trained {
  session: TrainingSession;
  about: About;
  release(): Promise<void>;
}

const keyOf = (files: readonly StoredFile[]): string => files.map(({ key }) => key).join();

export class OwnCoach implements Coach {
  readonly #holdings: Holdings;
  readonly #model = new Slot<Model>();
  readonly #arrays = new Slot<Arrays>();
  readonly #reopened = new Slot<Trained>();
  /** The session that is training, under its run's checkpoint name. */
  #live: (Omit<Trained, 'release'> & { name: string }) | undefined;

  constructor(holdings: Holdings) {
    this.#holdings = holdings;
  }

  async review(recipe: Recipe): Promise<Review> {
    const own: OwnReview = {};
    const advice: Advice[] = [];
    try {
      const arrays = await this.#arraysOf(recipe);
      own.arrays = arrays && [...arrays.columns].map(([name, { dims }]) => ({ name, dims }));
      advice.push(...(arrays?.problems.slice(0, 5).map(note) ?? []));
      const model = await this.#modelOf(recipe);
      own.model = {
        name: model.name,
        inspection: model.inspection,
        isArtifacts: Boolean(model.artifacts),
        hasCheckpoint: Boolean(model.checkpoint),
      };
      const setup = setUp(model, arrays, this.#holdings, recipe, own);
      const dataset = await usingSession(openSession(setup), async (session) => {
        const made = await datasetFor(setup, recipe, session);
        await requireOutputs(setup, made, session);
        return made;
      });
      own.conversions = conversionsOf(setup);
      advice.push(...dataset.advice, ...adviseOnScaling(setup));
      const { training, heldOut, hasOwnSplit } = dataset;
      return { advice, own, hasOwnSplit, trainingCount: training.rows.length, heldOutCount: heldOut.rows.length };
    } catch (error) {
      return {
        advice: [{ level: 'stop', ...explain(error, MISFIT) }, ...advice],
        own,
        trainingCount: 0,
        heldOutCount: 0,
      };
    }
  }

  async estimate(recipe: Recipe): Promise<Estimate> {
    const setup = await this.#setUp(recipe);
    return usingSession(openSession(setup), (session) => estimateRun(setup, recipe, session));
  }

  async train(run: Run, monitor: Monitor): Promise<Outcome> {
    const { recipe } = run;
    const setup = await this.#setUp(recipe);
    await this.#reopened.clear();
    // The run keeps the guesses as choices, so that it reopens the same whatever a later version would guess.
    monitor.report({
      stage: 'starting',
      recipe: { ...recipe, own: recipe.own && { ...recipe.own, choices: setup.choices } },
    });
    await setup.source.decode?.((share) => monitor.report({ stage: 'reading', share }), monitor.signal);
    return usingSession(openSession(setup, recipe.settings.device, { signal: monitor.signal }), async (session) => {
      const dataset = await datasetFor(setup, recipe, session);
      const about = await describeModel(setup, dataset, session);
      const tryOut = tryOutFor(about, dataset);
      const untrained = hasOneAnswer(setup) ? undefined : await evaluateHeldOut(session, dataset);
      monitor.report({ stage: 'starting', tryOut, isOnGpu: session.executionProvider === 'webgpu' });
      this.#live = { session, about, name: run.checkpoint };
      try {
        await this.#fit(session, dataset, recipe, monitor);
        const isStopped = monitor.signal.aborted;
        monitor.report({ stage: 'scoring' });
        const { score, extras = [] } = untrained
          ? await testLoss(session, dataset, untrained.loss)
          : dataset.heldOut.rows.length > 0
            ? await testAnswers(session, setup, dataset, about, monitor)
            : {};
        const files = await shippedFiles(session, about, score);
        const { curves, progress } = monitor;
        return {
          isStopped,
          curves,
          progress: isStopped ? progress : 1,
          score,
          tryOut,
          files,
          extras: [...extras, await checkpointFile(session)],
        };
      } finally {
        this.#live = undefined;
      }
    });
  }

  modelSoFar(): Promise<NamedFile[]> {
    const { session, about } = this.#training();
    return shippedFiles(session, about);
  }

  async checkpointSoFar(): Promise<Blob> {
    return (await checkpointFile(this.#training().session)).blob;
  }

  async answer(run: Run, question: Question): Promise<Answer> {
    const { session, about } = this.#live?.name === run.checkpoint ? this.#live : await this.#reopen(run);
    return answerWith(session, about, question);
  }

  release(): Promise<void> {
    return this.#reopened.clear();
  }

  #training(): Omit<Trained, 'release'> {
    if (!this.#live) throw new Problem('The model is not training now. Take it from its run.');
    return this.#live;
  }

  async #fit(session: TrainingSession, dataset: Dataset, { settings }: Recipe, monitor: Monitor): Promise<void> {
    const { epochs = OWN_DEFAULTS.epochs, learningRate = OWN_DEFAULTS.learningRate } = settings;
    // A checkpoint brings a rate of its own, and is loaded before the first batches are asked for.
    const batches = async ({ epoch }: { epoch: number }) => {
      await session.setLearningRate(learningRate);
      return dataset.batchesOfEpoch(epoch);
    };
    await monitor
      .fit((watching) => session.fit(batches, { ...watching, accumulate: dataset.accumulate }), {
        epochs,
        // Saving takes longer the more there is to save.
        saveEverySeconds: 1 + (await session.getParametersSize()) / 1e6,
        afterStep: liveScoring(session, dataset, monitor),
      })
      .catch((error) => {
        if (error !== monitor.signal.reason) throw error;
      });
  }

  #modelOf({ own }: Recipe): Promise<Model> {
    if (!own?.model.length) throw new Problem('Add your model: an .onnx file, or a set of training artifacts.');
    return this.#model.get(keyOf(own.model), () => readModel(opened(own.model, this.#holdings.blobs)));
  }

  async #arraysOf({ own, isReleased }: Recipe): Promise<Arrays | undefined> {
    const [file] = opened(own?.data ? [own.data] : [], this.#holdings.blobs);
    return (
      file &&
      this.#arrays.get(`${own?.data?.key} ${isReleased}`, () => readNpz(file, isReleased ? releasedOrder : undefined))
    );
  }

  async #setUp(recipe: Recipe): Promise<Setup> {
    return setUp(await this.#modelOf(recipe), await this.#arraysOf(recipe), this.#holdings, recipe);
  }

  #reopen({ recipe, files = [], extras = [] }: Run): Promise<Trained> {
    return this.#reopened.get(keyOf(extras), async () => {
      const kept = opened(
        [...files, ...extras].filter(({ path }) => [ABOUT_FILE, RUN_FILES.checkpoint].includes(path)),
        this.#holdings.blobs,
      );
      const [aboutFile, checkpoint] = kept.map(({ blob }) => blob) as [Blob, Blob];
      const about: About = JSON.parse(await aboutFile.text());
      const plan = {
        model: await this.#modelOf(recipe),
        choices: recipe.own?.choices as Required<OwnChoices>,
        outputCount: about.output.newHeadSize,
      };
      const session = await openSession(fromCheckpoint(plan, checkpoint));
      return { session, about, release: () => session.release() };
    });
  }
}
