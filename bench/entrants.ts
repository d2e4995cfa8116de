// A contender that is ready to be timed: a page in Chromium, or a native process.
//
// A process prints its first three losses. Then for each number of milliseconds that it reads, it steps for that
// long and prints the milliseconds per step.
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import type { Browser, Page } from 'playwright-core';
import { openPage } from '../tools/browser.ts';
import { root } from '../tools/process.ts';
import type * as InPage from './page.ts';
import { type Hardware, pathOf, trainingOptionsOf, type Workload } from './workloads.ts';

export const NAMES = {
  peer: 'onnxruntime-web 1.19.2',
  jax: 'jax-js',
  tfjs: 'TensorFlow.js',
  artifacts: 'gradlet, same artifacts',
  plain: 'gradlet',
  mixed: 'gradlet, mixed precision',
  int8: 'gradlet, int8 file',
  predict: "gradlet's predict",
  current: 'onnxruntime-web 1.31.1',
  written: 'gradlet, from gradlet/nn',
  pytorch: 'PyTorch',
  native: 'gradlet, native',
} as const;
export type Contender = keyof typeof NAMES;

export interface Entrant {
  contender: Contender;
  losses: number[];
  time(duration: number): Promise<number>;
  memoryBytes(): Promise<number>;
  close(): Promise<void>;
}

type Call = <Name extends keyof typeof InPage>(
  name: Name,
  ...args: Parameters<(typeof InPage)[Name]>
) => ReturnType<(typeof InPage)[Name]>;

export interface PageEntrant extends Entrant {
  call: Call;
  startup: number;
  /** What the page has logged. */
  lines: string[];
}

export async function enterPage(
  browser: Browser,
  contender: InPage.Contender,
  workload: Workload,
  hardware: Hardware,
  settling = 0,
): Promise<PageEntrant> {
  const page = await openPage(browser, hardware !== 'webgpu' && hardware > 1);
  // A new window keeps the browser busy for a moment, which is no part of an engine's start.
  await setTimeout(settling);
  return enterOpenPage(page, contender, workload, hardware);
}

export const callerOf = (page: Page): Call =>
  ((name, ...args) =>
    page.evaluate(`import('/build/bench/page.js').then((page) => page.${name}(...${JSON.stringify(args)}))`)) as Call;

export async function enterOpenPage(
  page: Page,
  contender: InPage.Contender,
  workload: Workload,
  hardware: Hardware,
): Promise<PageEntrant> {
  const lines: string[] = [];
  page.on('console', (message) => lines.push(message.text()));
  const call = callerOf(page);
  const { losses, startup } = await call('prepare', contender, workload, hardware);
  return {
    contender,
    losses,
    startup,
    lines,
    call,
    time: (duration) => call('time', duration),
    memoryBytes: () => call('memoryBytes'),
    close: () => page.close(),
  };
}

function commandOf(
  contender: 'pytorch' | 'native',
  workload: Workload,
  threads: number | string,
  python: string,
): [string, string[]] {
  const { name, network, labelCount, inputType, inputShape } = workload;
  const folder = join(root, pathOf(workload, ''));
  if (contender === 'pytorch') return [python, [join(root, 'bench/pytorch.py'), folder, name, String(threads)]];
  const files = [`${network}/model.onnx`, `${name}.inputs`, `${name}.labels`].map((file) => join(folder, file));
  return [
    join(root, 'build/native/native_bench'),
    [...files, JSON.stringify(trainingOptionsOf(workload)), threads, labelCount, inputType, ...inputShape].map(String),
  ];
}

/** For PyTorch, `threads` may name a device. */
export async function enterProcess(
  contender: 'pytorch' | 'native',
  workload: Workload,
  threads: number | string,
  python = '',
): Promise<Entrant> {
  const child = spawn(...commandOf(contender, workload, threads, python), { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const readNumbers = async (): Promise<number[]> => {
    const { value, done } = await lines.next();
    if (done) throw new Error(`${NAMES[contender]} ended early.`);
    return value.split(' ').map(Number);
  };
  return {
    contender,
    losses: await readNumbers(),
    async time(duration) {
      child.stdin.write(`${duration}\n`);
      const [milliseconds = Number.NaN] = await readNumbers();
      // PyTorch's threads spin for a fifth of a second, which would slow the next contender.
      if (contender === 'pytorch' && Number(threads) > 1) await setTimeout(250);
      return milliseconds;
    },
    // Only Linux tells the peak of a process that is still running.
    memoryBytes: async () =>
      process.platform === 'linux'
        ? 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1])
        : Number.NaN,
    close: async () => void child.stdin.end(),
  };
}

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

/** Takes each measurement once a round, in rotating order. */
export async function inTurns(rounds: number, measurements: readonly (() => Promise<number>)[]): Promise<number[][]> {
  const results = measurements.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const offset of measurements.keys()) {
      const index = (round + offset) % measurements.length;
      results[index]?.push((await measurements[index]?.()) ?? Number.NaN);
    }
  }
  return results;
}
