// Small models from nested lists, and their comparison with the CPU.
import { InferenceSession, TrainingSession } from 'gradlet';
import { expect } from 'vitest';
import { expectClose, expectSameTensors, gradientsOn, onnxModel } from '../support/index.ts';
import { ON_GPU } from './remote.ts';

export const constant = (tensor) => ({ constant: tensor });

/** Each case is `[op, inputs, attributes?, outputCount?]`. An input is a tensor to feed, a constant, or a case. */
export function modelOf(cases, opset = 21) {
  const [nodes, feeds, initializers] = [[], {}, {}];
  let count = 0;
  function add(item) {
    const name = `v${count++}`;
    if (item.constant) initializers[name] = item.constant;
    else if (!Array.isArray(item)) feeds[name] = item;
    if (!Array.isArray(item)) return [name];
    const [op, inputs, attributes = {}, outputCount = 1] = item;
    const outputs = Array.from({ length: outputCount }, (_, index) => `${name} ${op} ${index}`);
    nodes.push([op, inputs.map((input) => add(input)[0]), outputs, attributes]);
    return outputs;
  }
  const outputs = Object.fromEntries(cases.flatMap(add).map((name) => [name, {}]));
  const inputs = Object.fromEntries(Object.entries(feeds).map(([name, { type, dims }]) => [name, { type, dims }]));
  return { model: onnxModel({ opset, nodes, inputs, outputs, initializers }), feeds };
}

const PROFILED = { ...ON_GPU, enableProfiling: true };

async function kernelsOf(session) {
  const profile = await session.endProfiling();
  await session.release();
  return profile.map(({ kernel }) => kernel).join('\n');
}

/** Each comparison resolves to the kernels that the GPU ran, as one text. */
export function comparisonsOn(gpu, noise) {
  async function expectSameOnBoth(cases, absolute = 2e-5, relative = 2e-5) {
    const { model, feeds } = modelOf(cases);
    const session = await gpu.inference(model, PROFILED);
    const [actual, expected] = [await session.run(feeds), await (await InferenceSession.create(model)).run(feeds)];
    for (const [name, { type, dims, data }] of Object.entries(expected)) {
      expect.soft([actual[name].type, actual[name].dims], name).toEqual([type, dims]);
      if (type.startsWith('float'))
        expect.soft(() => expectClose(actual[name].data, data, absolute, relative), name).not.toThrow();
      else expect.soft(actual[name].data, name).toEqual(data);
    }
    return kernelsOf(session);
  }

  /** The case's constants of float32 are trained. */
  async function expectSameGradients(item, opset) {
    const { model, feeds } = modelOf([item], opset);
    const [output] = Object.values(await (await InferenceSession.create(model)).run(feeds));
    const batch = { ...feeds, target: noise(...output.dims) };
    const session = await gpu.fromModel(model, { loss: 'mse' }, PROFILED);
    const expected = await gradientsOn(await TrainingSession.fromModel(model, { loss: 'mse' }), batch);
    expectSameTensors(await gradientsOn(session, batch), expected, 2e-6, 2e-4);
    return kernelsOf(session);
  }

  return { expectSameOnBoth, expectSameGradients };
}
