// Files that the user chooses or drops.
import type { ComponentChildren, TargetedDragEvent, TargetedEvent } from 'preact';
import { useState } from 'preact/hooks';
import type { NamedFile } from '../../common/files.ts';

export type OnFiles = (files: Promise<NamedFile[]> | NamedFile[]) => unknown;

async function filesUnder(entry: FileSystemEntry): Promise<NamedFile[]> {
  if (entry.isFile) {
    const blob = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), blob }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: NamedFile[][] = [];
  // A folder is listed a piece at a time, and its end is an empty piece.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return found.flat();
    found.push(...(await Promise.all(entries.map(filesUnder))));
  }
}

/** A picture that is dragged from another page is a file with no entry. */
async function filesOf(item: DataTransferItem): Promise<NamedFile[]> {
  const [entry, blob] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry ? filesUnder(entry) : blob ? [{ path: blob.name, blob }] : [];
}

export function DropZone({
  class: style,
  onFiles,
  children,
}: {
  class: string;
  onFiles: OnFiles;
  children: ComponentChildren;
}) {
  const [isActive, setActive] = useState(false);
  const hasFiles = ({ dataTransfer }: DragEvent): boolean => Boolean(dataTransfer?.types.includes('Files'));
  const drop = (event: TargetedDragEvent<HTMLElement>) => {
    setActive(false);
    if (hasFiles(event))
      onFiles(Promise.all(Array.from(event.dataTransfer?.items ?? [], filesOf)).then((lists) => lists.flat()));
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: Each zone also has buttons that choose files.
    <div
      class={isActive ? `${style} active` : style}
      onDragOver={(event) => setActive(hasFiles(event))}
      onDragLeave={() => setActive(false)}
      onDrop={drop}
    >
      {children}
    </div>
  );
}

interface FileButtonProps {
  label: string;
  takes?: 'file' | 'files' | 'folder';
  accept?: string;
  onFiles(files: NamedFile[]): unknown;
}

export function FileButton({ label, takes = 'files', accept, onFiles }: FileButtonProps) {
  const choose = ({ currentTarget: input }: TargetedEvent<HTMLInputElement>) => {
    onFiles(Array.from(input.files ?? [], (blob) => ({ path: blob.webkitRelativePath || blob.name, blob })));
    // Otherwise the same file could not be chosen twice.
    input.value = '';
  };
  return (
    <label class="button">
      {label}
      <input
        type="file"
        class="unseen"
        accept={accept}
        multiple={takes === 'files'}
        {...{ webkitdirectory: takes === 'folder' }}
        onChange={choose}
      />
    </label>
  );
}
