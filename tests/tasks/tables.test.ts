// Tables: learning, stock ONNX Runtime, and files as people save them.
import { readFileSync, truncateSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { loadStockRuntime } from '../../tools/peer.ts';
import { inRepository, seededRandom } from '../support/index.ts';
import { create, newFolder, saved } from './support.ts';

function houses(count, seed) {
  const random = seededRandom(seed);
  return Array.from({ length: count }, (_, id) => {
    const [area, place] = [40 + 160 * random(), Math.floor(3 * random())];
    const age = random() < 0.2 ? null : Math.floor(50 * random());
    return {
      id,
      area,
      age,
      city: ['Köln', 'Oslo', 'Rome'][place],
      price: 2000 * area + 1e5 * place + (age === null ? 8e4 : 0),
    };
  });
}

async function runStock(folder, rows) {
  const { InferenceSession, Tensor } = loadStockRuntime();
  const session = await InferenceSession.create(readFileSync(`${folder}/onnx/model.onnx`));
  expect(session.inputNames).toEqual(['area', 'age', 'city']);
  const column = (type, name, missing) =>
    new Tensor(
      type,
      rows.map((row) => row[name] ?? missing),
      [rows.length, 1],
    );
  return session.run({
    area: column('float32', 'area', NaN),
    age: column('float32', 'age', NaN),
    city: column('string', 'city', ''),
  });
}

const ODD_ROWS = [...houses(3, 9), { area: 90, city: 'Lima' }, { age: 3 }];

test('regression learns scales, categories and gaps, and runs in stock ONNX Runtime', async () => {
  const trainer = await create('tabular-regression');
  const { validation } = await trainer.fit(houses(300, 1), { columns: { target: 'Price' } });
  expect(validation.meanAbsoluteError).toBeLessThan(6000);
  expect((await trainer.evaluate(houses(100, 2))).meanAbsoluteError).toBeLessThan(6000);
  const [folder, ours] = [await saved(trainer), await trainer.predict(ODD_ROWS)];
  expect([...(await runStock(folder, ODD_ROWS)).prediction.data]).toEqual(
    ours.map((price) => expect.closeTo(price, -1)),
  );
  const again = await create('tabular-regression', folder);
  expect(await again.predict(ODD_ROWS)).toEqual(ours);
  expect((await again.fit(houses(100, 3), { epochs: 1, learningRate: 1e-5 })).epochs[0].validationLoss).toBeLessThan(
    0.01,
  );
});

test('classification does too', async () => {
  const labelled = (rows) => rows.map(({ price, ...row }) => ({ ...row, label: price > 35e4 ? 'dear' : 'cheap' }));
  const trainer = await create('tabular-classification');
  await trainer.fit(labelled(houses(300, 1)));
  expect((await trainer.evaluate(labelled(houses(200, 2)))).accuracy).toBeGreaterThan(0.93);
  const ours = (await trainer.predict(ODD_ROWS)).flatMap((scores) =>
    trainer.labels.map((name) => scores.find(({ label }) => label === name).score),
  );
  expect([...(await runStock(await saved(trainer), ODD_ROWS)).probabilities.data]).toEqual(
    ours.map((score) => expect.closeTo(score, 5)),
  );
  expect((await (await create('tabular-classification', await trainer.files())).predict(ODD_ROWS[0]))[0]).toEqual(
    (await trainer.predict(ODD_ROWS[0]))[0],
  );
});

describe('files', () => {
  const ROWS = [
    { weight: 1.5, city: 'Köln', label: 0 },
    { weight: null, city: 'Oslo', label: 1 },
    { weight: 3.25, city: null, label: 0 },
    { weight: 4, city: 'Oslo', label: 1 },
  ];
  async function learn(data, options = {}) {
    const trainer = await create('tabular-classification');
    const source = typeof data === 'string' ? new Blob([data]) : data;
    return [await trainer.fit(source, { epochs: 2, ...options }), await trainer.predict(ROWS)];
  }
  const parquet = (codec) => readFileSync(inRepository(`tests/tasks/parquet/${codec}.parquet`));

  test.each(
    Object.entries({
      commas: 'weight,city,label\n1.5,Köln,0\n,Oslo,1\n3.25,,0\n4,Oslo,1',
      Excel:
        '\ufeffWeights, 2024\r\n\r\n Weight ;CITY;Label;;\r\n1,5;Köln;0;;\r\n;;;;\r\nN/A;Oslo ; 1;;\r\n3,25;;0;;\r\n4;"Oslo\r\n";1;;\r\n\r\n',
      'full-width signs': 'weight,city,label\n１．５,Köln,０\n,Ｏｓｌｏ,1\n3.25,,0\n4,Oslo,1',
      'a padded title': 'Weights;;\nweight;city;label\n1,5;Köln;0\n;Oslo;1\n3,25;;0\n4;Oslo;1',
      pandas: ',weight,city,label\n0,1.5,Köln,0\n1,,Oslo,1\n2,3.25,,0\n3,4.0,Oslo,1\n',
      tabs: 'weight\tcity\tlabel\r1.5\tKo\u0308ln\t0\r\tOslo\t1\rweight\tcity\tlabel\r3.25\t\t0\r4\tOslo\t1',
      'JSON Lines with CR': ROWS.map((row) => JSON.stringify(row)).join('\r'),
      JSON: `\ufeff${JSON.stringify({ data: ROWS }, null, 1)}`,
      'JSON Lines': ROWS.map((row) => `${JSON.stringify(row)}\r\n\r\n`).join(''),
      ...Object.fromEntries(['snappy', 'gzip', 'zstd'].map((codec) => [`Parquet with ${codec}`, parquet(codec)])),
    }),
  )('%s gives the result of the array', async (_, data) => expect(await learn(data)).toEqual(await learn(ROWS)));

  test.each([
    ['weight,label\n\n"1\n",a\n2,b,c', /line 5 of the data, the number of cells is 3/],
    ['weight,label\n1,a\n2,"b\n3,c', /line 3 of the data, a quote is not closed/],
    ['weight,label\n1,a\n2, \n', /line 3 of the data, the label 'label' is empty/],
    ['weight;label\n1,234;a\n2;b', /line 2 .*'1,234' under 'weight' may be 1234 or 1.234. Set the option 'decimal'/],
    [
      `weight,label\n${[...Array(12).keys()].map((at) => `${at},a\n`).join('')}1O,b`,
      /line 14 .*'1O' under 'weight' is no number/,
    ],
    ['weight,label\n1e99,a\n2,b', /line 2 .* is too large/],
    ['weight,kind\n1,a\n2,b', /which column is the target.*'weight', 'kind'/],
    ['{"weight":1,"label":0}\n{"weight":', /line 2 of the data, the JSON is not valid/],
    [Buffer.from('weight,label\n1,a\n2,Köln', 'latin1'), /line 3 of the data, the text is not UTF-8/],
    [parquet('snappy').subarray(0, 300), /as Parquet/],
    ['weight,label\n', /no examples/],
  ])('a fault is named: %#', (data, message) => expect(learn(data)).rejects.toThrow(message));

  test('the option decimal settles a doubt', async () => {
    const rowsWith = (weight) => [
      { weight, label: 'a' },
      { weight: 2, label: 'b' },
    ];
    expect(await learn('weight;label\n1,234;a\n2;b', { decimal: ',' })).toEqual(await learn(rowsWith(1.234)));
    expect(await learn('weight;label\n1,234;a\n2;b', { decimal: '.' })).toEqual(await learn(rowsWith(1234)));
  });

  test('a file past the limit is refused before it is read', async () => {
    const path = `${newFolder({ 'huge.csv': 'a,label\n' })}/huge.csv`;
    truncateSync(path, 2 ** 36);
    await expect((await create('tabular-classification')).fit(path)).rejects.toThrow(/limit of 256 MB/);
  });
});
