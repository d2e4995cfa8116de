// The operator tables against the schemas of the onnx package and ONNX Runtime.
import { InferenceSession } from 'gradlet';
import { expect, test } from 'vitest';
import { expectError, floats, onnxModel } from '../support/index.ts';
import { decodeBytes, readCases } from './cases.ts';

/** What the schemas have and gradlet refuses. docs/guarantees.md lists the same. */
const REFUSED = [
  'ai.onnx.ml.OneHotEncoder: cats_strings',
  'com.microsoft.Attention: past_sequence_length',
  'com.microsoft.GroupQueryAttention: k_scale',
  'com.microsoft.GroupQueryAttention: output_qk',
  'com.microsoft.GroupQueryAttention: query_seqlens',
  'com.microsoft.GroupQueryAttention: v_scale',
  'com.microsoft.MatMulNBits: g_idx',
  'com.microsoft.MultiHeadAttention: cache_indirection',
  'com.microsoft.MultiHeadAttention: past_sequence_length',
  'com.microsoft.MultiHeadAttention: qk',
];

async function namesRefusedAmong(probes) {
  const names = [];
  for (const { name, model } of probes) {
    // A probe may also be refused for what it leaves out.
    const message = await InferenceSession.create(decodeBytes(model)).then(
      (session) => session.release().then(() => ''),
      (error) => error.message,
    );
    if (/its (attribute|input|output) \S+ is not supported|is not a supported/.test(message)) names.push(name);
  }
  return names;
}

const probes = readCases('schemas');

test('every input, output and attribute of the schemas is known, or is a listed limit', async () => {
  const known = probes.filter((probe) => probe.isKnown);
  expect(known.length).toBeGreaterThan(1000);
  expect((await namesRefusedAmong(known)).sort()).toEqual(REFUSED);
});

test('one that the schemas lack is refused at load', async () => {
  const unknown = probes.filter((probe) => !probe.isKnown);
  expect(await namesRefusedAmong(unknown)).toEqual(unknown.map((probe) => probe.name));
});

const open = (op, attributes) =>
  InferenceSession.create(
    onnxModel({ nodes: [[op, ['x'], ['y'], attributes]], initializers: { x: floats([-1, 2]) }, outputs: { y: {} } }),
  );

test.each([
  ['Pad', { mode: 'symmetric' }, /'symmetric' is not a supported mode/],
  ['Resize', { nearest_mode: 'round' }, /'round' is not a supported nearest_mode/],
  ['ms.Attention', { do_rotary: 1 }, /'1' is not a supported do_rotary/],
  ['ms.GroupQueryAttention', { k_quant_type: 'PER_TENSOR' }, /'PER_TENSOR' is not a supported k_quant_type/],
  ['ms.MatMulNBits', { bits: 3 }, /'3' is not a supported bits/],
  ['ms.ReluGrad', { alpha: 1 }, /its attribute 'alpha' is not supported/],
])('%s with %j is refused at load', (op, attributes, message) => expectError(open(op, attributes), 9, message));

test("a tool's note on a node changes nothing", async () => {
  const { y } = await (await open('Relu', { __backwardpass: 1 })).run({});
  expect([...y.data]).toEqual([0, 2]);
});
