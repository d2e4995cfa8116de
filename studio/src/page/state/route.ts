// The address names the project and the step, so a reload and the browser's Back button work.
import { signal } from '@preact/signals';

export const STEPS = ['examples', 'train', 'try', 'take'] as const;
export type Step = (typeof STEPS)[number];

function read(): { id?: string; step: Step } {
  const [, id, step] = location.hash.split('/');
  return { id: id || undefined, step: STEPS.find((known) => known === step) ?? 'examples' };
}

export const route = signal(read());
addEventListener('hashchange', () => {
  route.value = read();
});

export const HOME = '#/';
export const linkTo = (id: string, step: Step = 'examples'): string => `#/${id}/${step}`;

export function go(link: string): void {
  location.hash = link;
  route.value = read();
}
