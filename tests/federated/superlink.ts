// A real SuperLink, whose ServerApp runs the jobs that tests give it.
import { existsSync, mkdtempSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll } from 'vitest';
import { Flower } from '../../tools/flower.ts';
import { decodeTensors } from '../oracle/cases.ts';
import { inRepository } from '../support/index.ts';
import { until } from './nodes.ts';

/** `extra` may have `sendAs`, a NumPy type, and `order`. */
export const encodeArrays = (tensors, extra = {}) =>
  Object.entries(tensors).map(([name, { type, dims, data }]) => [
    name,
    { type, dims, bytes: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString('base64'), ...extra },
  ]);

export const decodeArrays = (entries) => decodeTensors(Object.fromEntries(entries));

class SuperLink {
  flower = new Flower();

  get url() {
    return `http://${this.flower.address}`;
  }

  async start() {
    this.process = await this.flower.startSuperLink();
    this.folder = mkdtempSync(`${this.flower.folder}/jobs-`);
    this.app = this.flower.runApp(inRepository('tests/federated/app'), { folder: this.folder });
    this.jobs = 0;
  }

  /** Gives the replies of each exchange, and the shared model before the first round and after each. */
  async run(job) {
    const [number, draft] = [this.jobs++, `${this.folder}/job.draft`];
    writeFileSync(draft, JSON.stringify(job));
    renameSync(draft, `${this.folder}/job-${number}.json`);
    const file = `${this.folder}/result-${number}.json`;
    await Promise.race([until(() => existsSync(file)), this.app.ended]);
    const { failure, exchanges, models } = JSON.parse(readFileSync(file, 'utf8'));
    if (failure) throw new Error(failure);
    return { exchanges, models: models.map(decodeArrays) };
  }
}

export function useSuperLink() {
  const superLink = new SuperLink();
  beforeAll(() => superLink.start());
  afterAll(() => superLink.flower.stop());
  return superLink;
}
