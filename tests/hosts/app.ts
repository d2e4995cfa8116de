// A project outside the checkout, with the packed package and the scenario.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { batchFor, fixture, inRepository, RECORDED_STEPS } from '../support/index.ts';
import { install, pack } from '../support/install.ts';

export const SLOW = 900_000;

/** A script for a runtime. Its arguments are the number of threads, and the places if not all. */
export const MAIN = `
  import { runScenario } from './scenario.js';
  const [threads, places] = process.argv.slice(2);
  console.log(JSON.stringify(await runScenario('public/', Number(threads), places?.split(','))));`;

export function write(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(`${folder}/${path}`), { recursive: true });
    writeFileSync(`${folder}/${path}`, text);
  }
}

/** Installs the project before the tests of a file. The artifacts are in its folder `public`. */
export function useProject(packages, files) {
  const project = {};
  beforeAll(() => {
    const folder = mkdtempSync(`${tmpdir()}/gradlet-`);
    project.folder = folder;
    install(folder, process.env, { gradlet: pack(folder), ...packages });
    cpSync(fixture('cnn'), `${folder}/public`, { recursive: true });
    cpSync(inRepository('tests/hosts/scenario.js'), `${folder}/scenario.js`);
    const batches = Array.from({ length: RECORDED_STEPS }, (_, step) =>
      Object.values(batchFor('cnn', step)).map(({ type, data, dims }) => [type, Array.from(data, Number), dims]),
    );
    const manifest = { ...JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')), type: 'module' };
    write(folder, {
      'package.json': JSON.stringify(manifest),
      'batches.js': `export default ${JSON.stringify(batches)};`,
      ...files,
    });
  }, SLOW);
  afterAll(() => rmSync(project.folder, { recursive: true, force: true }));
  return project;
}

/** The losses are those that onnxruntime-web recorded. */
export function recorded(variant, places = ['worker', 'here']) {
  const { losses } = JSON.parse(readFileSync(fixture('cnn/recording.json'), 'utf8'));
  const run = { losses: losses.map((loss) => expect.closeTo(loss, 4)), saved: ['fitted'], variant };
  return { warnings: [], ...Object.fromEntries(places.map((place) => [place, run])) };
}

/** For a host that may or may not have relaxed SIMD. */
export const anySimd = (threads) => expect.stringMatching(threads > 1 ? /^\w+-threads$/ : /^(plain|relaxed)$/);
