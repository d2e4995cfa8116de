// The one message at the foot of the page: what has just happened, what went wrong, or what is being waited for.
import { signal } from '@preact/signals';
import { type Explanation, explain } from '../../common/problems.ts';

export interface Notice extends Explanation {
  level: 'done' | 'problem' | 'busy';
  action?: { name: string; run(): unknown };
  /** It still holds once its project is closed. */
  outlastsProject?: boolean;
}

export const notice = signal<Notice | undefined>();

export function tell(told: Notice | undefined): void {
  notice.value = told;
}

export const tellProblem = (error: unknown, fallback?: string): void =>
  tell({ level: 'problem', ...explain(error, fallback) });

/** For files that would stop a project that can train. */
export function refuse({ text, detail }: Explanation, accept: () => void): void {
  tell({
    level: 'problem',
    text: `Nothing was changed. ${text}`,
    detail,
    action: { name: 'Use it anyway', run: accept },
  });
}

/** Shows `text` while `work` runs, and any failure after it. `work` may show other text meanwhile. */
export async function attempt<Result>(
  text: string,
  work: (show: (text: string) => void) => Promise<Result>,
): Promise<Result | undefined> {
  let shown: Notice | undefined = { level: 'busy', text };
  tell(shown);
  const show = (next: string): void => {
    if (notice.peek() !== shown) return;
    shown = { level: 'busy', text: next };
    tell(shown);
  };
  try {
    return await work(show);
  } catch (error) {
    tellProblem(error);
    return undefined;
  } finally {
    if (notice.peek() === shown) tell(undefined);
  }
}
