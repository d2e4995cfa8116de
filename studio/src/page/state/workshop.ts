// The link to the page's worker.
import { signal } from '@preact/signals';
import { type Remote, wrap } from 'comlink';
import type { Workshop } from '../../worker/main.ts';

export type RemoteWorkshop = Remote<Workshop>;

const worker = new Worker(new URL('worker.js', import.meta.url), { type: 'module' });
export const workshop: RemoteWorkshop = wrap<Workshop>(worker);

/** Its script did not load, or its engine did not start. */
export const isBroken = signal(false);
worker.addEventListener('error', (event) => {
  if (!(event instanceof ErrorEvent)) isBroken.value = true;
});

const hubAddress = document.querySelector<HTMLMetaElement>('meta[name=model-hub]')?.content;
export const hub = hubAddress && new URL(hubAddress, location.href).href;

export const hasGpu = signal(false);
void (navigator as { gpu?: { requestAdapter(): Promise<unknown> } }).gpu?.requestAdapter().then(
  (adapter) => {
    hasGpu.value = Boolean(adapter);
  },
  () => undefined,
);
