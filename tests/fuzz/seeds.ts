// Writes the files that the fuzzers start from. Usage: seeds.ts FOLDER
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { decodeBytes, decodeTensors, readCases } from '../oracle/cases.ts';
import { OPERATOR_CASES } from '../peer/operator-cases.ts';
import { randomGraph } from '../peer/random-graph.ts';
import { RUNTIME_CASES } from '../peer/runtime-operator-cases.ts';
import { dataset, openMlp } from '../support/datasets.ts';
import { dropoutModel, fixture, onnxModel } from '../support/index.ts';
import { imageModel, textModel } from '../support/models.ts';

const LARGEST = 40_000;
let count = 0;

function write(target, bytes) {
  const folder = `${process.argv[2]}/${target}`;
  mkdirSync(folder, { recursive: true });
  if (bytes.length <= LARGEST) writeFileSync(`${folder}/${count++}`, bytes);
}

// Feeds become initializers, whose shapes and values can be mutated. Protobuf merges files that are joined.
for (const { model, inputs } of readCases('onnx_cases')) {
  const file = Buffer.concat([
    decodeBytes(model),
    onnxModel({ nodes: [], outputs: {}, initializers: decodeTensors(inputs) }),
  ]);
  if (file.length < LARGEST / 8) write('onnx', file);
}

const runtimeCases = RUNTIME_CASES.map(([op, inputs, types, attributes]) => [
  op,
  inputs,
  attributes,
  { outputs: types.length },
]);
for (const [op, inputs, attributes, { outputs = 1, nodes, opset } = {}] of [...OPERATOR_CASES, ...runtimeCases]) {
  const names = inputs.map((input, index) => (input ? `in${index}` : ''));
  const results = Array.from({ length: outputs }, (_, index) => `out${index}`);
  const model = onnxModel({
    opset,
    nodes: nodes ?? [[op, names, results, attributes]],
    initializers: Object.fromEntries(inputs.map((input, index) => [names[index], input]).filter(([name]) => name)),
    outputs: Object.fromEntries(results.map((name) => [name, {}])),
  });
  write('onnx', model);
}

for (let seed = 0; seed < 60; seed++) write('onnx', randomGraph(seed).model);
for (const model of [dropoutModel(), imageModel(), textModel()]) write('onnx', model);

for (const path of readdirSync(fixture(''), { recursive: true })) {
  const [, target] = /\.(onnx|ort)$/.exec(path) ?? /(checkpoint)(_external)?$/.exec(path) ?? [];
  if (target) write(target, readFileSync(fixture(path)));
}

const session = await openMlp({ schedule: { type: 'cosine', totalSteps: 9 } });
await session.fit(dataset(4));
for (const [name, value] of Object.entries({ whole: 1, real: 0.5, text: 'x' })) await session.setProperty(name, value);
for (const optimizerState of [true, false]) write('checkpoint', await session.saveCheckpoint({ optimizerState }));
