import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectClose } from '../support/index.ts';
import { gpuPage, ON_GPU } from '../webgpu/remote.ts';
import { adapterOf, caseOf, expectedOf, feedsOf, lossesOf, optionsFor } from './support.ts';

const gpu = gpuPage();

/** The page cannot read this machine's files. */
function sourcesOf(model) {
  const read = (path) => new Uint8Array(readFileSync(path));
  const externalData = model.externalData.map(({ path, data }) => ({ path, data: read(data) }));
  return [read(model.path), { loss: 'causalLanguageModel', externalData, ...optionsFor(model, 'all') }];
}

// A software adapter compiles slowly, so one file of each exporter stands for the rest.
const SOME = [caseOf('gemma3', 'genai', 'fp16'), caseOf('phi', 'optimum', 'q4')];

test.each(SOME)("$name follows PEFT's losses in the least memory", async (model) => {
  const { batches, adapters } = expectedOf(model);
  const probe = await gpu.fromModel(...sourcesOf(model), { ...ON_GPU, memoryLimit: 1 });
  const { working } = await probe.estimateMemory({ input_ids: [2, 290], attention_mask: [2, 290] });
  // The estimate is for a batch with no padding.
  const session = await gpu.fromModel(...sourcesOf(model), { ...ON_GPU, memoryLimit: Math.round(1.05 * working) });
  await session.loadAdapter(adapterOf(model, 'all'));
  const losses = await lossesOf(session, feedsOf(model, batches.longLeft));
  expectClose(losses, adapters.all.losses.longLeft, 10 * model.tolerance);
  await Promise.all([probe.release(), session.release()]);
});

test.each(SOME)('$name generates with its cache on the device', async (model) => {
  const { prompt, tokens } = expectedOf(model).adapters.all.greedy[2];
  const found = await gpu.inPage(
    async ({ TrainingSession, ON_GPU, seen }, sources, files, prompt) => {
      const session = await TrainingSession.fromModel(...sources, ON_GPU);
      await session.loadAdapter(files);
      const [ids, traffic] = [[], []];
      for await (const id of session.generate(prompt, { maxTokens: 12 })) {
        ids.push(id);
        traffic.push(seen.bytesUp + seen.bytesDown);
      }
      await session.release();
      return { ids, bytesOfLast: traffic[11] - traffic[10] };
    },
    sourcesOf(model),
    adapterOf(model, 'all'),
    prompt,
  );
  expect(found.ids).toEqual(tokens);
  // The logits of one token come down, and little else moves.
  expect(found.bytesOfLast).toBeLessThan(3 * 4 * 260);
});
