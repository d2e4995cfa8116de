// What a fit makes of a table's columns: decimal marks, categories, row numbers and totals.
import { describe, expect, test } from 'vitest';
import { create, watchWarnings } from './support.ts';

const FLATS = Array.from({ length: 24 }, (_, at) => ({
  district: ['Centre', 'North', 'South'][at % 3],
  area: 30.5 + ((at * 7) % 24),
  floor: at % 5,
  target: 900 + 11 * ((at * 7) % 24),
}));
const FLAT = { district: 'North', area: 40, floor: 1 };

const changed = (change) => FLATS.map((flat, at) => ({ ...flat, ...change(flat, at) }));
const textOf = (rows, delimiter = ',') =>
  [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => `${cells.join(delimiter)}\n`).join('');
const fileOf = (...args) => new Blob([textOf(...args)]);
const withComma = (number) => String(number).replace('.', ',');

async function fitted(data, options = {}) {
  const trainer = await create('tabular-regression');
  await trainer.fit(data, { epochs: 1, ...options });
  return trainer;
}
const featuresOf = async (...args) =>
  JSON.parse(await (await (await fitted(...args)).files())['config.json'].text()).table.features;

describe('decimal marks', () => {
  const DOUBT = /may be .* Set the option 'decimal'/;
  const precise = changed(({ area }) => ({ area: (area + 0.011).toFixed(3) }));
  const preciseCommas = fileOf(
    precise.map((flat) => ({ ...flat, area: withComma(flat.area) })),
    ';',
  );
  const areas = (cells, delimiter) =>
    fileOf(
      changed((_, at) => ({ area: cells[at % 2] })),
      delimiter,
    );

  test('those of a first fit are not forced on later data', async () => {
    const points = await fitted(fileOf(FLATS));
    await expect(points.evaluate(preciseCommas)).rejects.toThrow(DOUBT);
    await expect(points.evaluate(fileOf(precise, ';'))).rejects.toThrow(DOUBT);
    expect(await points.evaluate(preciseCommas, { decimal: ',' })).toEqual(await points.evaluate(precise));

    const commas = await fitted(new Blob([textOf(FLATS, ';').replaceAll('.', ',')]));
    const predict = (area, options?) => commas.predict({ ...FLAT, area }, options);
    await expect(predict('40.125')).rejects.toThrow(DOUBT);
    expect([await predict('40,125'), await predict('40.125', { decimal: '.' })]).toEqual(
      Array(2).fill(await predict(40.125)),
    );
    expect(await commas.evaluate(fileOf(precise))).toEqual(await commas.evaluate(preciseCommas));
  });

  test.each([
    [['987', '1.002'], '\t'],
    [['1.350 €', '1.002 €'], '\t'],
    [['987 €', '1.002 €'], ','],
  ])('%j is in doubt', (...args) => expect(fitted(areas(...args))).rejects.toThrow(DOUBT));

  test.each([
    [['1', '2.125'], ',', 1.5625],
    [['100', '2.125'], ',', 51.0625],
    [['1', '2.125'], '\t', 1.5625],
    [['1.125%', '2.125%'], '\t', 1.625],
    [['$1.50', '$2.125'], '\t', 1.8125],
  ])('%j is decimal', async (cells, delimiter, mean) =>
    expect((await featuresOf(areas(cells, delimiter)))[1].mean).toBeCloseTo(mean, 6),
  );

  test('the target follows the other columns', async () => {
    const german = changed(({ area, target }) => ({ area: withComma(area), target: target.toLocaleString('de') }));
    expect(await (await fitted(fileOf(german, ';'))).predict(FLAT)).toBe(await (await fitted(FLATS)).predict(FLAT));
  });
});

