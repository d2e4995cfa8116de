// The onnx package's operator cases, for any way of opening a session.
import { expect, test } from 'vitest';
import { expectClose } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

/** What a case may be refused for. The API reference lists the same limits. */
const LIMITS = [
  /^ {2}ai\.onnx\.(ml\.TreeEnsemble |preview\.)/m,
  /^ {2}(DequantizePacked|ImageDecoder|TfIdfVectorizer) /m,
  /uses ONNX opset [1-6],/,
  /the element type 1[45] is not supported/,
];

async function check(session, { inputs, outputs, types }) {
  const actual = await session.run(decodeTensors(inputs)).finally(() => session.release());
  // Rounding to 16 bits after each step or only at the end makes a difference of a few last places.
  const [absolute, relative] = types.some((type) => type.endsWith('float16')) ? [2e-3, 1e-2] : [1e-5, 1e-3];
  for (const [name, expected] of Object.entries(decodeTensors(outputs))) {
    expect([actual[name].type, actual[name].dims]).toEqual([expected.type, expected.dims]);
    if (expected.type.startsWith('float')) expectClose(actual[name].data, expected.data, absolute, relative);
    else expect(actual[name].data).toEqual(expected.data);
  }
}

export function testOperatorCases(open, timeout, leftOut = []) {
  const cases = readCases('onnx_cases').filter((each) => !leftOut.includes(each.name));
  test.each([
    ['of plain tensors', false],
    ['of sequences, optional values and narrow types', true],
  ])(
    'the cases %s pass, or are refused at load for a known limit',
    async (_, isWrapped) => {
      const chosen = cases.filter((each) => each.isWrapped === isWrapped);
      const failures = [];
      let passed = 0;
      for (const each of chosen) {
        const note = (error) => void failures.push(`${each.name}: ${error.message}`);
        const session = await open(decodeBytes(each.model)).catch((error) => {
          if (error.code !== 9 || !LIMITS.some((limit) => limit.test(error.message))) note(error);
        });
        if (session) await check(session, each).then(() => passed++, note);
      }
      console.log(`${passed} of ${chosen.length} cases passed.`);
      expect(failures).toEqual([]);
      expect(passed / chosen.length).toBeGreaterThan(0.97);
    },
    timeout,
  );
}
