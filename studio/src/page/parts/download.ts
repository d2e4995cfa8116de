import type { NamedFile } from '../../common/files.ts';
import { attempt } from '../state/notices.ts';
import { workshop } from '../state/workshop.ts';

/** A browser does not say when it has read the file. */
const MILLISECONDS_TO_KEEP = 600_000;

export async function download(name: string, make: () => Promise<Blob>): Promise<void> {
  const blob = await attempt('Getting the file ready…', make);
  if (!blob) return;
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), MILLISECONDS_TO_KEEP);
}

export const downloadFolder = (name: string, list: () => Promise<NamedFile[]>): Promise<void> =>
  download(`${name}.zip`, async () =>
    workshop.zipOf((await list()).map(({ path, blob }) => ({ path: `${name}/${path}`, blob }))),
  );
