// How a table's rows are split, and what is said about its copies and its columns.
import './main-entry.ts';
import { expect, test } from 'vitest';
import { seededRandom } from '../../js/src/tasks/training/sampling.ts';
import { courseOf } from '../../studio/src/worker/tasks/course.ts';

/** The last column is the one to predict. */
function courseFor(rows, { tests = [], uses = {} } = {}) {
  const examples = [...rows, ...tests].map((cells, id) => ({
    id,
    cells: cells.map(String),
    isTest: id >= rows.length,
  }));
  const columns = [...'abcdefghijkl'].slice(0, rows[0].length);
  const table = { columns, target: columns.length - 1, uses: columns.map((name) => uses[name] ?? null) };
  return courseOf({ examples }, { kind: 'table', settings: {}, table });
}
const adviceOn = ({ advice }, pattern) => advice.filter(({ text }) => pattern.test(text));
const rowsOf = (length, cellsOf) => Array.from({ length }, (_, at) => cellsOf(at));

const random = seededRandom(1);
const noise = rowsOf(150, (at) => [random().toFixed(4), random().toFixed(4), at % 2 ? 'yes' : 'no']);
const coarse = rowsOf(120, (at) => [at % 2 ? 'big' : 'small', at % 3, at % 2 ? 'yes' : 'no']);

test.each([2, 6])('rows that were added %i times stay on one side of the split', (times) => {
  const course = courseFor(rowsOf(times, () => noise).flat());
  const learned = new Set(course.training.map(({ example }) => example.cells.join()));
  expect(course.heldOut.filter(({ example }) => learned.has(example.cells.join()))).toEqual([]);
  expect(course.heldOut).toHaveLength(30 * times);
  expect(adviceOn(course, new RegExp(`^${150 * (times - 1)} examples are copies`))).toMatchObject([
    { offersRemoval: true },
  ]);
});

test('rows of few combinations each count by themselves, also where the columns depend on each other', () => {
  const oneHot = rowsOf(200, (at) => [...rowsOf(10, (place) => Number(place === at % 10)), at % 2 ? 'yes' : 'no']);
  expect(courseFor(coarse)).toMatchObject({ heldOut: { length: 24 }, advice: [] });
  expect(courseFor(oneHot)).toMatchObject({ repeatsByChance: true, advice: [] });
});

test('test rows are always checked against the training rows', () => {
  expect(adviceOn(courseFor(noise, { tests: noise }), /too easy: 150 /)).toMatchObject([{ offersRemoval: true }]);
  expect(adviceOn(courseFor(coarse, { tests: coarse }), /^120 test.*too easy/)).toMatchObject([
    { offersRemoval: false },
  ]);
});

test('leaks are judged on the columns in use, and only wholly equal rows are offered for removal', () => {
  const shifted = noise.map(([a, b, answer]) => [a, Number(b) + 1, answer]);
  expect(courseFor(noise, { tests: shifted }).advice).toEqual([]);
  expect(adviceOn(courseFor(noise, { tests: shifted, uses: { b: 'unused' } }), /too easy: 150 /)).toMatchObject([
    { offersRemoval: false },
  ]);
  const named = [...noise, ...noise].map((cells, at) => [`name ${at}`, ...cells]);
  expect(adviceOn(courseFor(named), /copies|only in columns/)).toMatchObject([{ offersRemoval: false }]);
});

test('rows with the same inputs and other answers stay together, and are no fault', () => {
  const course = courseFor([...noise, ...noise.map(([a, b]) => [a, b, 'maybe'])]);
  const learned = new Set(course.training.map(({ example }) => example.cells[0] + example.cells[1]));
  expect(course.heldOut.some(({ example }) => learned.has(example.cells[0] + example.cells[1]))).toBe(false);
  expect(course.advice).toEqual([]);
});

test('a column that is left out has a reason, and dates cannot pass for numbers', () => {
  const rows = noise.map((cells, at) => [at + 1, `${1850 + at}-03-01`, `name ${at}`, '', ...cells]);
  expect(courseFor(rows).advice.map(({ text }) => text)).toEqual(
    [/“a”.*number the rows/, /“b”.*are dates/, /“c”.*names/, /“d”.*empty/].map((reason) =>
      expect.stringMatching(reason),
    ),
  );
  expect(adviceOn(courseFor(rows, { uses: { b: 'number' } }), /“b”.*the year/)).toMatchObject([{ level: 'stop' }]);
});
