// Random sequences of interruptions and other calls must end as a run that was never disturbed.
// GRADLET_SEQUENCES=FIRST_SEED,COUNT runs others.
import { cpSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { dataset, openNoisy, rowsOf } from '../support/datasets.ts';
import { captureWarnings, ints, temporaryFolder } from '../support/index.ts';

const [seed, numRuns] = (process.env.GRADLET_SEQUENCES ?? '1,60').split(',').map(Number);
const whole = dataset(11);
const batches = [0, 3, 6, 9].map((start) => rowsOf(whole, start, Math.min(start + 3, 11)));
const bad = { ...batches[0], labels: ints([0, 7, 0]) };
const tick = () => new Promise(setImmediate);

const settings = fc.record({
  form: fc.constantFrom('set', 'array', 'stream'),
  accumulate: fc.integer({ min: 1, max: 3 }),
  validation: fc.constantFrom(undefined, 'set', 'stream', 'share'),
  patience: fc.constantFrom(undefined, 1, 2),
  everySteps: fc.constantFrom(undefined, 1, 2),
  hasOnStep: fc.boolean(),
  optimizer: fc.constantFrom({ learningRate: 0.2 }, { type: 'sgd', learningRate: 0.3, momentum: 0.9 }),
});

/** Calls that must change nothing. */
const BYSTANDERS = {
  evaluate: (session) => session.evaluate(whole, { batchSize: 4 }),
  predict: (session) => session.predict(whole),
  save: (session) => session.saveCheckpoint(),
  export: (session) => session.exportModel(),
  badStep: (session) => session.step(bad),
  secondFit: (session) => session.fit(whole, { batchSize: 0 }),
};

const event = fc.record({
  kind: fc.constantFrom(
    ...['abort', 'release', 'abortAndRelease', 'throw', 'stall', 'badBatch', 'breakStorage', 'kill'],
    ...Object.keys(BYSTANDERS),
  ),
  /** How many moments pass first. A moment is a callback, or a request for a batch. */
  after: fc.nat(6),
  /** It comes from another task, that many ticks later. */
  ticks: fc.constantFrom(0, 0, 1, 2, 3),
  reloads: fc.boolean(),
});

/** `atMoment` gets the place, and may give something to do there in place of the usual. */
function fitWith(session, chosen, more = {}, atMoment = () => undefined) {
  const { form, accumulate, validation, patience, hasOnStep } = chosen;
  async function* stream() {
    for (const batch of batches) yield (await atMoment('data')) ?? batch;
  }
  const scaleRate = (factor) => async () => {
    await session.setLearningRate((await session.getLearningRate()) * factor);
    await atMoment('callback');
  };
  const validations = { set: dataset(5, 3), stream, share: form === 'set' ? 0.3 : 0.0 };
  return session.fit({ set: whole, array: batches, stream }[form], {
    epochs: 4,
    batchSize: 3,
    accumulate,
    validation: validations[validation],
    earlyStopping: patience && validations[validation] ? { patience } : undefined,
    onStep: hasOnStep ? scaleRate(0.95) : undefined,
    onEpoch: scaleRate(1.2),
    ...more,
  });
}

/** Runs `fit` with resuming until `happening` ends it. Returns whether the session has been released or killed. */
async function disturb(session, chosen, checkpoint, folder, { kind, after, ticks }) {
  const stopper = new AbortController();
  const pending = [];
  let [moments, isGone] = [0, false];
  const release = () => {
    isGone = true;
    pending.push(session.release());
  };
  const actions = {
    abort: () => stopper.abort('stop'),
    release,
    abortAndRelease() {
      stopper.abort('stop');
      release();
    },
    breakStorage() {
      renameSync(folder, `${folder}.kept`);
      writeFileSync(folder, '');
    },
    // What is on the disk at this moment is all that a killed process leaves.
    kill() {
      cpSync(folder, `${folder}.kept`, { recursive: true });
      release();
    },
  };
  const act = actions[kind] ?? (() => pending.push(BYSTANDERS[kind]?.(session).catch(() => undefined)));

  function atMoment(place) {
    if (moments++ !== after) return undefined;
    if (kind === 'throw') throw 'thrown';
    if (kind === 'badBatch') return place === 'data' ? bad : undefined;
    if (kind === 'stall') {
      pending.push(tick().then(() => stopper.abort('stop')));
      return place === 'data' ? new Promise(() => {}) : tick().then(() => undefined);
    }
    // The disk is only touched between saves, where the test cannot race with one.
    if (ticks === 0 || kind === 'kill' || kind === 'breakStorage') act();
    else
      pending.push(
        Array.from({ length: ticks })
          .reduce((last) => last.then(tick), Promise.resolve())
          .then(act),
      );
  }

  const outcome = await fitWith(session, chosen, { checkpoint, resume: true, signal: stopper.signal }, atMoment).then(
    () => 'ended',
    (reason) => String(reason),
  );
  expect(outcome).toMatch(/^(ended|stop|thrown)$|session has been released|holds 7 in row 1|Cannot save/);
  for (const each of pending) await each;
  if (existsSync(`${folder}.kept`)) {
    rmSync(folder, { recursive: true });
    renameSync(`${folder}.kept`, folder);
  }
  return isGone;
}

test(
  'a disturbed run ends with the bits of an unbroken one',
  async () => {
    captureWarnings();
    const folder = `${temporaryFolder()}/runs`;
    const property = fc.asyncProperty(
      settings,
      fc.array(event, { minLength: 1, maxLength: 6 }),
      async (chosen, events) => {
        rmSync(folder, { recursive: true, force: true });
        mkdirSync(folder);
        const checkpoint = { name: `${folder}/run`, everySteps: chosen.everySteps };
        // Once there is a checkpoint, the seed must no longer matter.
        const open = () => openNoisy({ optimizer: chosen.optimizer, seed: existsSync(checkpoint.name) ? 2 : 1 });
        const unbroken = await open();
        const expected = await fitWith(unbroken, chosen);

        let session = await open();
        for (const happening of events) {
          const isGone = await disturb(session, chosen, checkpoint, folder, happening);
          if (!isGone && !happening.reloads && existsSync(checkpoint.name)) continue;
          if (!isGone) await session.release();
          session = await open();
        }
        expect(await fitWith(session, chosen, { checkpoint, resume: true })).toEqual(expected);
        const bytesOf = async (each) => Buffer.from(await each.saveCheckpoint()).toString('hex');
        expect(await session.getParameters()).toEqual(await unbroken.getParameters());
        expect(await bytesOf(session)).toBe(await bytesOf(unbroken));
        await Promise.all([session.release(), unbroken.release()]);
      },
    );
    await fc.assert(property, { seed, numRuns });
  },
  120_000 + 1000 * numRuns,
);

test('a release ends an evaluation whose data has stalled', async () => {
  const session = await openNoisy();
  const stalled = Promise.withResolvers();
  const evaluation = session.evaluate(async function* () {
    yield whole;
    stalled.resolve();
    await new Promise(() => undefined);
  });
  const ended = expect(evaluation).rejects.toThrow(/has been released/);
  await stalled.promise;
  await session.release();
  await ended;
});
