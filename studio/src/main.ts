// Connects the page's controls.
import { env } from 'gradlet';
import { Dashboard } from './dashboard.ts';
import { byId, download, show } from './dom.ts';
import { acceptFiles, catchStrayDrops, fetchFile } from './files.ts';
import { isGraphFile, openSession } from './model.ts';
import { offerPad, startPad } from './pad.ts';
import { showResults } from './results.ts';
import { Run } from './run.ts';
import { forgetRun, loadCurves, loadRun, type SavedRun, saveRun } from './saved.ts';
import { offerGpu, Setup } from './setup.ts';
import { counted, explain, percent } from './words.ts';

const setup = new Setup();
let run: Run | undefined;
let modelName = '';
let stopper = new AbortController();
let latest = Promise.resolve();

/** Runs what the user asks for in turn, since each step reads what the one before it made. */
function inTurn(work: () => Promise<void>): void {
  latest = latest.then(work).catch((error) => show('training-error', explain(error)));
}

function showControls(isTraining: boolean): void {
  const focused = document.activeElement;
  byId<HTMLFieldSetElement>('inputs').disabled = byId<HTMLButtonElement>('example').disabled = isTraining;
  byId('train').hidden = isTraining;
  byId('pause').hidden = byId('stop').hidden = !isTraining;
  show('pause', 'Pause');
  if (isTraining) byId('saved').hidden = true;
  // The button that had the focus may just have gone.
  if (isTraining) byId('pause').focus();
  else if (focused === byId('pause') || focused === byId('stop')) byId('train').focus({ preventScroll: true });
}

async function offerResume(): Promise<void> {
  const saved = await loadRun().catch(() => undefined);
  if (saved === undefined) return;
  const progress = (await loadCurves(saved.id))?.loss.at(-1)?.[0] ?? 0;
  const name = saved.project.modelFiles.find(isGraphFile)?.path;
  show('saved-text', `This browser keeps your last run, of ${name}, at about ${Math.round(100 * progress)}%.`);
  byId('saved').hidden = false;
}

async function openRun(resumed: SavedRun | undefined): Promise<Run> {
  const ready = setup.ready();
  const session = await openSession(ready.model, ready.settings, ready.examples.outputCount, {
    signal: stopper.signal,
    onProgress: ({ file, loaded, total }) => show('status', `Loading the ${file}… ${percent(loaded / (total || 1))}`),
  });
  await run?.session.release();
  modelName = ready.model.name.replace(/\.\w+$/, '');
  let savedId: string | undefined = resumed?.id ?? String(Date.now());
  if (!resumed) {
    await saveRun({ id: savedId, project: ready.project }).catch((error) => {
      savedId = undefined;
      show(
        'training-error',
        `This run will not survive a reload, as the browser would not keep it: ${explain(error) || error.name}`,
      );
    });
  }
  return new Run(session, ready, new Dashboard(resumed && (await loadCurves(resumed.id))), savedId);
}

function trainingStatus(): string {
  const isOnGpu = run?.session.executionProvider === 'webgpu';
  const means = isOnGpu ? 'the GPU' : counted(env.wasm.numThreads ?? 1, 'thread');
  return `Training on ${counted(run?.examples.training.rows.length ?? 0, 'example')}, with ${means}.`;
}

async function conclude(ended: Run, outcome: string): Promise<void> {
  byId('pause').hidden = byId('stop').hidden = true;
  show('time-left', '–');
  show('status', `${outcome} Scoring the held-out data…`);
  const score = await ended.score();
  await showResults(ended);
  const count = counted(ended.heldOutGroups.flat().length, 'held-out example');
  if (score?.accuracy !== undefined) show('accuracy', percent(score.accuracy));
  const figure =
    score?.accuracy === undefined ? `loss is ${score?.loss.toPrecision(3)}` : `accuracy is ${percent(score.accuracy)}`;
  show('status', score ? `${outcome} On ${count}, the ${figure}.` : outcome);
}

/** `prepare` fills the form, and returns the saved run if it is one to go on with. */
async function train(prepare?: () => Promise<SavedRun | undefined>): Promise<void> {
  stopper = new AbortController();
  const stopped = (error: unknown): boolean => error === stopper.signal.reason;
  show('training-error', '');
  show('status', 'Getting ready…');
  showControls(true);
  try {
    run = await openRun(await prepare?.());
    byId('results').hidden = true;
    byId('downloads').hidden = false;
    offerPad(run);
    show('status', trainingStatus());
    const outcome = await run.train(stopper.signal).then(
      () => 'Done.',
      (error) => (stopped(error) ? 'Stopped.' : Promise.reject(error)),
    );
    await conclude(run, outcome);
    if (stopper.signal.aborted) await offerResume();
  } catch (error) {
    show('status', stopped(error) ? 'Stopped.' : 'Not training.');
    if (!stopped(error)) throw error;
  } finally {
    showControls(false);
  }
}

async function prepareExample(): Promise<undefined> {
  const [model, data] = await Promise.all([fetchFile('example/mnist-cnn.onnx'), fetchFile('example/mnist.npz')]);
  await setup.restore({
    modelFiles: [model],
    dataFiles: [data],
    settings: { epochs: 2, batchSize: 64, learningRate: 0.002 },
  });
}

async function prepareResume(): Promise<SavedRun> {
  const saved = await loadRun();
  if (saved === undefined) throw new Error('The saved run is gone.');
  await setup.restore(saved.project);
  return saved;
}

function onClick(id: string, work: () => unknown): void {
  byId(id).addEventListener('click', async () => {
    try {
      await work();
    } catch (error) {
      show('training-error', explain(error));
    }
  });
}

env.wasm.proxy = true;
// The page does little else, so the engine may have all but one of the cores.
env.wasm.numThreads = crossOriginIsolated
  ? Math.min(8, Math.max(2, navigator.hardwareConcurrency - 1), navigator.hardwareConcurrency)
  : 1;

catchStrayDrops();
acceptFiles(byId('model-drop'), (files) => inTurn(async () => setup.setModel(await files)));
acceptFiles(byId('data-drop'), (files) => inTurn(async () => setup.setData(await files)));
byId('setup').addEventListener('change', ({ target }) => {
  const changesData = ['loss', 'head', 'arrays', 'normalisation', 'imageSize', 'heldOut'].includes(
    (target as HTMLInputElement).name,
  );
  if (changesData) inTurn(() => setup.refresh({ guesses: false }));
});
byId('setup').addEventListener('submit', (event) => {
  event.preventDefault();
  inTurn(() => train());
});
onClick('example', () => inTurn(() => train(prepareExample)));
onClick('resume', () => inTurn(() => train(prepareResume)));
onClick('forget', async () => {
  await forgetRun();
  byId('saved').hidden = true;
});
onClick('pause', () => {
  if (!run?.isTraining) return;
  run.isPaused = !run.isPaused;
  show('pause', run.isPaused ? 'Continue' : 'Pause');
  show('status', run.isPaused ? 'Paused.' : trainingStatus());
});
onClick('stop', () => stopper.abort());
onClick('download-model', async () => run && download(`${modelName}-trained.onnx`, await run.session.exportModel()));
onClick(
  'download-checkpoint',
  async () => run && download(`${modelName}.checkpoint`, await run.session.saveCheckpoint()),
);

new Dashboard();
startPad();
void offerGpu();
inTurn(offerResume);
