// Writes the sources of some outputs as an ONNX model.
import { check } from '../mistakes.js';
import type { Edge, Random } from '../values/graph.js';
import { attributeMessage, encode, type Message, tensorMessage, valueMessage } from './messages.js';
import { Names } from './naming.js';

/** Of the operators that came after opset 17, those that `nn.op` is most often asked for. */
const NEWER_OPERATORS = /^(Gelu|Mish|Group|Bitwise)/;

/** One value for each source that `outputs` need, each after those that it reads. */
function ancestryOf(outputs: readonly Edge[]): Edge[] {
  const found = new Map(outputs.map((edge) => [edge.source, edge]));
  for (const source of found.keys()) {
    for (const input of source.role === 'operation' ? source.inputs : []) if (input) found.set(input.source, input);
  }
  return [...found.values()].sort((a, b) => a.source.id - b.source.id);
}

type Named = readonly (readonly [string, Edge])[];

export function writeModel(
  inputs: Named,
  outputs: Named,
  random: Random,
  wantedOpset?: number,
): Uint8Array<ArrayBuffer> {
  const edges = ancestryOf(outputs.map(([, edge]) => edge));
  const names = new Names(
    [...inputs, ...outputs].map(([name]) => name),
    edges.map(({ source }) => source),
  );
  // 17 is the first with LayerNormalization. ONNX Runtime has read it since 1.12.
  const opset = wantedOpset ?? (edges.some(({ source }) => NEWER_OPERATORS.test(source.name)) ? 21 : 17);
  const nodes: Message[] = [];
  const initializers: Message[] = [];
  const namesByRole: Record<string, string[]> = { parameter: [], constant: [] };
  const results = new Map(inputs.map(([name, { source }]) => [source, [name]]));
  const nameOf = (edge: Edge | undefined): string => (edge && results.get(edge.source)?.[edge.index]) ?? '';

  for (const edge of edges) {
    const { source } = edge;
    const wanted = names.prefixOf(source.scope) + source.name;
    if (source.role === 'input') {
      check(results.has(source), `'${source.name}' is an input of another model.`);
    } else if (source.role === 'operation') {
      const name = names.take(`/${wanted}`);
      const outputOf = (index: number) =>
        outputs.find(([, output]) => output.source === source && output.index === index);
      results.set(
        source,
        Array.from({ length: source.outputCount }, (_, index) => outputOf(index)?.[0] ?? `${name}:${index}`),
      );
      const isDetach = source.name === 'Detach';
      const [reads, attributes] = [source.inputs.map(nameOf), { ...source.attributes }];
      // The axes became an input in opset 18, and for three operators before that.
      if (attributes.axes && (opset > 17 || /Sum$|queeze/.test(source.name))) {
        reads[1] = `${name}:axes`;
        nodes.push({ 2: reads[1], 4: 'Constant', 5: attributeMessage('value_ints', attributes.axes) });
        attributes.axes = undefined;
      }
      nodes.push({
        1: reads,
        2: results.get(source),
        // The engine knows this node by the end of its name, since an Identity may have no attribute.
        3: isDetach ? `${name}/gradlet.detach` : name,
        4: isDetach ? 'Identity' : source.name,
        5: Object.entries(attributes).flatMap(([key, given]) =>
          given === undefined ? [] : [attributeMessage(key, given)],
        ),
      });
    } else {
      const name = names.take(wanted);
      const tensor = tensorMessage(edge, random, name);
      results.set(source, [name]);
      namesByRole[source.role]?.push(name);
      if (source.role === 'literal') nodes.push({ 2: name, 4: 'Constant', 5: { 1: 'value', 5: tensor, 20: 4 } });
      else initializers.push(tensor);
    }
  }
  for (const [name, edge] of outputs)
    if (nameOf(edge) !== name) nodes.push({ 1: nameOf(edge), 2: name, 4: 'Identity' });

  return encode({
    1: opset > 18 ? 10 : 8,
    2: 'gradlet',
    7: { 1: nodes, 2: 'model', 5: initializers, 11: inputs.map(valueMessage), 12: outputs.map(valueMessage) },
    8: { 2: opset },
    // These tell the engine what trains, which it would otherwise have to guess.
    14: Object.entries(namesByRole).map(([role, list]) => ({ 1: `gradlet.${role}s`, 2: list.join('\n') })),
  });
}
