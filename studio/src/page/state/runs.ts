// The runs of the open project: starting, stopping, resuming and deleting them.
import { computed, signal } from '@preact/signals';
import { proxy } from 'comlink';
import { checkpoints } from 'gradlet';
import type { Outcome, Update } from '../../common/messages.ts';
import { explain } from '../../common/problems.ts';
import {
  type Blobs,
  checkpointName,
  filesOfRun,
  noCurves,
  OWN_DEFAULTS,
  recipeOf,
  stored,
} from '../../project/project.ts';
import type { Project, Run } from '../../project/schema.ts';
import { tell } from './notices.ts';
import type { OpenProject } from './open-project.ts';
import { go, linkTo, route } from './route.ts';
import { workshop } from './workshop.ts';

const MILLISECONDS_BETWEEN_SAVES = 1000;
const FAILED = 'Training failed, and your examples are safe. Try again with the automatic settings.';

export interface Live extends Update {
  number: number;
  isPaused?: boolean;
  isStopping?: boolean;
}

const dataOf = ({ revision, table, own }: Run['recipe']): string =>
  JSON.stringify([own?.data ?? revision, table, own?.model]);

/** The examples, the columns or the model are no longer those that the run had. */
export const isOutdated = ({ recipe }: Run, project: Project): boolean => dataOf(recipe) !== dataOf(project);

/** A run keeps its own .npz file and model, but not its examples. */
export function canResume(run: Run, project: Project): boolean {
  const { kind, own, revision } = run.recipe;
  const isLonger =
    kind === 'own' &&
    !isOutdated(run, project) &&
    (project.settings.epochs ?? OWN_DEFAULTS.epochs) > (run.epochs ?? Infinity);
  const isUnfinished = run.status === 'stopped' || (run.status === 'failed' && run.progress > 0);
  return (isUnfinished || (run.status === 'done' && isLonger)) && (Boolean(own?.data) || revision === project.revision);
}

