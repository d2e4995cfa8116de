// Trains and tries the four kinds of project that gradlet/tasks knows.
import {
  type DownloadSize,
  type Message,
  type Prediction,
  type Progress,
  sizeOfDownload,
  type Task,
  Trainer,
} from 'gradlet/tasks';
import { asNamedFiles, byPath } from '../../common/files.ts';
import type { Answer, Estimate, Outcome, Question, Review } from '../../common/messages.ts';
import { NOT_A_PICTURE, Problem } from '../../common/problems.ts';
import { blobOf, opened } from '../../project/project.ts';
import type { Recipe, Run, Settings } from '../../project/schema.ts';
import type { Coach, Holdings } from '../coach.ts';
import type { Monitor } from '../monitor.ts';
import { readPicture } from '../reading/picture.ts';
import { Slot } from '../slot.ts';
import { type Course, courseOf } from './course.ts';
import { estimateCourse } from './estimate.ts';
import { trainerInput } from './lesson.ts';
import { perplexityOf, testChat, testPredictions } from './testing.ts';
import { usageOf } from './usage.ts';

const SAVE_EVERY_SECONDS = 10;
/** A network that is down may also just stay silent. */
const MILLISECONDS_FOR_THE_HUB = 20_000;
const MOST_TOKENS = 200;
/** These files hold features of the user's examples, which reveal much of their content. */
const PRIVATE_FILES = /^training\/(examples\.json|features\.bin)$/;

interface Start {
  model: string | undefined;
  size: DownloadSize;
  isOffline?: boolean;
}

const trainsOnlyHead = ({ task }: Course, model: string | undefined, { method = 'head' }: Settings): boolean =>
  /^(text|image)-classification$/.test(task) && model !== 'scratch' && method === 'head';

export class TaskCoach implements Coach {
  readonly #hub: string | undefined;
  readonly #holdings: Holdings;
  #course: { key: string; examples: unknown; value: Course } | undefined;
  /** It stays for the next run, whose head then needs only the features of new examples. */
  readonly #learner = new Slot<Trainer>();
  /** The checkpoint name of the run whose result the learner is. */
  #learned: string | undefined;
  readonly #reopened = new Slot<Trainer>();
  readonly #untuned = new Slot<Trainer>();

  constructor(holdings: Holdings, hub: string | undefined) {
    this.#hub = hub;
    this.#holdings = holdings;
  }

  async review(recipe: Recipe): Promise<Review> {
    const { advice, training, heldOut, hasOwnSplit, table } = this.#courseOf(recipe);
    return { advice, trainingCount: training.length, heldOutCount: heldOut.length, hasOwnSplit, table };
  }

  async estimate(recipe: Recipe): Promise<Estimate> {
    const course = this.#courseOf(recipe);
    const { model, size, isOffline } = await this.#startFor(course.task, recipe.settings);
    const tunes = !trainsOnlyHead(course, model, recipe.settings);
    const forecast = await estimateCourse(course, recipe.settings, size.total, tunes);
    return { ...forecast, downloadBytes: size.missing, isDownloaded: size.total > 0 && size.missing === 0, isOffline };
  }

