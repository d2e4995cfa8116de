// A Node process with WebGPU, behind the few methods of a browser's page that the tests and the benchmark use.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { root } from '../process.ts';

export interface Request {
  id: number;
  /** An expression. If it is a function, it is called with `argument`. */
  code: string;
  argument: unknown;
}

export interface Answer {
  id?: number;
  value?: unknown;
  error?: string;
  warning?: string;
}

export function openDawnPage(): Page {
  const child = fork(join(root, 'tools/dawn/process.ts'), [root], { serialization: 'advanced', execArgv: [] });
  const ended = once(child, 'exit');
  const waiting = new Map<number | undefined, (answer: Answer) => void>();
  child.on('message', (answer: Answer) => waiting.get(answer.id)?.(answer));
  let count = 0;
  const page = {
    async evaluate(code: unknown, argument: unknown): Promise<unknown> {
      const id = count++;
      const answered = new Promise<Answer>((resolve) => waiting.set(id, resolve));
      child.send({ id, code: String(code), argument } satisfies Request);
      const failed = ended.then((outcome): Answer => ({ error: `Dawn's process ended: ${outcome.join(' ')}` }));
      const { value, error } = await Promise.race([answered, failed]).finally(() => waiting.delete(id));
      if (error !== undefined) throw new Error(error);
      return value;
    },
    on(_event: 'console', listen: (message: { type(): string; text(): string }) => void): void {
      child.on('message', ({ warning }: Answer) => warning && listen({ type: () => 'warning', text: () => warning }));
    },
    async close(): Promise<void> {
      child.kill();
      await ended;
    },
  };
  return page as unknown as Page;
}
