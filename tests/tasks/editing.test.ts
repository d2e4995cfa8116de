// What a program needs that shows and edits examples before and between fits.
import { describeColumns, listPictures, readRows } from 'gradlet/tasks';
import { expect, test } from 'vitest';
import { create, MODELS, newFolder, tickets } from './support.ts';

const sheet = (text) => new File([text], 'sheet.csv');

test('rows are read as they are, with a guess of the columns', async () => {
  const read = await readRows(
    'text-classification',
    sheet('May\n\nNo;Desk;Wrote\n1;a;Where is it\n2;b;\n3;a;Too dear'),
  );
  expect(read).toEqual({
    columns: ['No', 'Desk', 'Wrote'],
    rows: [
      ['1', 'a', 'Where is it'],
      ['2', 'b', ''],
      ['3', 'a', 'Too dear'],
    ],
    delimiter: ';',
    guess: { text: 'Wrote', label: 'Desk' },
  });
  expect(
    (
      await readRows(
        'tabular-regression',
        [1, 2].map((area) => ({ area, rent: 9 * area, source: 'web' })),
      )
    ).guess,
  ).toEqual({ target: 'rent' });
  await expect(readRows('sentiment', [])).rejects.toThrow(/no task 'sentiment'/);
});

test.each([
  ['tabular-regression', 'garden,rent\nn,700\ny,900\nn,800'],
  ['tabular-classification', 'garden,size\nn,small\ny,big\ny,huge'],
  ['text-classification', 'Wrote,Kind\nHello,chat\nSo good,review\nSo bad,review'],
])('a value that is also the plain name of a column does not make its row the header (%#)', async (task, text) => {
  const { columns, rows } = await readRows(task, sheet(text));
  expect([columns, ...rows].join('\n')).toBe(text);
});

test('columns are described as a fit would take them', () => {
  const rows = Array.from({ length: 30 }, (_, at) => [
    at + 1,
    at === 4 ? 'lots' : `1,${100 + at}`,
    at % 2 ? 'Ulm' : 'Bonn',
  ]);
  const table = { columns: ['id', 'weight', 'town'], rows };
  const [id, weight, town] = describeColumns(table);
  expect([id.kind, town]).toEqual(['unused', { name: 'town', kind: 'category', distinct: 2, badRows: [] }]);
  expect(weight).toMatchObject({ kind: 'number', badRows: [4], doubtfulRow: 0 });
  expect([...describeColumns(table, { decimal: ',' })[1].numbers.slice(3, 5)]).toEqual([1.103, Number.NaN]);
});

test('pictures are listed with their classes and parts', async () => {
  const folder = newFolder({
    'train/bags/2023/1.png': '',
    'train/shoes/1.JPG': '',
    'test/bags/2.png': '',
    'notes.txt': '',
  });
  expect((await listPictures(folder)).map(({ label, part }) => `${part} ${label}`)).toEqual([
    'training bags',
    'training shoes',
    'test bags',
  ]);
});

test('a classifier forgets the examples and classes of earlier fits when asked', async () => {
  const trainer = await create('text-classification', `${MODELS}/encoder`);
  await trainer.fit(tickets(8));
  await trainer.fit(tickets(8, 1, ['billing', 'colours']), { forget: true });
  expect(trainer.labels).toEqual(['billing', 'colours']);
});

test('an evaluation tells each prediction, and can be recorded in the result', async () => {
  const trainer = await create('text-classification', `${MODELS}/encoder`);
  await trainer.fit(tickets(8));
  const [tests, told] = [[...tickets(1, 2), { text: 'late parcel box', label: 'account' }], []];
  await trainer.evaluate(tests, { record: true, onPrediction: ([{ label }], index) => told.push([index, label]) });
  expect(told).toEqual([...['account', 'billing', 'delivery', 'delivery'].entries()]);
  expect(JSON.parse(await (await trainer.files())['config.json'].text()).gradlet.validation.accuracy).toBe(0.75);
});

test.each([
  [false, 0.01],
  [true, 0.5 ** 10],
])('with revise %s, a resumed fit ends at the rate %f', async (revise, rate) => {
  const rows = Array.from({ length: 40 }, (_, x) => ({ x: x % 7, target: 2 * (x % 7) }));
  const options = { checkpoint: `${newFolder()}/run`, resume: true, schedule: null, validation: 0, batchSize: 8 };
  await (await create('tabular-regression')).fit(rows, { ...options, epochs: 1, learningRate: 0.01 });
  const trainer = await create('tabular-regression');
  await trainer.fit(rows, { ...options, epochs: 2, learningRate: 0.5 ** 10, revise });
  expect(await trainer.session.getLearningRate()).toBeCloseTo(rate, 6);
});