describe('categories', () => {
  test('match in any case, and an unknown one is named once', async () => {
    const warnings = watchWarnings();
    const trainer = await fitted(changed(({ district }, at) => (at < 3 ? { district: district.toUpperCase() } : {})));
    const predict = (names) => trainer.predict(names.map((district) => ({ ...FLAT, district })));
    const [north, gap] = await (await fitted(FLATS)).predict([FLAT, { ...FLAT, district: null }]);
    expect(await predict(['North', 'north', 'n/a', ''])).toEqual([north, north, gap, gap]);
    expect(warnings()).toEqual([]);
    expect(await predict(['Nort', 'Sout'])).toEqual([gap, gap]);
    expect(warnings()).toEqual([expect.stringMatching(/'Nort' is none of the model's categories under 'district'/)]);
  });

  test('the code 1.0 is 1, but 1.1 is not 1.10', async () => {
    const [data, options] = [
      changed((_, at) => ({ district: ['1.0', '1.1', '1.10'][at % 3] })),
      { columns: { categories: ['district'] } },
    ];
    expect((await featuresOf(data, options))[0].categories).toHaveLength(3);
    const [number, text] = await (await fitted(data, options)).predict(
      [1, '1.0'].map((district) => ({ ...FLAT, district })),
    );
    expect(number).toBe(text);
  });

  test('a word among a few numbers is named, unless they are declared as codes', async () => {
    const [warnings, data] = [watchWarnings(), fileOf(changed((_, at) => (at === 3 ? { floor: '2o' } : {})))];
    await fitted(data, { columns: { categories: ['floor'] } });
    expect(warnings()).toEqual([]);
    await fitted(data);
    expect(warnings()).toEqual([expect.stringMatching(/line 5 of the data, '2o' is no number/)]);
  });
});

test('keys in another case are the same column, unless a row has both', async () => {
  const mixed = FLATS.map(({ area, ...others }, at) => ({ [at % 2 ? 'Area' : 'area']: area, ...others }));
  expect(await featuresOf(mixed)).toEqual(await featuresOf(FLATS.map((flat) => ({ area: 0, ...flat }))));
  expect(await featuresOf(changed(({ floor }) => ({ Area: floor })))).toHaveLength(4);
});

test.each([
  ['No.', (at) => 50 - 2 * at, 3],
  ['#', (at) => 50 - 2 * at, 3],
  ['Zeile', (at) => at + 1, 3],
  ['year', (at) => at + 1990, 4],
  ['NO', (at) => at / 7, 4],
])('the column %s is left out only if it numbers the rows', async (name, cellAt, count) => {
  watchWarnings();
  expect(await featuresOf(fileOf(changed((_, at) => ({ [name]: cellAt(at) }))))).toHaveLength(count);
});

test('a count is kept if it is the only input, or is asked for', async () => {
  expect(await featuresOf(FLATS.map(({ target }, x) => ({ x, target })))).toHaveLength(1);
  expect(
    await featuresOf(
      changed((_, x) => ({ x })),
      { columns: { features: ['x', 'area'] } },
    ),
  ).toHaveLength(2);
});

describe('totals', () => {
  const [area, floor, target] = ['area', 'floor', 'target'].map((key) =>
    FLATS.reduce((sum, flat) => sum + flat[key], 0),
  );
  const endingIn = (row) => new Blob([textOf(FLATS), row]);

  test.each([`Total,${area},${floor},${target}`, `Summe:,42,,${target + 1}`, `,${area},${floor},${target}`])(
    '%s is refused',
    (row) => expect(fitted(endingIn(row))).rejects.toThrow(/line 26 of the data, the numbers are the totals/),
  );

  test('a row that is only called so, or is a sum by chance, is an example', async () => {
    for (const row of ['Total,40,1,950', `North,40,${floor},950`]) await fitted(endingIn(row));
    await fitted(fileOf(FLATS.map((_, at) => ({ size: 2 ** at, target: 2 ** (at + 3) }))));
    await fitted(new Blob(['x,target\n1,2\n2,4\n3,6']));
  });
});
