export interface NamedFile {
  /** It includes any folder that was given. */
  path: string;
  blob: Blob;
}

export const baseName = (path: string): string => path.replace(/^.*\//, '');
export const folderOf = (path: string): string => path.replace(/[^/]*$/, '');
export const stemOf = (path: string): string => baseName(path).replace(/\.\w+$/, '');

export const isZip = ({ path }: NamedFile): boolean => /\.zip$/i.test(path);
export const isGraphFile = ({ path }: { path: string }): boolean => /^[^.].*\.(onnx|ort)$/i.test(baseName(path));

export const asNamedFiles = (files: Record<string, Blob>): NamedFile[] =>
  Object.entries(files).map(([path, blob]) => ({ path, blob }));

export const byPath = (files: readonly NamedFile[]): Record<string, Blob> =>
  Object.fromEntries(files.map(({ path, blob }) => [path, blob]));

/** A browser can no longer read a chosen file once that has changed on the disk. */
export const copyOf = async ({ path, blob }: NamedFile): Promise<NamedFile> => ({
  path,
  blob: await new Response(blob.stream()).blob(),
});

/** The files of a run that the page looks for by name. */
export const RUN_FILES = { usage: 'example.mjs', results: 'test-results.csv', checkpoint: 'checkpoint' };

/** A name that is safe as a file's on every system, and inside a string of code. */
export const fileNameFor = (name: string): string =>
  name
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, '-')
    .slice(0, 60)
    .replace(/^-|-$/g, '') || 'model';
