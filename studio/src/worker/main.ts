// The page's worker. All that is slow happens here, so the page stays responsive.
import { expose } from 'comlink';
import { env } from 'gradlet';
import type { Message } from 'gradlet/tasks';
import { copyOf, type NamedFile } from '../common/files.ts';
import type { Outcome, Question, Update } from '../common/messages.ts';
import { zipOf } from '../common/zip.ts';
import { exportProject, importProject } from '../project/archive.ts';
import { applyChange, type Change } from '../project/changes.ts';
import type { Blobs } from '../project/project.ts';
import { adoptReleasedRun } from '../project/released.ts';
import type { Project, Recipe, Run } from '../project/schema.ts';
import { loadContents } from '../project/store.ts';
import type { Coach, Holdings } from './coach.ts';
import { demoFiles } from './demos/files.ts';
import { deviceSpeed } from './device.ts';
import { Monitor } from './monitor.ts';
import { OwnCoach } from './own/coach.ts';
import { joinModelFiles } from './own/model-files.ts';
import { readNpz } from './own/npz.ts';
import { readPictures } from './reading/pictures.ts';
import { readRowFiles } from './reading/rows.ts';
import { TaskCoach } from './tasks/coach.ts';

env.wasm.proxy = false;
// The page does little else, so the engine may have all but one of the cores.
env.wasm.numThreads = crossOriginIsolated
  ? Math.min(8, Math.max(2, navigator.hardwareConcurrency - 1), navigator.hardwareConcurrency)
  : 1;

const benchFor = (holdings: Holdings, hub?: string) => ({
  holdings,
  tasks: new TaskCoach(holdings, hub),
  own: new OwnCoach(holdings),
});

/** What is kept for the one project that is open. */
let bench = benchFor({ examples: [], blobs: new Map() });
let monitor: Monitor | undefined;
let chatStopper: AbortController | undefined;

const coachOf = ({ kind }: Recipe): Coach => (kind === 'own' ? bench.own : bench.tasks);

const workshop = {
  /** Loads the engine, so that training needs no network from then on. */
  warmUp: deviceSpeed,
  adoptReleasedRun,
  importProject,
  demoFiles,
  readPictures,
  readRows: readRowFiles,
  joinModelFiles,
  zipOf,

  async checkedArrays(file: NamedFile): Promise<NamedFile> {
    await readNpz(file);
    return copyOf(file);
  },

  /** It reads the project from the store itself, which spares the page a copy of every example. */
  async open(id: string | undefined, hub?: string): Promise<void> {
    chatStopper?.abort();
    await Promise.all([bench.tasks.release(), bench.own.release()]);
    const { examples = [], blobs = new Map() } = (id && (await loadContents(id))) || {};
    bench = benchFor({ examples, blobs }, hub);
  },

  take(change: Change | undefined, blobs: Blobs, droppedKeys: readonly string[] = []): void {
    const { holdings } = bench;
    if (change) holdings.examples = applyChange(holdings.examples, change);
    for (const [key, blob] of blobs) holdings.blobs.set(key, blob);
    for (const key of droppedKeys) holdings.blobs.delete(key);
  },

  exportProject: (project: Project) => exportProject({ project, ...bench.holdings }),
  review: (recipe: Recipe) => coachOf(recipe).review(recipe),
  estimate: (recipe: Recipe) => coachOf(recipe).estimate(recipe),
  answer: (run: Run, question: Question) => coachOf(run.recipe).answer(run, question),
  modelSoFar: () => bench.own.modelSoFar(),
  checkpointSoFar: () => bench.own.checkpointSoFar(),

  async train(run: Run, onUpdate: (update: Update) => void): Promise<Outcome> {
    chatStopper?.abort();
    const watcher = new Monitor(run, onUpdate);
    monitor = watcher;
    return coachOf(run.recipe)
      .train(run, watcher)
      .catch((error) => {
        if (!watcher.signal.aborted) throw error;
        return { isStopped: true, curves: watcher.curves, progress: watcher.progress };
      });
  },
  setPaused: (isPaused: boolean) => monitor?.setPaused(isPaused),
  stop: () => monitor?.stop(),

  /** Resolves to the whole answer, or to as much as there was when it was stopped. */
  chat(run: Run, isTuned: boolean, messages: Message[], onText: (text: string) => void): Promise<string> {
    chatStopper = new AbortController();
    return bench.tasks.chat(run, isTuned, messages, onText, chatStopper.signal);
  },
  stopChat: () => chatStopper?.abort(),
};

export type Workshop = typeof workshop;

expose(workshop);
