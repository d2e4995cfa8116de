// Reads what the Python scripts beside this file wrote.
import { readFileSync } from 'node:fs';
import { Tensor } from 'gradlet';
import { inRepository } from '../support/index.ts';

export const readCases = (name) => JSON.parse(readFileSync(inRepository(`build/oracle/${name}.json`), 'utf8'));
export const decodeBytes = (text) => new Uint8Array(Buffer.from(text, 'base64'));

export function decodeTensors(encoded) {
  const decode = ({ type, dims, bytes }) => {
    const Elements = new Tensor(type, []).data.constructor;
    return new Tensor(type, new Elements(decodeBytes(bytes).buffer), dims);
  };
  return Object.fromEntries(Object.entries(encoded).map(([name, tensor]) => [name, decode(tensor)]));
}
