import { execFileSync } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  expectClose,
  expectError,
  expectSameTensors,
  inRepository,
  lossOf,
  temporaryFolder,
} from '../support/index.ts';
import {
  ARCHITECTURES,
  adapterOf,
  CASES,
  caseOf,
  expectedOf,
  feedsOf,
  lossesOf,
  MODELS,
  openCase,
  openWithAdapter,
} from './support.ts';

const OTHER_BUILDS = ['llama', 'phi3'].flatMap((architecture) =>
  ['parted', 'fused', 'q4f16'].map((type) => caseOf(architecture, 'genai', type)),
);
const { batches } = expectedOf({ architecture: 'llama' });
const lossOn = async (session, model) => lossOf(await session.runEvalStep(feedsOf(model, batches.right)));
const PHI3_MODULES = ['qkv_proj', 'o_proj', 'gate_up_proj', 'down_proj'];
const ADAM = { optimizer: { type: 'adamw', learningRate: 0.02 } };
/** genai's files of Phi-3 look like those of Llama, so its fused modules must be named. */
const targetsOf = ({ architecture }) => (architecture === 'phi3' ? [...PHI3_MODULES, 'lm_head'] : undefined);
const readConfig = ({ architecture }) => readFileSync(join(MODELS, architecture, 'hf/config.json'));

test.each([...CASES, ...OTHER_BUILDS])('$name adapts the layers that PEFT does by default', async (model) => {
  const { size, loss } = expectedOf(model).adapters.all;
  const hasOwnHead = JSON.parse(readConfig(model)).tie_word_embeddings === false;
  const session = await openCase(model, { lora: { rank: 4, targets: targetsOf(model) } });
  expect(await session.getParametersSize(true)).toBe(size + (hasOwnHead ? 4 * (64 + 260) : 0));
  expectClose([await lossOn(await openWithAdapter(model, 'all'), model)], [loss.right], model.tolerance);
});

test('targets name the slices of a fused qkv_proj', async () => {
  const model = caseOf('llama', 'genai', 'fp32');
  const session = await openCase(model, { lora: { rank: 4, targets: [/q_proj/, /v_proj/] } });
  expect(await session.getParametersSize(true)).toBe(expectedOf(model).adapters.attention.size);
});

test('adapters trained on 4-bit files give their losses on float32 files and in PEFT', async () => {
  const [paths, losses] = [[], []];
  for (const architecture of ARCHITECTURES) {
    const model = caseOf(architecture, architecture === 'gpt2' ? 'optimum' : 'genai', 'q4');
    const session = await openCase(model, { ...ADAM, lora: { rank: 4, alpha: 20, targets: targetsOf(model) } });
    await lossesOf(session, feedsOf(model, batches.right));
    const [files, loss] = [await session.exportAdapter(), await lossOn(session, model)];
    expect(loss).toBeLessThan(expectedOf(model).loss.right - 0.05);

    const other = caseOf(architecture, 'optimum', 'fp32');
    const loaded = await openCase(other);
    await loaded.loadAdapter(files);
    expectClose([await lossOn(loaded, other)], [loss], 1e-4);

    const folder = temporaryFolder();
    for (const [name, bytes] of Object.entries(files)) writeFileSync(join(folder, name), bytes);
    paths.push(join(MODELS, architecture, 'hf'), folder);
    losses.push(loss);
  }
  const script = [inRepository('tests/language/peft_loss.py'), JSON.stringify(batches.right)];
  const printed = execFileSync(process.env.GRADLET_PYTHON, [...script, ...paths], { stdio: 'pipe' });
  expectClose(losses, JSON.parse(printed), 1e-4);
});

describe.each([caseOf('llama', 'genai', 'fp32'), caseOf('llama', 'genai', 'q4'), caseOf('gpt2', 'optimum', 'fp32')])(
  '$name',
  (model) => {
    test("exports a model with the adapter's logits, which is hardly larger", async () => {
      const session = await openWithAdapter(model, 'all');
      const exported = await session.exportModel();
      const feeds = feedsOf(model, batches.plain);
      const reopened = await openCase({ path: exported, externalData: [] });
      expectClose(
        (await reopened.predict(feeds, ['logits'])).logits.data,
        expectedOf(model).adapters.all.logits.data,
        1e-3,
      );
      const stored = [model.path, ...model.externalData.map(({ data }) => data)].map((path) => statSync(path).size);
      const adapters = model.type === 'q4' ? 8 * expectedOf(model).adapters.all.size : 0;
      expect(exported.length).toBeLessThan(1.05 * stored.reduce((a, b) => a + b) + adapters);
    });

    test("a checkpoint keeps a loaded adapter's alpha", async () => {
      const session = await openWithAdapter(model, 'attention');
      const { targets, loss } = expectedOf(model).adapters.attention;
      const checkpoint = await session.saveCheckpoint();
      const resumed = await openCase(model, { optimizer: { type: 'sgd' }, lora: { rank: 4, alpha: 8, targets } });
      await resumed.loadCheckpoint(checkpoint);
      expectClose([await lossOn(resumed, model)], [loss.right], 1e-4);
    });
  },
);

test('dropout acts in train steps alone', async () => {
  const model = caseOf('llama', 'optimum', 'fp32');
  const { targets, loss } = expectedOf(model).adapters.all;
  const session = await openCase(model, { lora: { rank: 4, targets, dropout: 0.5 } });
  await session.loadAdapter(adapterOf(model, 'all'));
  expectClose([await lossOn(session, model)], [loss.right], 1e-4);
  const inTraining = async () => lossOf(await session.runTrainStep(feedsOf(model, batches.right)));
  expect(new Set([await inTraining(), await inTraining(), await lossOn(session, model)]).size).toBe(3);
});

describe('an adapter that does not fit changes nothing', () => {
  const model = caseOf('llama', 'genai', 'q4');
  const files = adapterOf(model, 'all');
  const config = JSON.parse(Buffer.from(files['adapter_config.json']));
  const configured = (changes) => ({
    ...files,
    'adapter_config.json': Buffer.from(JSON.stringify({ ...config, ...changes })),
  });

  test.each([
    ['fewer modules', adapterOf(model, 'attention'), 4, /lacks this session's '.*_proj'/],
    ['another model', adapterOf({ architecture: 'gpt2' }, 'all'), 4, /does not fit/],
    ['another rank', files, 2, /does not fit.*lora_A/],
    ['DoRA', configured({ use_dora: true }), 4, /use_dora/],
    [
      'a cut file',
      { ...files, 'adapter_model.safetensors': files['adapter_model.safetensors'].slice(0, -9) },
      4,
      /adapter_model/,
    ],
  ])('%s', async (_, wrong, rank, message) => {
    const session = await openCase(model, { lora: { rank } });
    const before = await session.getParameters();
    await expectError(session.loadAdapter(wrong), 2, message);
    expectSameTensors(await session.getParameters(), before, 0, 0);
  });
});
