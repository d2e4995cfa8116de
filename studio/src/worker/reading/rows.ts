// Reads texts, tables and conversations from files.
import { type Message, readRows, type Task } from 'gradlet/tasks';
import { type Entry, isHidden } from '../../../../js/src/tasks/data/folders.ts';
import { messagesOf } from '../../../../js/src/tasks/generation/messages.ts';
import { isNumeric } from '../../../../js/src/tasks/tables/numbers.ts';
import { baseName, isZip, type NamedFile } from '../../common/files.ts';
import type { RowsDraft } from '../../common/messages.ts';
import { messageOf, Problem } from '../../common/problems.ts';
import { badZip, entriesOf, MOST_UNPACKED } from '../../common/unzip.ts';
import { counted, listed, quoted, shortened } from '../../common/words.ts';
import type { Kind } from '../../project/schema.ts';
import { cellText, requireRoom } from './cells.ts';
import { readLines, readTextFolders } from './texts.ts';
import { sheetAsCsv } from './workbook.ts';

const TASKS: Partial<Record<Kind, Task>> = { texts: 'text-classification', chat: 'text-generation' };
const NEEDED_COLUMNS: Partial<Record<Kind, string>> = {
  texts: 'one with the texts and one with their classes. Or drop it on a class',
  chat: 'one with questions and one with answers',
  table: 'one to predict, and some to predict it from',
};
const READABLE = /\.(csv|tsv|txt|tab|xlsx|(nd)?jsonl?|parquet)$/i;
const FORMATS = 'an Excel (.xlsx), CSV, JSON or Parquet file';

/** Columns are told apart by their names, so none may be empty or used twice. */
function distinctNames(columns: readonly string[]): string[] {
  const names = new Set<string>();
  for (const [at, column] of columns.entries()) {
    const plain = column || (at === 0 ? 'index' : `column ${at + 1}`);
    let name = plain;
    for (let copy = 2; names.has(name); copy++) name = `${plain} ${copy}`;
    names.add(name);
  }
  return [...names];
}

/** The last answer of each conversation is the one to edit. What came before it is kept as it is. */
function conversations(cells: readonly unknown[], source: string): Pick<RowsDraft, 'rows' | 'notes'> {
  const rows = cells.flatMap((cell, row) => {
    let messages: Message[];
    try {
      messages = messagesOf(cell, '');
    } catch {
      throw new Problem(
        `Conversation ${row + 1} of ${quoted(source)} is not a list of messages, each with a “role” and a “content”.`,
      );
    }
    const last = messages.findLastIndex(({ role }, at) => role === 'assistant' && messages[at - 1]?.role === 'user');
    if (last < 0) return [];
    const history = last > 1 ? JSON.stringify(messages.slice(0, last - 1)) : '';
    return [[messages[last - 1]?.content ?? '', messages[last]?.content ?? '', history]];
  });
  const lost = cells.length - rows.length;
  return {
    rows,
    notes: lost > 0 ? [`Left out ${counted(lost, 'conversation')} in which the assistant never answers.`] : [],
  };
}

/** A file without a header has numbers or a class where the names would be. */
const looksLikeExample = (header: readonly string[], rows: readonly string[][], output: number): boolean =>
  header.filter((cell) => isNumeric(cell) && !/^\d{4}$/.test(cell)).length >= header.length / 2 ||
  rows.some((cells) => cells[output]?.trim() === header[output]);

async function readTableFile(kind: Kind, { path, open }: Entry, hasClass: boolean): Promise<RowsDraft> {
  const source = baseName(path);
  const blob = new Blob([(await open()) as BlobPart]);
  const { blob: table, notes } = /\.xlsx$/i.test(source) ? await sheetAsCsv({ path, blob }) : { blob, notes: [] };
  const read = await readRows(TASKS[kind] ?? 'tabular-regression', new File([table], source));
  requireRoom(read.rows.length, read.columns.length, source);
  const { text, label, prompt, completion, messages, target } = read.guess;
  const indexOf = (name?: string): number => Math.max(0, read.columns.indexOf(name ?? ''));
  if (messages !== undefined) {
    const chats = conversations(
      read.rows.map((cells) => cells[indexOf(messages)]),
      source,
    );
    if (chats.rows.length === 0) throw new Problem(`In ${quoted(source)}, the assistant never answers a user.`);
    return {
      type: 'rows',
      source,
      columns: ['Question', 'Answer'],
      guess: { input: 0, output: 1 },
      isFixed: true,
      ...chats,
    };
  }
  if (read.columns.length < 2 && !hasClass)
    throw new Problem(`${quoted(source)} has only one column. It needs ${NEEDED_COLUMNS[kind]}.`);
  const rows = read.rows.map((cells) => cells.map(cellText));
  const guess = { input: indexOf(prompt ?? text), output: indexOf(completion ?? label ?? target) };
  const cells = [...read.columns];
  const header = /\.((nd)?jsonl?|parquet)$/i.test(source)
    ? undefined
    : { cells, isExample: looksLikeExample(cells, rows, guess.output) };
  return {
    type: 'rows',
    source,
    columns: distinctNames(cells),
    rows,
    header,
    delimiter: read.delimiter,
    guess,
    notes,
  };
}

async function unzipped(file: NamedFile): Promise<Entry[]> {
  if (!isZip(file)) return [{ path: file.path, open: () => file.blob }];
  const refuse = (error: unknown) => Promise.reject(error instanceof Problem ? error : badZip(file.path, error));
  const entries = await entriesOf(file, MOST_UNPACKED).catch(refuse);
  return entries.map(({ path, open }) => ({ path, open: () => Promise.resolve(open()).catch(refuse) }));
}

function readEntries(kind: Kind, [first, ...rest]: [Entry, ...Entry[]], hasClass: boolean): Promise<RowsDraft> {
  const arePlain = kind === 'texts' && [first, ...rest].every(({ path }) => /\.txt$/i.test(path));
  if (arePlain && rest.length > 0) return readTextFolders([first, ...rest]);
  if (arePlain && hasClass) return readLines(first);
  if (rest.length === 0) return readTableFile(kind, first, hasClass);
  throw new Problem(
    `Add one file at a time. These are several: ${listed([first, ...rest].map(({ path }) => baseName(path)))}.`,
  );
}

/** With `hasClass`, the user has named the class of all these texts, so the files need not. */
export async function readRowFiles(kind: Kind, given: readonly NamedFile[], hasClass = false): Promise<RowsDraft> {
  const visible = (await Promise.all(given.map(unzipped))).flat().filter(({ path }) => !path.split('/').some(isHidden));
  const [first, ...rest] = visible.filter(({ path }) => READABLE.test(path));
  const others = visible.filter(({ path }) => !READABLE.test(path)).map(({ path }) => baseName(path));
  if (!first) {
    const which = others.length > 0 ? `The studio cannot read ${listed(others, 2)}` : 'There are no files in that';
    throw new Problem(`${which}. Save your examples as ${FORMATS}.`);
  }
  const draft = await readEntries(kind, [first, ...rest], hasClass).catch((error) => {
    // These messages name the file, the line and the cure.
    throw error?.name === 'GradletError' ? new Problem(shortened(messageOf(error), 300)) : error;
  });
  return { ...draft, notes: [...draft.notes, ...(others.length > 0 ? [`Left out ${listed(others, 2)}.`] : [])] };
}
