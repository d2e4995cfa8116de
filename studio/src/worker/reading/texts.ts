// Reads plain texts: a file for each, in a folder for each class, or one file with a text on each line.
import { inClassFolders } from '../../../../js/src/tasks/data/class-folders.ts';
import type { Entry } from '../../../../js/src/tasks/data/folders.ts';
import { textOf } from '../../../../js/src/tasks/data/text.ts';
import type { RowsDraft } from '../../common/messages.ts';
import { Problem } from '../../common/problems.ts';
import { bytesOf } from '../../common/unzip.ts';
import { quoted } from '../../common/words.ts';

const BY_LINE = 'Each line became a text. To make each file one text, add several files at once.';
const BY_FILE = 'Each file became one text. To make each line a text, add the files to their classes one at a time.';

const draftOf = (source: string, rows: string[][], notes: string[]): RowsDraft => ({
  type: 'rows',
  source,
  columns: ['Text', 'Class'],
  rows,
  guess: { input: 0, output: 1 },
  isFixed: true,
  notes,
});
const read = async (entry: Entry): Promise<string> => textOf(await bytesOf(entry), quoted(entry.path));

export async function readLines(entry: Entry): Promise<RowsDraft> {
  const lines = (await read(entry)).split(/[\r\n]+/).map((line) => line.trim());
  const rows = lines.filter(Boolean).map((line) => [line, '']);
  if (rows.length === 0) throw new Problem(`${quoted(entry.path)} is empty.`);
  return draftOf(entry.path, rows, rows.length > 1 ? [BY_LINE] : []);
}

export async function readTextFolders(entries: readonly Entry[]): Promise<RowsDraft> {
  const files = inClassFolders(entries);
  const rows: string[][] = [];
  for (const file of files) rows.push([(await read(file)).replace(/\r\n?/g, '\n').trim(), file.label ?? '']);
  const areTests = files.map(({ part = 'training' }) => part !== 'training');
  const notes = rows.some(([text]) => text?.includes('\n')) ? [BY_FILE] : [];
  return { ...draftOf(files[0]?.path.split('/')[0] ?? '', rows, notes), areTests };
}
