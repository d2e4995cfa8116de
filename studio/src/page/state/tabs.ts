// One tab at a time may change a project. A page without HTTPS has no locks, and there the store refuses a stale save.

export type Release = () => void;
type Signal = { type: 'changed' } | { type: 'wanted'; id: string };

const channel = new BroadcastChannel('gradlet-studio');

export const tellOtherTabs = (signal: Signal): void => channel.postMessage(signal);
export const hearOtherTabs = (listener: (signal: Signal) => void): void =>
  channel.addEventListener('message', ({ data }) => listener(data));

/** With `waiting`, it waits for its turn until that is aborted. It is `undefined` if the lock was not had. */
export function claim(name: string, waiting?: AbortSignal): Promise<Release | undefined> {
  if (!navigator.locks) return Promise.resolve(() => undefined);
  return new Promise((resolve) => {
    const hold = (lock: Lock | null) => (lock ? new Promise<void>((release) => resolve(release)) : resolve(undefined));
    navigator.locks
      .request(`gradlet-studio/${name}`, waiting ? { signal: waiting } : { ifAvailable: true }, hold)
      .catch(() => resolve(undefined));
  });
}
