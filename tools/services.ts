// Programs that run in the background, and are stopped together with whatever they have started.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DevError, outputOf, root } from './process.ts';
import { serve } from './serve.ts';

const KEPT_OUTPUT_LENGTH = 8000;

/** `port`, if nothing listens on it; by default, any such port. */
export async function freePort(port = 0): Promise<number> {
  const { url, server } = await serve(async () => '', {}, port);
  await once(server.close(), 'close');
  return Number(new URL(url).port || 80);
}

/** Flower's helpers leave their parent's process group, so they are found by descent. */
export function familyOf(processId: number): number[] {
  const parents = outputOf('ps', ['-A', '-o', 'pid=', '-o', 'ppid='])
    .split('\n')
    .map((line) => {
      const [child = 0, parent] = line.trim().split(/\s+/).map(Number);
      return { child, parent };
    });
  const descend = (id: number): number[] => [
    id,
    ...parents.filter(({ parent }) => parent === id).flatMap(({ child }) => descend(child)),
  ];
  return descend(processId);
}

export interface ServiceOptions {
  cwd?: string;
  env?: Record<string, string>;
  /** Shows the program's output as it comes. Otherwise only a failure shows the end of it. */
  isShown?: boolean;
  /** Keeps the terminal's signals from it. A program that they end first leaves helpers that `stop` cannot find. */
  detached?: boolean;
}

export class Service {
  /** Rejects if the program fails by itself. */
  readonly ended: Promise<void>;
  readonly #process: ChildProcess;
  #output = '';
  #isStopped = false;

  constructor(command: string, args: readonly string[], { cwd = root, env, isShown, detached }: ServiceOptions = {}) {
    this.#process = spawn(command, args, {
      cwd,
      detached,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const stream of [this.#process.stdout, this.#process.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        if (isShown) process.stdout.write(text);
        else this.#output = (this.#output + text).slice(-KEPT_OUTPUT_LENGTH);
      });
    }
    this.ended = once(this.#process, 'exit').then(([status]) => {
      if (status !== 0 && !this.#isStopped) throw new DevError(`${this.#output}${basename(command)} failed.`);
    });
    // Not every caller waits for the end.
    this.ended.catch(() => undefined);
  }

  /** Waits until the program accepts connections on loopback. */
  async listening(port: number): Promise<this> {
    for (;;) {
      const socket = connect(port, '127.0.0.1');
      const isOpen = await once(socket, 'connect').then(Boolean, () => false);
      socket.destroy();
      if (isOpen) return this;
      if (await Promise.race([this.ended.then(() => true), sleep(100)]))
        throw new DevError(`${this.#output}Nothing came to listen on port ${port}.`);
    }
  }

  /** As Ctrl-C does. */
  async interrupt(): Promise<void> {
    this.#isStopped = true;
    this.#process.kill('SIGINT');
    await this.ended;
  }

  /** None of these programs has anything to save. */
  async stop(): Promise<void> {
    const { pid, exitCode, signalCode } = this.#process;
    if (pid === undefined || exitCode !== null || signalCode !== null) return;
    this.#isStopped = true;
    for (const member of familyOf(pid)) {
      try {
        process.kill(member, 'SIGKILL');
      } catch {
        // It has ended by itself.
      }
    }
    await this.ended;
  }
}
