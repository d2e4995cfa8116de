// Programs in strict TypeScript, on the packed package's declarations.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { guideCode } from '../support/guides.ts';
import { inRepository } from '../support/index.ts';
import { installApp, pack, run } from '../support/install.ts';

const EVERYDAY = `
  import { checkpoints, type Feeds, InferenceSession, type Outputs, Tensor, TrainingSession } from 'gradlet';
  const session = await TrainingSession.fromModel('model.onnx', { loss: 'mse' });
  const feeds: Feeds = { x: new Tensor(new Float32Array(1)) };
  const { logits, loss } = await session.step(feeds);
  const figures: number[] = [Math.max(...logits.data), loss.data[0], logits.data.reduce((sum, value) => sum + value)];
  new Blob([await session.exportModel(), await session.saveCheckpoint(), (await checkpoints.load('run'))!]);

  // transformers.js has a Tensor class of its own, with these members.
  declare class OtherTensor {
    get dims(): number[];
    get type(): 'float32' | 'int64' | 'uint4';
    get data(): Float32Array | BigInt64Array | any[];
  }
  declare const tokens: { input_ids: OtherTensor; token_type_ids?: OtherTensor };
  await session.predict(tokens);
  await session.fit({ ...tokens, labels: feeds.x });
  await (await InferenceSession.create('model.onnx')).run(tokens);
  // @ts-expect-error
  await session.predict({ x: [1, 2] });

  // What programs wrote when an output's data was a union.
  const outputs: Outputs = await session.predict(feeds);
  const again: Tensor = logits;
  const parameters = await session.getParameters();
  parameters.bias = feeds.x;
  await session.predict({ x: logits });
  const casts = [logits.data as Float32Array, logits.data as BigInt64Array, logits.data as Int32Array, logits.data as string[]];
  if (logits.type === 'int64' && logits.data instanceof BigInt64Array) console.log(logits.data[0]);`;

const ENTRIES = `
  export * as federated from 'gradlet/federated';
  export * as nn from 'gradlet/nn';
  import { Trainer } from 'gradlet/tasks';
  interface Flat { area: number }
  export async function price(flat: Flat): Promise<[number, number[], number]> {
    const trainer = await Trainer.create('tabular-regression');
    return [await trainer.predict(flat), await trainer.predict([flat]), await trainer.predict({ area: 80 })];
  }`;

test("everyday uses of results, and the guides' code, compile", () => {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(inRepository('package.json'), 'utf8'));
  const others = ['@huggingface/tokenizers', '@types/node'].map((name) => [
    name,
    dependencies[name] ?? devDependencies[name],
  ]);
  const app = installApp(process.env, { gradlet: pack(), ...Object.fromEntries(others) });
  writeFileSync(`${app}/everyday.mts`, EVERYDAY);
  writeFileSync(`${app}/entries.cts`, ENTRIES);
  writeFileSync(`${app}/entries.mts`, ENTRIES);
  for (const guide of [
    'getting-started',
    'training',
    'saving',
    'deploying',
    'fine-tuning',
    'language-models',
    'federated',
  ])
    writeFileSync(`${app}/${guide}.mts`, guideCode(guide));
  const files = readdirSync(app).filter((name) => name.endsWith('.mts'));
  // The guides are JavaScript, which cannot give a parameter's type.
  const options = '--noEmit --strict --noImplicitAny false --module nodenext --types node'.split(' ');
  const complaints = (...args) => {
    try {
      return run(app, process.env, inRepository('node_modules/.bin/tsc'), ...args);
    } catch (error) {
      return error.stdout || error.message;
    }
  };
  // The guides import a library whose own declarations have faults.
  expect(complaints(...options, '--skipLibCheck', ...files)).toBe('');
  expect(complaints(...options, '--noImplicitAny', 'true', 'everyday.mts', 'entries.mts', 'entries.cts')).toBe('');
});
