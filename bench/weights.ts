// Measures frozen weights under Node: the memory that they take, loading and exporting them, and a step on them.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { env, Tensor, TrainingSession } from 'gradlet';
import type { Quality } from './qualities.ts';
import { FOLDERS, prepareModels } from './weight-models.ts';

const FORMS = ['float32', 'float16', 'bfloat16', 'int8', 'int4', 'MatMulNBits'];
const ROWS = 128;
const WIDTH = 576;

const pathOf = (use: string, form: string): string => join(FOLDERS.forms, `${use}-${form}.onnx`);
const middle = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
const ones = (rows: number, columns: number): Tensor =>
  new Tensor('float32', new Float32Array(rows * columns).fill(1), [rows, columns]);

function open(path: string, options: object = { trainable: ['gain'] }): Promise<TrainingSession> {
  env.wasm.numThreads = 1;
  return TrainingSession.fromModel(path, { loss: 'mse', ...options });
}

interface Peaks {
  loaded: number;
  stepped: number;
  exported: number;
}

/** How far the process's peak resident memory has risen above that of an engine which has trained a small model. */
async function findPeaks(form: string, exporting: string): Promise<Peaks> {
  const peak = (): number => process.resourceUsage().maxRSS * 1024;
  const small = await open(pathOf('speed', 'int4'));
  await small.step({ x: ones(1, WIDTH), target: ones(1, WIDTH) });
  const before = process.memoryUsage.rss();
  const session = await open(pathOf('memory', form), exporting ? { lora: { rank: 1 } } : undefined);
  const loaded = peak() - before;
  await session.step({ x: ones(1, WIDTH), target: ones(1, 49152) });
  const stepped = peak() - before;
  const resident = process.memoryUsage.rss();
  let size = 0;
  if (exporting === 'exportModel') size = (await session.exportModel()).length;
  if (exporting === 'exportFiles') size = (await session.exportFiles())['model.onnx']?.size ?? 0;
  return { loaded, stepped, exported: peak() - resident - size };
}

function measureMemory(): Quality[] {
  const inNewProcess = (...args: string[]): Peaks =>
    JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), ...args], { encoding: 'utf8' }));
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);
  const held = FORMS.flatMap((form) => {
    const { size } = statSync(pathOf('memory', form));
    const { loaded, stepped } = inNewProcess(form, '');
    const detail = `the file has ${megabytes(size)} MB`;
    return [
      { what: "Peak memory after a step, over the file's size", workload: form, value: stepped / size, detail },
      { what: 'Extra memory to load, MB', workload: form, value: (loaded - size) / 1e6, detail },
    ];
  });
  const exported = ['exportModel', 'exportFiles'].map((method) => ({
    what: `Extra memory for ${method}, MB`,
    workload: 'float32',
    value: inNewProcess('float32', method).exported / 1e6,
    detail: 'besides the result, with an adapter merged into every weight',
  }));
  return [...held, ...exported];
}

/** In turns, and by the process's own time, so that other work on the machine counts for little. */
async function measureSpeed(): Promise<Quality[]> {
  const feeds = { x: ones(ROWS, WIDTH), target: ones(ROWS, WIDTH) };
  const sessions: TrainingSession[] = [];
  for (const form of FORMS) sessions.push(await open(pathOf('speed', form)));
  const rounds: number[][] = [];
  for (let round = -2; round < 15; round++) {
    const times: number[] = [];
    for (const session of sessions) {
      const start = process.cpuUsage();
      await session.runTrainStep(feeds);
      times.push(process.cpuUsage(start).user / 1000);
    }
    if (round >= 0) rounds.push(times);
  }
  for (const session of sessions) await session.release();
  return FORMS.map((form, index) => ({
    what: `Step of ${ROWS} rows, over float32's`,
    workload: form,
    value: middle(rounds.map((times) => (times[index] ?? 0) / (times[0] ?? 0))),
    detail: `${middle(rounds.map((times) => times[index] ?? 0)).toFixed(0)} ms`,
  })).slice(1);
}

export async function measureWeights(): Promise<Quality[]> {
  prepareModels('forms');
  return [...(await measureSpeed()), ...measureMemory()];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [form, exporting = ''] = process.argv.slice(2);
  if (form === undefined) console.table(await measureWeights());
  else console.log(JSON.stringify(await findPeaks(form, exporting)));
}
