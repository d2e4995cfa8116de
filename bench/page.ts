// The benchmark's code in the page.
import type { ProfileEntry } from 'gradlet';
import { openPredictor, type Predictor } from './engines/predicting.ts';
import { type Form, type Opened, openSession } from './engines/sessions.ts';
import * as onGpu from './gpu/measures.ts';
import { type Traffic, trafficOf } from './gpu/traffic.ts';
import {
  type Batch,
  DATA_FOLDER,
  type Engine,
  fetchBatches,
  type Hardware,
  type Step,
  type Workload,
} from './workloads.ts';

export type Contender = Form | Predictor | 'jax' | 'tfjs';

let opened: Opened | undefined;
let step: Step;
let batches: Batch[];
let count = 0;
let lastTraffic: Traffic | undefined;
const stepOnNext = (): Promise<number> => step(batches[count++ % batches.length] as Batch);

/** Every engine keeps its tensors in WebAssembly memories, which it makes or gets from an instance. */
const memories = new Set<WebAssembly.Memory>();

function watchMemories(): void {
  const note = (value: unknown): void => void (value instanceof WebAssembly.Memory && memories.add(value));
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct(Memory, [descriptor]) {
      const memory = new Memory(descriptor);
      note(memory);
      return memory;
    },
  });
  for (const name of ['instantiate', 'instantiateStreaming'] as const) {
    const original = WebAssembly[name] as (...args: unknown[]) => Promise<WebAssembly.WebAssemblyInstantiatedSource>;
    const watched = async (...args: unknown[]): Promise<unknown> => {
      const result = await original(...args);
      Object.values((result.instance ?? result).exports).forEach(note);
      return result;
    };
    Object.assign(WebAssembly, { [name]: watched });
  }
}

export const memoryBytes = async (): Promise<number> =>
  [...memories].reduce((sum, { buffer }) => sum + buffer.byteLength, 0);

/** Returns the losses of the first three steps, and the milliseconds from the import to the end of the first. */
export async function prepare(
  contender: Contender,
  workload: Workload,
  hardware: Hardware,
): Promise<{ losses: number[]; startup: number }> {
  watchMemories();
  batches = await fetchBatches(workload);
  const start = performance.now();
  if (contender === 'jax' || contender === 'tfjs') {
    // Under Node, TensorFlow.js looks for modules that its bundle lacks, unless it takes the process for a worker.
    if (!('window' in globalThis)) Object.assign(globalThis, { WorkerGlobalScope: Object });
    const path = `/build/bench/engines/${contender}.js`;
    step = await ((await import(path)) as Engine).open(workload, hardware);
  } else if (contender === 'predict' || contender === 'current') {
    step = await openPredictor(contender, workload, Number(hardware));
  } else {
    opened = await openSession(contender, workload, hardware, {
      logSeverityLevel: contender === 'peer' || hardware === 'webgpu' ? 3 : 1,
    });
    ({ step } = opened);
  }
  const losses: number[] = [];
  const watched = hardware === 'webgpu' ? trafficOf : (work: () => Promise<unknown>) => work().then(() => undefined);
  const next = () => watched(async () => losses.push(await stepOnNext()));
  const first = await next();
  const startup = performance.now() - start;
  await next();
  const third = await next();
  lastTraffic = first && third && { ...third, pipelines: first.pipelines };
  return { losses, startup };
}

/** Milliseconds per step, over at least one step and `duration` milliseconds. */
export async function time(duration: number): Promise<number> {
  const start = performance.now();
  let steps = 0;
  for (; steps === 0 || performance.now() - start < duration; steps++) await stepOnNext();
  return (performance.now() - start) / steps;
}

/** Of the third step, with the pipelines of the first. */
export const gpuTraffic = async (): Promise<Traffic | undefined> => lastTraffic;

export const timeFit = (workload: Workload, provider: 'webgpu' | 'wasm') => onGpu.timeFit(workload, provider, batches);
export const tryLength = (workload: Workload, cut: number) =>
  onGpu.tryLength(opened as Opened, workload, cut, batches[0] as Batch);