export class Runs {
  readonly live = signal<Live | undefined>();
  /** The newest first, without the deleted ones. */
  readonly listed = computed(() => this.#open.project.value.runs.filter(({ isDeleted }) => !isDeleted).reverse());
  readonly withModel = computed(() => this.listed.value.filter(({ files }) => files));
  readonly chosenNumber = signal<number | undefined>();
  /** The run that is tried and taken away. */
  readonly chosen = computed(
    () => this.withModel.value.find(({ number }) => number === this.chosenNumber.value) ?? this.withModel.value[0],
  );
  readonly #open: OpenProject;
  #running: Promise<void> | undefined;

  constructor(open: OpenProject) {
    this.#open = open;
  }

  start(): void {
    const { project, review } = this.#open;
    const number = project.peek().runs.reduce((most, run) => Math.max(most, run.number), 0) + 1;
    this.#begin(number, async () => {
      const blocker = (await review.settled())?.advice.find(({ level }) => level === 'stop');
      if (blocker) return void tell({ ...blocker, level: 'problem' });
      const { id, runs } = project.peek();
      const start = { startedAt: Date.now(), seconds: 0, progress: 0, curves: noCurves() };
      const run: Run = {
        number,
        recipe: recipeOf(project.peek()),
        status: 'stopped',
        checkpoint: checkpointName(id),
        ...start,
      };
      this.#open.update({ runs: [...runs, run] });
      return run;
    });
  }

  /** The present epochs, rate and device apply. The other settings are part of what the run has learned. */
  resume({ number, recipe }: Run): void {
    const { epochs, learningRate, device } = this.#open.project.peek().settings;
    const settings = { ...recipe.settings, epochs, learningRate, device };
    this.#begin(number, async () =>
      this.#change(number, { recipe: { ...recipe, settings }, status: 'stopped', problem: undefined }),
    );
  }

  setPaused(isPaused: boolean): void {
    this.#show({ isPaused });
    void workshop.setPaused(isPaused);
  }

  /** Resolves once the run has ended and is in the project. */
  async stop(): Promise<void> {
    this.#show({ isStopping: true, isPaused: false });
    await this.#open.ask((worker) => worker.stop());
    await this.#running;
  }

  tryOut({ number }: Run): void {
    this.chosenNumber.value = number;
    go(linkTo(this.#open.id, 'try'));
  }

  setDeleted({ number }: Run, isDeleted: boolean): void {
    const run = this.#change(number, { isDeleted });
    const action = { name: 'Undo', run: () => this.setDeleted(run, false) };
    tell(
      isDeleted
        ? { level: 'done', text: `Deleted run ${number}.`, action }
        : { level: 'done', text: `Restored run ${number}.` },
    );
  }

  async erase(run: Run): Promise<void> {
    tell(undefined);
    this.#open.update({ runs: this.#open.project.peek().runs.filter(({ number }) => number !== run.number) });
    await checkpoints.delete(run.checkpoint);
    await this.#open.dropBlobs(filesOfRun(run).map(({ key }) => key));
  }

  #begin(number: number, prepare: () => Promise<Run | undefined>): void {
    if (this.live.peek()) return;
    tell(undefined);
    this.live.value = { number, stage: 'starting' };
    if (route.peek().id === this.#open.id) go(linkTo(this.#open.id, 'train'));
    void navigator.storage?.persist?.().catch(() => undefined);
    this.#running = prepare()
      .then((run) => run && this.#train(run))
      .finally(() => {
        this.live.value = undefined;
      });
  }

  async #train(run: Run): Promise<void> {
    const { number } = run;
    const start = performance.now();
    let [savedAt, hasEnded] = [0, false];
    let latest: Partial<Run> = {};
    const soFar = (): Partial<Run> => ({ ...latest, seconds: run.seconds + (performance.now() - start) / 1000 });
    const onUpdate = (update: Update): void => {
      // Updates come by a channel of their own, so one may arrive after the outcome.
      if (hasEnded) return;
      this.#show(update);
      const { recipe = run.recipe, progress = run.progress, epochs = run.epochs, curves = run.curves } = update;
      latest = { recipe, progress, epochs, curves, isOnGpu: update.isOnGpu };
      if (update.stage !== 'starting' && performance.now() - savedAt < MILLISECONDS_BETWEEN_SAVES) return;
      savedAt = performance.now();
      this.#change(number, soFar());
    };
    try {
      const outcome = await this.#open.ask(async (worker) =>
        this.live.peek()?.isStopping ? undefined : worker.train(run, proxy(onUpdate)),
      );
      if (outcome) await this.#conclude(this.#change(number, soFar()), outcome);
    } catch (error) {
      this.#change(number, { ...soFar(), status: 'failed', problem: explain(error, FAILED) });
    } finally {
      hasEnded = true;
    }
  }

  async #conclude(run: Run, { isStopped, files, extras = [], ...rest }: Outcome): Promise<void> {
    const blobs: Blobs = new Map();
    const result = files && { score: undefined, files: stored(files, blobs), extras: stored(extras, blobs) };
    this.#change(run.number, { ...result, ...rest, status: isStopped ? 'stopped' : 'done' }, blobs);
    if (!files) return;
    this.chosenNumber.value = run.number;
    const { id, step } = route.peek();
    if (!isStopped && id === this.#open.id && step === 'train') go(linkTo(id, 'try'));
    else if (!isStopped)
      tell({
        level: 'done',
        text: `Run ${run.number} is done.`,
        outlastsProject: true,
        action: { name: 'See it', run: () => go(linkTo(this.#open.id, 'try')) },
      });
    void this.#clearAfter(run, isStopped);
  }

  /** `earlier` is the run before it got its new result. Only a user's own model can train further once it is done. */
  async #clearAfter(earlier: Run, isStopped: boolean): Promise<void> {
    await this.#open.saver.settled();
    if (this.#open.saver.problem.peek()) return;
    const replaced = filesOfRun(earlier).map(({ key }) => key);
    if (replaced.length > 0) await this.#open.dropBlobs(replaced);
    if (!isStopped && earlier.recipe.kind !== 'own') await checkpoints.delete(earlier.checkpoint);
  }

  #show(update: Partial<Live>): void {
    const live = this.live.peek();
    if (live) this.live.value = { ...live, ...update };
  }

  #change(number: number, fields: Partial<Run>, blobs?: Blobs): Run {
    const runs = this.#open.project.peek().runs.map((run) => (run.number === number ? { ...run, ...fields } : run));
    this.#open.update({ runs }, blobs);
    return runs.find((run) => run.number === number) as Run;
  }
}
