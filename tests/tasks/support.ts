import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Trainer } from 'gradlet/tasks';
import sharp from 'sharp';
import { expect, onTestFinished, vi } from 'vitest';
import { loadTransformers } from '../../tools/peer.ts';
import { inRepository, seededRandom } from '../support/index.ts';

/** What make_models.py wrote. */
export const MODELS = inRepository('build/tasks');
export const recorded = () => JSON.parse(readFileSync(`${MODELS}/expected.json`, 'utf8'));

export function newFolder(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'gradlet-tasks-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [path, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), contents);
  }
  return folder;
}

export async function create(...args) {
  const trainer = await Trainer.create(...args);
  onTestFinished(() => trainer.release().catch(() => undefined));
  return trainer;
}

/** Gives a function for the warnings that the test has caused so far. */
export function watchWarnings() {
  const spy = vi.spyOn(console, 'warn').mockImplementation(() => undefined);
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => message);
}

export async function saved(trainer) {
  const folder = newFolder();
  await trainer.save(folder);
  return folder;
}

export const pipelineOf = async (trainer) => loadTransformers().pipeline(trainer.task, await saved(trainer));

export function expectSameScores(ours, theirs, tolerance = 1e-4) {
  expect(theirs.length).toBe(ours.length);
  for (const { label, score } of ours)
    expect(Math.abs(theirs.find((other) => other.label === label).score - score)).toBeLessThan(tolerance);
}

const TOPICS = {
  account: ['password', 'login', 'locked', 'email', 'reset'],
  billing: ['refund', 'money', 'invoice', 'card', 'bill'],
  delivery: ['late', 'parcel', 'courier', 'box', 'ship'],
  colours: ['red', 'green', 'blue', 'gold'],
};

export function tickets(perLabel, seed = 1, labels = ['account', 'billing', 'delivery']) {
  const random = seededRandom(seed);
  const some = (words, count) => Array.from({ length: count }, () => words[Math.floor(random() * words.length)]);
  const textOf = (label, at) =>
    [...some(['the', 'my', 'is', 'please'], 1 + (at % 2)), ...some(TOPICS[label], 3)].join(' ');
  return labels.flatMap((label) => Array.from({ length: perLabel }, (_, at) => ({ text: textOf(label, at), label })));
}

/** Noisy stripes, which run across or down, or a plain field. */
export function picture(kind, seed, width = 40, height = 30) {
  const random = seededRandom(seed + 1);
  const pixels = Buffer.alloc(3 * width * height).map((_, at) => {
    const [x, y] = [Math.floor(at / 3) % width, Math.floor(at / 3 / width)];
    const isLight = { across: (y + seed) % 8 < 4, down: (x + seed) % 8 < 4, plain: true }[kind];
    return (isLight ? 190 : 20) + 40 * random();
  });
  return sharp(pixels, { raw: { width, height, channels: 3 } });
}

export async function pictureFiles(perClass, prefix = '', kinds = ['across', 'down']) {
  const files = {};
  for (const kind of kinds)
    for (let at = 0; at < perClass; at++)
      files[`${prefix}${kind}/${at}.png`] = await picture(kind, at).png().toBuffer();
  return files;
}
