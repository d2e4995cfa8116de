// Files of texts, tables and conversations, as people save them.
import './main-entry.ts';
import { readFileSync } from 'node:fs';
import { strToU8, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { csvFile } from '../../studio/src/common/csv.ts';
import { amount, shortAmount } from '../../studio/src/common/words.ts';
import { readRowFiles } from '../../studio/src/worker/reading/rows.ts';
import { tableLesson } from '../../studio/src/worker/tasks/table-lesson.ts';
import { inRepository } from '../support/index.ts';

const read = (kind, files, hasClass = false) =>
  readRowFiles(
    kind,
    Object.entries(files).map(([path, contents]) => ({ path, blob: new Blob([contents]) })),
    hasClass,
  );
const zipOf = (files) =>
  zipSync(Object.fromEntries(Object.entries(files).map(([path, text]) => [path, strToU8(text)])));

test('a workbook gives its cells as openpyxl wrote them, behind a cover and below a title', async () => {
  const { columns, rows, notes } = await read('table', {
    'flats.xlsx': readFileSync(inRepository('tests/studio/workbook/flats.xlsx')),
  });
  expect(notes).toEqual(['They are from the fullest sheet, “Flats”.']);
  expect(columns).toEqual(['District', 'Area', 'Since', 'Rent']);
  expect(rows).toEqual([
    ['Köln', '1.1250', '2024-03-01', '900'],
    ['The "old" town, north', '', '2023-12-31', '1250.5'],
  ]);
});

test('a first row of numbers or of a known class is taken for an example', async () => {
  const isExample = async (kind, text) => (await read(kind, { 'rows.csv': text })).header.isExample;
  expect(await isExample('table', '5.1,3.5,iris\n4.9,3,rose')).toBe(true);
  expect(await isExample('texts', 'Where is it,late\nIt never came,late\nToo dear,cost')).toBe(true);
  expect(await isExample('table', 'town,2023,2024\nUlm,4,5')).toBe(false);
});

test.each(['Total,,99', ',,60'])('the row of totals %s is pointed out', (last) => {
  const examples = ['Ulm,1,10.5', 'Bonn,2,20', 'Ulm,3,29.5', last].map((line, id) => ({ id, cells: line.split(',') }));
  const adviceOn = (some) =>
    tableLesson(
      { examples: some },
      { table: { columns: ['town', 'rooms', 'rent'], target: 2, uses: [null, null, 'number'] } },
    ).advice.filter(({ text }) => /totals/.test(text));
  expect(adviceOn(examples)).toMatchObject([{ ids: [3], offersRemoval: true }]);
  expect(adviceOn(examples.slice(0, 3))).toEqual([]);
});

test('folders of texts give their classes and their split', async () => {
  const files = {
    'set/train/bad/2023/1.txt': 'No.\r\n',
    'set/train/good/1.txt': 'Yes.',
    'set/test/good/2.txt': 'Fine.',
  };
  const { rows, areTests, notes } = await read('texts', {
    'set.zip': zipOf({ ...files, 'set/logo.png': '', '__MACOSX/._1.txt': '' }),
  });
  expect(rows.map((cells, at) => [...cells, areTests[at]])).toEqual([
    ['No.', 'bad', false],
    ['Yes.', 'good', false],
    ['Fine.', 'good', true],
  ]);
  expect(notes).toEqual(['Left out “logo.png”.']);
});

test('the user is told whether lines or files became texts', async () => {
  const files = { 'happy.txt': 'Yes.\nGood.', 'sad.txt': 'No.\nBad.' };
  expect(await read('texts', { 'happy.txt': files['happy.txt'] }, true)).toMatchObject({
    rows: { length: 2 },
    notes: [expect.stringMatching(/^Each line became a text.*several files/)],
  });
  for (const hasClass of [true, false])
    expect((await read('texts', files, hasClass)).notes.join()).toMatch(/^Each file became one text.*one at a time/);
});

test('a conversation keeps what came before its last answer', async () => {
  const messages = ['system', 'user', 'assistant', 'user'].map((role, at) => ({ role, content: `text ${at}` }));
  const lines = [messages, messages.slice(0, 2)].map((some) => JSON.stringify({ messages: some }));
  const { rows, notes } = await read('chat', { 'chats.jsonl': lines.join('\n') });
  expect(rows).toEqual([['text 1', 'text 2', JSON.stringify(messages.slice(0, 1))]]);
  expect(notes).toEqual(['Left out 1 conversation in which the assistant never answers.']);
});

test.each([
  [{ 'a.csv': 'text\nHello' }, /“a.csv” has only one column/],
  [{ 'a.csv': 'text,label\nHello, you,a\nBye,b\nHi,a' }, /line 2 of 'a.csv'.*needs quotes/],
  [{ 'a.csv': Buffer.from('text,label\nKöln,a', 'latin1') }, /line 2.*Save the file as UTF-8/],
  [{ 'a.xls': 'old' }, /cannot read “a.xls”. Save your examples as an Excel \(.xlsx\)/],
  [{ 'a.xlsx': 'cut' }, /“a.xlsx” is damaged/],
  [
    { 'a.xlsx': zipOf({ 'xl/worksheets/sheet1.xml': '<c r="XFD1048576"><v>1</v></c>' }) },
    /The limits are 1,000,000 rows/,
  ],
  [{ 'a.zip': 'cut' }, /“a.zip” is damaged/],
  [{ 'a.csv': '', 'b.csv': '' }, /one file at a time/],
])('what cannot be read is refused with its cause (%#)', async (files, message) => {
  await expect(read('texts', files)).rejects.toMatchObject({
    name: 'Problem',
    message: expect.stringMatching(message),
  });
});

test('a CSV file that the studio writes has no formulas, and keeps negative numbers', async () => {
  const text = await csvFile(['@name'], [['=1+1\n2'], ['-2+3'], ['-1.5'], [-2]]).text();
  expect(text).toBe(`"'@name"\r\n"'=1+1\n2"\r\n"'-2+3"\r\n-1.5\r\n-2\r\n`);
});

test('a cell stays text in a spreadsheet that splits on semicolons or tabs', async () => {
  const cells = ['North;=1+1', 'a\t@b', 'a;"+1', 'a\n-b', 'a; b'];
  expect(await csvFile(['x'], [cells]).text()).toBe(`x\r\n"North;'=1+1","a\t'@b","a;""'+1","a\n'-b","a; b"\r\n`);
});

test('a large number is written out, except on an axis', () => {
  const texts = [amount(144123, 6), amount(-2144123.4), amount(12.3456), shortAmount(144123)];
  expect(texts).toEqual(['144,123', '-2,144,123', '12.35', '144K']);
});
