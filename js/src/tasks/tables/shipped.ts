// Gives a table's network one input for each column, with categories as strings. The engine has no strings, so the
// nodes that read them are put in front only when the model is shipped. The numbers are fields of onnx.proto.
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { joinBytes } from '../../base/arrays.js';
import { attributeMessage, encode, type Message } from '../../nn/file/messages.js';
import { type Feature, isCategory } from './schema.js';

const [GRAPH, OPSET_IMPORT, NODE, INPUT] = [7, 8, 1, 11];
const [FLOAT, STRING] = [1, 8];
const ML_DOMAIN = 'ai.onnx.ml';
/** The names of the network's own input and outputs. Those of its other values have a slash or a dot. */
const TAKEN =
  /^(features|logits|probabilities|prediction|linear_path|constant(_\d+)?)$|^\/|^(linear|standardize)(_\d+)?\./;

/** Each field of a message as it is written, and for a nested message its contents. */
function fieldsOf(message: Uint8Array): { number: number; whole: Uint8Array; contents(): Uint8Array }[] {
  const reader = new BinaryReader(message);
  const fields = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const [number, type] = reader.tag();
    const value = reader.skip(type);
    fields.push({
      number,
      whole: message.subarray(start, reader.pos),
      contents: () => new BinaryReader(value).bytes(),
    });
  }
  return fields;
}

export const inputNameOf = ({ name }: Feature): string => (TAKEN.test(name) ? `column ${name}` : name);

function encoderOf(name: string, categories: readonly string[], output: string): Message {
  const positions = { 1: 'values_floats', 7: Float32Array.from(categories.keys()), 20: 6 };
  const unknown = { 1: 'default_float', 2: Float32Array.of(Number.NaN), 20: 1 };
  return {
    1: name,
    2: output,
    4: 'LabelEncoder',
    5: [attributeMessage('keys_strings', categories), positions, unknown],
    7: ML_DOMAIN,
  };
}

export function withColumnInputs(network: Uint8Array, features: readonly Feature[]): Uint8Array {
  const nodes: Message[] = [];
  const columns = features.map((feature, at) => {
    if (!isCategory(feature)) return inputNameOf(feature);
    nodes.push(encoderOf(inputNameOf(feature), feature.categories, `/column:${at}`));
    return `/column:${at}`;
  });
  const imports = nodes.length > 0 ? encode({ [OPSET_IMPORT]: { 1: ML_DOMAIN, 2: 2 } }) : new Uint8Array();
  nodes.push({ 1: columns, 2: 'features', 4: 'Concat', 5: attributeMessage('axis', 1) });
  const inputs = features.map((feature) => ({
    1: inputNameOf(feature),
    2: { 1: { 1: isCategory(feature) ? STRING : FLOAT, 2: { 1: [{ 2: 'batch' }, { 1: 1 }] } } },
  }));
  const graphWith = (graph: Uint8Array): Uint8Array => {
    const kept = fieldsOf(graph).filter(({ number }) => number !== INPUT);
    return encode({
      [GRAPH]: joinBytes([encode({ [NODE]: nodes, [INPUT]: inputs }), ...kept.map(({ whole }) => whole)]),
    });
  };
  return joinBytes([
    ...fieldsOf(network).map(({ number, whole, contents }) => (number === GRAPH ? graphWith(contents()) : whole)),
    imports,
  ]);
}