export async function adapter(): Promise<{ name: string; isSoftware: boolean } | undefined> {
  const info = (await navigator.gpu?.requestAdapter({ powerPreference: 'high-performance' }))?.info;
  if (info === undefined) return undefined;
  const name = [info.vendor, info.architecture, info.device, info.description].filter(Boolean).join(' ');
  return { name, isSoftware: info.isFallbackAdapter };
}

export async function profile(duration: number): Promise<ProfileEntry[]> {
  await opened?.session.startProfiling();
  await time(duration);
  return opened?.session.endProfiling() ?? [];
}

/** The milliseconds of each of the first steps on a batch of `factor` times the size. */
export async function timeAtNewSize(factor: number, steps: number): Promise<number[]> {
  const resized = <Values extends Batch['input']>(values: Values): Values =>
    Reflect.construct(values.constructor, [
      Array.from({ length: Math.round(values.length * factor) }, (_, index) => values[index % values.length]),
    ]);
  const { input, labels } = batches[0] as Batch;
  const batch = { input: resized(input), labels: resized(labels) };
  const times: number[] = [];
  while (times.length < steps) {
    const start = performance.now();
    await step(batch);
    times.push(performance.now() - start);
  }
  return times;
}

let timeProduct: (() => Promise<number>) | undefined;

/** GFLOP/s of gradlet's own product of two 512 by 512 matrices, with the packing of both. */
export async function productRate(): Promise<number> {
  if (timeProduct === undefined) {
    const { InferenceSession, Tensor } = (opened as Opened).library;
    const matrix = (): InstanceType<typeof Tensor> =>
      new Tensor(Float32Array.from({ length: 512 * 512 }, Math.random), [512, 512]);
    const feeds = { a: matrix(), b: matrix() };
    const session = await InferenceSession.create(`${DATA_FOLDER}/product.onnx`);
    timeProduct = async () => {
      await session.startProfiling();
      for (let run = 0; run < 60; run++) await session.run(feeds);
      const [{ flops, calls, milliseconds }] = (await session.endProfiling()) as [ProfileEntry];
      return (flops * calls) / milliseconds / 1e6;
    };
    await timeProduct();
  }
  return timeProduct();
}

let multiplyAdds: ((rounds: number, factor: number) => number) | undefined;

/** GFLOP/s of a loop that does nothing but multiply and add. */
export async function bareRate(): Promise<number> {
  const [calls, rounds, flopsInRound] = [100, 500_000, 96];
  if (multiplyAdds === undefined) {
    const { instance } = await WebAssembly.instantiateStreaming(fetch('/build/bench/multiply-adds.wasm'));
    multiplyAdds = instance.exports.run as () => number;
    await bareRate();
  }
  const start = performance.now();
  for (let call = 0; call < calls; call++) multiplyAdds(rounds, 0.001);
  return (calls * rounds * flopsInRound) / (performance.now() - start) / 1e6;
}

/** The longest that a 4 ms timer waits during an epoch that is validated and saved. No task can have taken longer. */
export async function longestTask(workload: Workload, proxy: boolean): Promise<number> {
  const { env, Tensor, TrainingSession } = await import('gradlet');
  env.wasm.proxy = proxy;
  const all = await fetchBatches(workload);
  const [batchSize = 1, ...rest] = workload.inputShape;
  const data = {
    input: new Tensor(Float32Array.from(all.flatMap(({ input }) => [...input])), [all.length * batchSize, ...rest]),
    labels: new Tensor(BigInt64Array.from(all.flatMap(({ labels }) => [...labels]))),
  };
  const session = await TrainingSession.fromModel(`${DATA_FOLDER}/${workload.network}/model.onnx`, {
    loss: 'crossEntropy',
  });
  let [longest, last] = [0, performance.now()];
  const timer = setInterval(() => {
    [longest, last] = [Math.max(longest, performance.now() - last), performance.now()];
  }, 4);
  await session.fit(data, { batchSize, validation: data, checkpoint: 'bench' });
  clearInterval(timer);
  return longest;
}