  async train(run: Run, monitor: Monitor): Promise<Outcome> {
    const course = this.#courseOf(run.recipe);
    const { task, columns, recordOf, tryOut } = course;
    const blocker = course.advice.find(({ level }) => level === 'stop');
    if (blocker) throw new Problem(blocker.text);
    const { settings } = run.recipe;
    const { model } = await this.#startFor(task, settings, monitor.signal);
    const isHead = trainsOnlyHead(course, model, settings);
    const onProgress = ({ stage, file, loaded, total }: Progress): void => {
      if (stage === 'features') monitor.report({ stage: 'reading', share: loaded / (total ?? 1) });
      else if (stage === 'refit') monitor.report({ stage: 'finishing', share: loaded / (total ?? 1) });
      else if (/onnx/.test(file)) monitor.report({ stage: 'downloading', share: total && loaded / total });
    };
    // A run that began offline must resume with the same model.
    monitor.report({ stage: 'starting', recipe: { ...run.recipe, settings: { ...settings, model } } });
    this.#learned = undefined;
    await this.#reopened.clear();
    const trainer = await this.#learner.get(isHead ? `${model} ${settings.device}` : Symbol(), () =>
      Trainer.create(task, model, { hub: this.#hub, device: settings.device, signal: monitor.signal, onProgress }),
    );
    monitor.report({ stage: 'starting', isOnGpu: trainer.session?.executionProvider === 'webgpu' });
    const isScoredChat = task === 'text-generation' && course.heldOut.length > 0;
    const untuned = isScoredChat
      ? await perplexityOf(trainer, course.heldOut.map(recordOf), { signal: monitor.signal })
      : 0;

    const { learningRate, batchSize, epochs } = settings;
    const records = course.training.map(recordOf);
    const own = {
      columns,
      learningRate,
      batchSize,
      onProgress,
      method: model === 'scratch' ? undefined : settings.method,
    };
    await monitor
      .fit((watching) => trainer.fit(records, { ...own, ...watching, forget: true, revise: true }), {
        epochs,
        saveEverySeconds: isHead ? undefined : SAVE_EVERY_SECONDS,
      })
      .catch((error) => {
        // What a stopped run has learned so far is worth keeping, if it is already in the model.
        if (!monitor.signal.aborted || isHead || !monitor.hasStepped) throw error;
      });
    const isStopped = monitor.signal.aborted;

    monitor.report({ stage: 'scoring' });
    const result = isScoredChat
      ? await testChat(trainer, course, untuned, monitor)
      : course.heldOut.length > 0 && (await testPredictions(trainer, course, monitor));
    const shipped = await trainer.files();
    const files = [
      ...asNamedFiles(shipped).filter(({ path }) => !PRIVATE_FILES.test(path)),
      await usageOf(course, shipped),
    ];
    this.#learned = run.checkpoint;
    const { curves, progress } = monitor;
    return { isStopped, curves, progress: isStopped ? progress : 1, files, tryOut, ...result };
  }

  async answer(run: Run, question: Question): Promise<Answer> {
    const trainer = await this.#trainerOf(run);
    const input = question instanceof Blob ? await readPicture(question, true) : trainerInput(run.tryOut, question);
    if (input === undefined) throw new Problem(NOT_A_PICTURE);
    const result = await trainer.predict(input as string);
    return typeof result === 'number' ? { numbers: [result] } : { classes: (result as Prediction[]).slice(0, 10) };
  }

  async chat(
    run: Run,
    isTuned: boolean,
    messages: Message[],
    onText: (text: string) => void,
    signal: AbortSignal,
  ): Promise<string> {
    const { model, device } = run.recipe.settings;
    const trainer = isTuned
      ? await this.#trainerOf(run)
      : await this.#untuned.get(`${model} ${device}`, () =>
          Trainer.create('text-generation', model, { hub: this.#hub, device }),
        );
    let text = '';
    try {
      for await (const piece of trainer.stream(messages, { maxTokens: MOST_TOKENS, signal })) {
        text += piece;
        onText(text);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    return text;
  }

  async release(): Promise<void> {
    for (const slot of [this.#learner, this.#reopened, this.#untuned]) await slot.clear();
  }

  #courseOf(recipe: Recipe): Course {
    const key = JSON.stringify([recipe.table, recipe.settings.heldOut]);
    const { examples } = this.#holdings;
    if (this.#course?.key !== key || this.#course.examples !== examples)
      this.#course = { key, examples, value: courseOf(this.#holdings, recipe) };
    return this.#course.value;
  }

  /** Pictures are learned from nothing if the default model is out of reach. */
  async #startFor(task: Task, { model }: Settings, signal?: AbortSignal): Promise<Start> {
    const patience = AbortSignal.any([AbortSignal.timeout(MILLISECONDS_FOR_THE_HUB), ...(signal ? [signal] : [])]);
    try {
      return { model, size: await sizeOfDownload(task, model, { hub: this.#hub, signal: patience }) };
    } catch (error) {
      if (task !== 'image-classification' || model || signal?.aborted) throw error;
      return { model: 'scratch', size: { total: 0, missing: 0 }, isOffline: true };
    }
  }

  async #trainerOf({ checkpoint, files = [], recipe }: Run): Promise<Trainer> {
    const learner = this.#learned === checkpoint && (await this.#learner.peek());
    if (learner) return learner;
    const { blobs } = this.#holdings;
    const config = files.find(({ path }) => path === 'config.json')?.key ?? '';
    return this.#reopened.get(config, async () => {
      const { task } = JSON.parse(await blobOf(blobs, config).text()).gradlet;
      return Trainer.create(task as Task, byPath(opened(files, blobs)), { device: recipe.settings.device });
    });
  }
}
