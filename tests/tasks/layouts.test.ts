// Finding the header and the rows of a file, and the classes and the parts of a folder.
import { zipSync } from 'fflate';
import { listPictures, readRows } from 'gradlet/tasks';
import { describe, expect, test } from 'vitest';
import { create, MODELS, pictureFiles, watchWarnings } from './support.ts';

describe('delimited files', () => {
  const read = (text, task = 'text-classification') => readRows(task, new Blob([text]));
  const lines = (lineAt) => Array.from({ length: 18 }, (_, at) => `${lineAt(at)}\n`).join('');
  const CLEAN = 'text,label\nlate,a\ndear,b\n';

  test.each([
    `Category,All\n${CLEAN}`,
    `Text, exported\n${CLEAN.replaceAll(',', ';')}`,
    '\ufefftext,label\nlate,a\n\ufeff"text","label"\ndear,b',
    'text,label\nlate,a\nText,Label\ndear,b',
  ])('%j has the clean rows', async (text) => {
    const { columns, rows } = await read(text);
    expect(`${[columns, ...rows].join('\n')}\n`).toBe(CLEAN);
  });

  test.each([
    ['text-classification', `Text, exported\nWrote;Desk\n${lines((at) => `hi, ${at};a`)}`, 'Wrote Desk'],
    ['text-classification', `Category,All\nWrote,Desk,Day,By\n${lines((at) => `hi,a,${at},me`)}`, 'Wrote Desk Day By'],
    [
      'tabular-regression',
      `Class,2024,,\ncity,2021,2022,2023\n${lines((at) => `Ulm,1,2,${at}`)}`,
      'city 2021 2022 2023',
    ],
  ])('a title with a plain name is no header (%#)', async (task, text, columns) =>
    expect((await read(text, task)).columns.join(' ')).toBe(columns),
  );

  test.each([
    [
      `text;label\n${lines((at) => `hi, you${at === 3 ? '; ok' : ''};a`)}`,
      /line 5 .* cells is 3, but the header in line 1/,
    ],
    [`text;label\nbroken\n${lines(() => 'hi, you;a')}`, /line 2 .* cells is 1, but the header in line 1/],
    [`text,label\n${lines(() => 'hi, there, you,a')}`, /line 2 .* cells is 4, but the header in line 1/],
    [
      `text\tlabel\n${lines((at) => `${{ 2: '"Great', 14: 'size 12"' }[at] ?? 'hi'}\ta`)}`,
      /line 4 .* a quote .* up to line 16/,
    ],
    ['label\ttext\na\t"Great\nb\tsize 12"\na\thi', /line 2 .* a quote .* up to line 3/],
    [`area;target\n${lines((at) => (at === 2 ? '1,5' : '1,5;2'))}`, /line 4 .* header in line 1/, 'tabular-regression'],
    [`area,target\n${lines(() => '1,5,2,5')}`, /line 2 .* header in line 1/, 'tabular-regression'],
  ])('a bad row is named by its line (%#)', (text, message, task?) =>
    expect(read(text, task)).rejects.toThrow(message),
  );

  test.each(['Dear all,\n\nthanks', 'if late:\n\tcall()'])('a quoted cell of a TSV may hold %j', async (text) =>
    expect((await read(`label\ttext\na\t"${text}"\nb\thi`)).rows).toEqual([
      ['a', text],
      ['b', 'hi'],
    ]),
  );
});

describe('folders', () => {
  const folderOf = (paths) => Object.fromEntries(paths.map((path) => [`${path}/1.jpg`, new Blob([])]));
  const PARTED = 'training cats, training dogs, test cats';

  test.each([
    ['training_set/cats training_set/dogs test_set/cats', PARTED],
    ['seg_train/seg_train/cats seg_train/seg_train/dogs seg_test/seg_test/cats seg_pred/seg_pred', PARTED],
    ['train/train/cats train/train/dogs test/test/cats', PARTED],
    ['train/cats train/dogs test_set/cats', PARTED],
    ['train/cats train/dogs test/cats test_old/cats', PARTED],
    ['cats dogs test/cats', PARTED],
    ['train/cats eval/cats', 'training cats, validation cats'],
    ['cats/train dogs cats/test', PARTED],
    ['cats cats/train dogs/train cats/test', 'training cats, training cats, training dogs, test cats'],
    ['bullet_train/2023 car/2023 test_tube/2023', 'bullet_train, car, test_tube'],
    ['control test train', 'control, test, train'],
    ['control/a test/a', 'control, test'],
    ['air/plane land/train land/car', 'air, land, land'],
  ])('%s', async (paths, expected) => {
    const listed = await listPictures(folderOf(paths.split(' ')));
    expect(listed.map(({ part = '', label }) => `${part} ${label}`.trim()).join(', ')).toBe(expected);
  });

  test('a data set beside a stray folder is not taken for a class in silence', async () => {
    const [warnings, trainer] = [watchWarnings(), await create('image-classification', `${MODELS}/pictures`)];
    const learn = async (count, ...beside) =>
      trainer.fit(zipSync({ ...(await pictureFiles(count, 'images/')), ...(await pictureFiles(...beside)) }), {
        epochs: 1,
      });
    await expect(learn(4, 1, '', ['plain'])).rejects.toThrow(
      /'images' would be one class, beside the much smaller 'plain'/,
    );
    await learn(3, 4, '', ['plain']);
    expect(warnings()).toEqual([]);
    await learn(4, 3, '', ['plain']);
    expect(warnings()).toEqual([expect.stringContaining("'images' would be one class")]);
  });

  test('names in a zip must be UTF-8 only where they are classes', async () => {
    const list = (...paths) => {
      const zip = Buffer.from(
        zipSync(Object.fromEntries(paths.map((path) => [path, new Uint8Array(1)])), { level: 0 }),
      );
      return listPictures(
        new Blob([Buffer.from(zip.toString('latin1').replaceAll('KX', 'K\x84').replaceAll('KY', 'K\x94'), 'latin1')]),
      );
    };
    await expect(list('KX/1.jpg', 'KY/1.jpg', 'dogs/1.jpg')).rejects.toThrow(/folder 'K.*' is not UTF-8/);
    await expect(list('KX/2023/1.jpg', 'KY/2024/1.jpg')).rejects.toThrow(/is not UTF-8/);
    expect(await list('KX/cats/KX.jpg', 'KX/cats/KY.jpg', 'KX/dogs/1.jpg', 'KY/notes.txt')).toHaveLength(3);
  });
});
