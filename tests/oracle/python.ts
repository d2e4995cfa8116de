// Puts a question to one of the Python scripts beside this file, as JSON.
import { execFileSync } from 'node:child_process';
import { inRepository } from '../support/index.ts';

export const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));

export const base64 = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength).toString('base64');

export const encodeTensors = (tensors) =>
  mapValues(tensors, ({ type, dims, data }) => ({ type, dims, bytes: base64(data) }));

export function askPython(script, request) {
  const options = { input: JSON.stringify(request), encoding: 'utf8', maxBuffer: 2 ** 28 } as const;
  return JSON.parse(execFileSync(process.env.GRADLET_PYTHON, [inRepository(`tests/oracle/${script}.py`)], options));
}
