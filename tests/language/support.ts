// The tiny language models, and what transformers and PEFT compute with them. `./dev test language` makes the files.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Tensor, TrainingSession } from 'gradlet';
import { onTestFinished } from 'vitest';
import { languageModelFolder } from '../../tools/language-models.ts';

export const MODELS = languageModelFolder();
if (!existsSync(MODELS)) throw new Error("The tiny language models are missing. './dev test language' makes them.");

/** Gemma's windows are 40 tokens, and Gemma 2 has both softcaps. All have 2 layers, 260 tokens and 512 positions. */
export const ARCHITECTURES = ['llama', 'qwen2', 'qwen3', 'gemma2', 'gemma3', 'phi', 'phi3', 'gpt2'];

/**
 * The weights are the same numbers in every type, so all files of an architecture have the same expected values. Only
 * the constants of a float16 file are rounded, such as its rotary tables. Beside `fp32`, `fp16` and `q4`, genai has
 * `q4f16`, `parted` (no fused QKV) and `fused` (gate and up too) for Llama and Phi-3.
 */
export function caseOf(architecture, exporter, type) {
  const folder = join(MODELS, architecture, `${exporter}-${type}`);
  const externalData = exporter === 'genai' ? [{ path: 'model.onnx.data', data: `${folder}/model.onnx.data` }] : [];
  return {
    name: `${architecture} ${exporter} ${type}`,
    architecture,
    exporter,
    type,
    path: `${folder}/model.onnx`,
    externalData,
    tolerance: type.endsWith('16') ? 5e-3 : 1e-4,
  };
}

export const CASES = ARCHITECTURES.flatMap((architecture) =>
  (architecture === 'gpt2' ? ['optimum'] : ['optimum', 'genai']).flatMap((exporter) =>
    ['fp32', 'fp16', 'q4'].map((type) => caseOf(architecture, exporter, type)),
  ),
);

/**
 * What record.py wrote:
 * - `batches`: `plain` (9 tokens), `right`, `left`, `ignored`, `long` (300 tokens) and `longLeft`, as lists of rows.
 * - `loss` by batch, the `logits` of `plain`, and `greedy`, a list of `{ prompt, tokens, margin }`.
 * - `adapters.all` and `adapters.attention`, of rank 4 and alpha 8: the same three with that adapter, its `targets` and
 *   `size`, and by batch the `losses` of four steps of SGD at `rate`.
 */
export function expectedOf({ architecture }) {
  const floatsOf = (bytes) => new Float32Array(new Uint8Array(Buffer.from(bytes, 'base64')).buffer);
  return JSON.parse(readFileSync(join(MODELS, architecture, 'expected.json'), 'utf8'), (key, value) =>
    key === 'logits' ? { dims: value.dims, data: floatsOf(value.bytes) } : value,
  );
}

/** PEFT's files of the adapter `all` or `attention`. */
export function adapterOf({ architecture }, name) {
  const read = (file) => new Uint8Array(readFileSync(join(MODELS, architecture, `adapter-${name}`, file)));
  return Object.fromEntries(['adapter_config.json', 'adapter_model.safetensors'].map((file) => [file, read(file)]));
}

/** One of `batches` as tensors. genai's files, and optimum's of Gemma, take no `position_ids`. */
export function feedsOf({ exporter, architecture }, batch) {
  const takesPositions = exporter === 'optimum' && !architecture.startsWith('gemma');
  const entries = Object.entries(batch).filter(([name]) => takesPositions || name !== 'position_ids');
  return Object.fromEntries(
    entries.map(([name, rows]) => [name, new Tensor('int64', rows.flat(), [rows.length, rows[0].length])]),
  );
}

/** The session is released when the test ends. */
export async function openCase({ path, externalData }, options = {}, sessionOptions = {}) {
  const defaults = { loss: 'causalLanguageModel', lora: { rank: 4, alpha: 8 }, seed: 1, externalData };
  const session = await TrainingSession.fromModel(path, { ...defaults, ...options }, sessionOptions);
  onTestFinished(() => session.release().catch(() => undefined));
  return session;
}

/** Options that fit one of PEFT's adapters, and train as record.py does. */
export function optionsFor(model, name) {
  const { adapters, rate } = expectedOf(model);
  return { lora: { rank: 4, targets: adapters[name].targets }, optimizer: { type: 'sgd', learningRate: rate } };
}

export async function openWithAdapter(model, name) {
  const session = await openCase(model, optionsFor(model, name));
  await session.loadAdapter(adapterOf(model, name));
  return session;
}

export async function lossesOf(session, feeds) {
  const losses = [];
  for (let step = 0; step < 4; step++) losses.push((await session.step(feeds)).loss.data[0]);
  return losses;
}

export const collect = (tokens) => Array.fromAsync(tokens);
