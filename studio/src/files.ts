// Files from a drop or a chooser, with their paths inside any folder that was given.

export interface NamedFile {
  path: string;
  blob: Blob;
}

export const baseName = (path: string): string => path.replace(/^.*\//, '');
export const folderOf = (path: string): string => path.replace(/[^/]*$/, '');

async function* filesUnder(entry: FileSystemEntry): AsyncGenerator<NamedFile> {
  if (entry.isFile) {
    const blob = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    yield { path: entry.fullPath.slice(1), blob };
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  // Each read gives only a part of a large folder.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return;
    for (const child of entries) yield* filesUnder(child);
  }
}

const named = (file: File): NamedFile => ({ path: file.webkitRelativePath || file.name, blob: file });

async function droppedFiles({ items, files }: DataTransfer): Promise<NamedFile[]> {
  // The items are gone after the first wait.
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter((entry) => entry !== null);
  if (entries.length === 0) return [...files].map(named);
  const found: NamedFile[] = [];
  for (const entry of entries) for await (const file of filesUnder(entry)) found.push(file);
  return found;
}

/** The zone's file inputs count too. */
export function acceptFiles(zone: HTMLElement, onFiles: (files: Promise<NamedFile[]>) => void): void {
  zone.addEventListener('dragover', () => zone.classList.add('active'));
  zone.addEventListener('dragleave', () => zone.classList.remove('active'));
  zone.addEventListener('drop', ({ dataTransfer }) => {
    zone.classList.remove('active');
    if (dataTransfer?.files.length && !zone.closest(':disabled')) onFiles(droppedFiles(dataTransfer));
  });
  for (const input of zone.querySelectorAll('input')) {
    input.addEventListener('change', () => {
      if (input.files?.length) onFiles(Promise.resolve([...input.files].map(named)));
      input.value = '';
    });
  }
}

/** Otherwise a file that misses its zone would replace the page. */
export function catchStrayDrops(): void {
  for (const type of ['dragover', 'drop']) document.addEventListener(type, (event) => event.preventDefault());
}

export async function fetchFile(path: string): Promise<NamedFile> {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`Cannot load ${path}: the server answered ${response.status}.`);
  return { path: baseName(path), blob: await response.blob() };
}
