import './main-entry.ts';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { feederFor } from '../../studio/src/worker/own/feeder.ts';
import { readNpz } from '../../studio/src/worker/own/npz.ts';
import { expectClose, inRepository } from '../support/index.ts';

const read = (name) => readFileSync(inRepository(`build/studio-files/${name}`));

test('arrays are read as NumPy wrote them', async () => {
  const { columns, problems } = await readNpz({ path: 'kinds.npz', blob: new Blob([read('kinds.npz')]) });
  for (const [name, expected] of Object.entries(JSON.parse(read('kinds.json')))) {
    expect({ dims: columns.get(name).dims, values: [...columns.get(name).values] }, name).toEqual(expected);
  }
  expect(columns.get('texts')).toMatchObject({ classNames: ['b10', 'b9', 'é'], values: Int32Array.of(0, 2, 1) });
  expect(columns.get('raw').classNames).toEqual(['ab', 'x']);
  expect(problems.join()).toMatch(/objects”: it holds Python objects.*complex”: it has <c16.*scalar”: it has no rows/);
  await expect(readNpz({ path: 'cut.npz', blob: new Blob([read('kinds.npz').subarray(0, 900)]) })).rejects.toThrow(
    /not a whole/,
  );
  const flipped = read('points.npz');
  flipped[300] ^= 1;
  await expect(readNpz({ path: 'flipped.npz', blob: new Blob([flipped]) })).rejects.toThrow(/not a whole/);
});

test('pixels are normalised by colour, and moved to where the model wants the colours', () => {
  const column = { label: 'It', values: Uint8Array.of(0, 0, 0, 0, 0, 0, 255, 0, 51, 0, 255, 102), dims: [2, 1, 2, 3] };
  const feed = (dims) => feederFor(column, { name: 'x', type: 'float32', dims }, 'imagenet')([1]);
  const [red, green, blue] = [(v) => (v - 0.485) / 0.229, (v) => (v - 0.456) / 0.224, (v) => (v - 0.406) / 0.225];
  expectClose(feed(['n', 3, 1, 2]).data, [red(1), red(0), green(0), green(1), blue(0.2), blue(0.4)], 1e-5);
  expectClose(feed(['n', 1, 2, 3]).data, [red(1), green(0), blue(0.2), red(0), green(1), blue(0.4)], 1e-5);
  expect(() => feed(['n', 3, 2, 2])).toThrow('It has the shape [2, 1, 2, 3], but “x” takes [n, 3, 2, 2].');
});

test('values that the input cannot hold are refused', () => {
  const feeder = (value, type) => () =>
    feederFor({ label: 'It', values: Float64Array.of(value), dims: [1] }, { name: 'x', type });
  expect(feeder(0.5, 'int64')).toThrow(/holds 0.5.*whole numbers/);
  expect(feeder(Number.NaN, 'float32')).toThrow(/holds NaN.*finite/);
});
