import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs, { lstatSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { checkpoints } from 'gradlet';
import { expect, onTestFinished, test, vi } from 'vitest';
import { expectError, fixture, inRepository, temporaryFolder } from '../support/index.ts';

const [small, other] = ['mlp', 'cnn'].map((name) => new Uint8Array(readFileSync(fixture(`${name}/checkpoint`))));

test('checkpoints are saved, listed, loaded and deleted, in the order asked', async () => {
  const folder = `${temporaryFolder()}/runs`;
  expect([await checkpoints.load(`${folder}/a`), await checkpoints.list(`${folder}/`)]).toEqual([undefined, []]);
  const changing = other.slice();
  const saves = [checkpoints.save(`${folder}/a`, small), checkpoints.save(`${folder}/a`, changing)];
  changing.fill(0);
  expect(await checkpoints.load(`${folder}/a`)).toEqual(other);
  await Promise.all([...saves, checkpoints.save(`${folder}/b`, small.buffer)]);
  writeFileSync(`${folder}/notes`, 'not a checkpoint');
  expect(await checkpoints.list(`${folder}/`)).toEqual([`${folder}/a`, `${folder}/b`]);
  for (const name of ['a', 'a']) await checkpoints.delete(`${folder}/${name}`);
  expect(await checkpoints.list(`${folder}/`)).toEqual([`${folder}/b`]);
});

test('other files are neither replaced nor deleted, and a link stays a link', async () => {
  const folder = temporaryFolder();
  writeFileSync(`${folder}/model.onnx`, 'precious');
  await expectError(checkpoints.save(`${folder}/model.onnx`, small), 1, /not a checkpoint/);
  await expectError(checkpoints.delete(`${folder}/model.onnx`), 1, /not a checkpoint/);
  await expectError(checkpoints.save(`${folder}/run`, new Uint8Array(20)), 2, /not a checkpoint/);
  await expect(checkpoints.save(`${folder}/run`, Promise.resolve(small))).rejects.toThrow(TypeError);
  await expect(checkpoints.load('')).rejects.toThrow(TypeError);
  expect(readFileSync(`${folder}/model.onnx`, 'utf8')).toBe('precious');

  await checkpoints.save(`${folder}/run`, small);
  symlinkSync('run', `${folder}/latest`);
  await checkpoints.save(`${folder}/latest`, other);
  expect([lstatSync(`${folder}/latest`).isSymbolicLink(), await checkpoints.load(`${folder}/run`)]).toEqual([
    true,
    other,
  ]);
});

test('a full disk is a clear error, and leaves the earlier checkpoint', async () => {
  const folder = temporaryFolder();
  await checkpoints.save(`${folder}/run`, small);
  const full = vi.spyOn(fs.promises, 'writeFile').mockImplementation(async (path, bytes) => {
    writeFileSync(path, bytes.subarray(0, 100));
    throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
  });
  onTestFinished(() => full.mockRestore());
  await expectError(checkpoints.save(`${folder}/run`, other), 1, /the disk is full/);
  expect([readdirSync(folder), await checkpoints.load(`${folder}/run`)]).toEqual([['run'], small]);
});

test('a process that is killed as it saves leaves a whole checkpoint, and the next save tidies up', async () => {
  const folder = temporaryFolder();
  const size = 1 << 24;
  const code = `
    import { checkpoints } from ${JSON.stringify(inRepository('dist/gradlet.mjs'))};
    for (let round = 1; ; round++) {
      const file = Buffer.alloc(${size}, round);
      file.write('ODTC', 4);
      await checkpoints.save('run', file);
    }`;
  // The kill may fall between two saves.
  await vi.waitUntil(
    async () => {
      const child = spawn(process.execPath, ['--input-type=module', '-e', code], { cwd: folder });
      await vi.waitUntil(() => readdirSync(folder).length > 1, { interval: 1, timeout: 30_000 });
      child.kill('SIGKILL');
      await once(child, 'exit');
      return readdirSync(folder).length > 1;
    },
    { timeout: 60_000 },
  );
  const kept = await checkpoints.load(`${folder}/run`);
  expect([kept.length, kept.subarray(8).every((byte) => byte === kept[0])]).toEqual([size, true]);
  expect(await checkpoints.list(`${folder}/`)).toEqual([`${folder}/run`]);
  await checkpoints.save(`${folder}/run`, small);
  expect(readdirSync(folder)).toEqual(['run']);
});
