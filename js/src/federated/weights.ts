// Moves weights between the server's arrays and a session.

import { messageOf } from '../base/errors.js';
import { type Numbers, readHeader, readValues, transposed, writeFloats } from '../data/npy.js';
import { Tensor, type TrainingSession } from '../index.js';
import { excerpt, misfit } from './failures.js';
import type { Binding, Naming } from './naming.js';
import type { FlowerArray } from './records.js';

const NUMPY = 'numpy.ndarray';

export interface Floats {
  dims: readonly number[];
  data: Float32Array;
}

const reverseAxes = ({ dims, data }: Floats): Floats => ({ dims: [...dims].reverse(), data: transposed(data, dims) });

/** Values in the model's layout. */
export type Weights = Map<Binding, Floats>;

function decode({ serverName, parameter, transpose }: Binding, { stype, file }: FlowerArray): Floats {
  const refuse = (reason: string) => misfit(`The server's array '${serverName}' ${reason}.`);
  if (parameter.type !== 'float32')
    throw refuse(`is for a parameter of type ${parameter.type}, and only float32 ones travel. Name it in 'exclude'`);
  function orRefuse<Result>(read: () => Result): Result {
    try {
      return read();
    } catch (error) {
      throw refuse(messageOf(error).replace(/^it /, '').replace(/^its /, 'is not a NumPy array: its '));
    }
  }
  if (stype !== NUMPY) throw refuse('is not a NumPy array');
  const header = orRefuse(() => readHeader(file));
  // Servers send more than float32: FedAdam, for one, turns weights into float64.
  if (!/^[<>=]?f[248]$/.test(header.type))
    throw refuse(`has the type '${excerpt(header.type)}', but the model needs floats`);
  const reversed = [...parameter.dims].reverse();
  const [wanted, other] = transpose ? [reversed, parameter.dims] : [parameter.dims, reversed];
  if (`${header.dims}` !== `${wanted}`) {
    const hint = `${header.dims}` === `${other}` ? ". Check its 'transpose' in 'serverNames'" : '';
    throw refuse(`has the shape [${header.dims}], but the model needs [${wanted}]${hint}`);
  }
  const floats = { dims: header.dims, data: new Float32Array(orRefuse(() => readValues(header) as Numbers)) };
  if (!floats.data.every(Number.isFinite)) throw refuse('has values that are not finite');
  return transpose ? reverseAxes(floats) : floats;
}

export function encode({ transpose }: Binding, values: Floats): FlowerArray {
  const floats = transpose ? reverseAxes(values) : values;
  return { dtype: 'float32', shape: floats.dims, stype: NUMPY, file: writeFloats(floats) };
}

/** Those of `bindings` whose parameter is not among the weights, under any name. */
export function absentFrom(weights: Weights, bindings: readonly Binding[]): Binding[] {
  const present = new Set([...weights.keys()].map(({ parameter }) => parameter));
  return bindings.filter(({ parameter }) => !present.has(parameter));
}

/** Checks all of the arrays against the model. A server that sends none leaves the start to the nodes. */
export function decodeAll(arrays: ReadonlyMap<string, FlowerArray>, naming: Naming): Weights {
  const weights: Weights = new Map();
  for (const [name, array] of arrays) {
    const binding = naming.bindings.get(name);
    if (binding) weights.set(binding, decode(binding, array));
    else if (!naming.passesThrough(name)) {
      throw misfit(
        `The server sent the array '${excerpt(name)}', which the model does not have. ` +
          "Give a parameter that name in 'serverNames', or name the array in 'exclude'.",
      );
    }
  }
  const trained = [...naming.bindings.values()].filter(({ parameter }) => parameter.trainable);
  const [missing] = arrays.size > 0 ? absentFrom(weights, trained) : [];
  if (missing) {
    throw misfit(
      `The server did not send '${missing.serverName}', which this node trains. ` +
        "Freeze it, or name it in 'exclude' to keep it on the device.",
    );
  }
  return weights;
}

/** Returns a function that puts back all that this, and any training after it, has changed. */
export async function load(session: TrainingSession, weights: Weights): Promise<() => Promise<void>> {
  const values = new Map(
    [...weights].map(([{ parameter }, { data, dims }]) => [parameter.name, new Tensor(data, dims)]),
  );
  // Running statistics are not marked until a step has run, but all of them are vectors.
  const atRisk = (await session.listParameters()).filter(
    ({ name, trainable, dims }) => values.has(name) || trainable || dims.length === 1,
  );
  const before = await session.getParameters(atRisk.map(({ name }) => name));
  await session.setParameters(Object.fromEntries(values));
  return () => session.setParameters(before);
}

/** What training changes: the trainable parameters, and the statistics that it updates. */
export async function readTrained(session: TrainingSession, naming: Naming): Promise<Weights> {
  const names = (await session.listParameters()).flatMap(({ name, trainable, statistic }) =>
    trainable || statistic ? name : [],
  );
  const values = new Map(Object.entries(await session.getParameters(names)));
  const weights: Weights = new Map();
  for (const binding of naming.bindings.values()) {
    const tensor = values.get(binding.parameter.name);
    if (tensor) weights.set(binding, { dims: tensor.dims, data: tensor.data as Float32Array });
  }
  return weights;
}
