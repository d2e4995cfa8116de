// Recurrent layers. Their weights have PyTorch's names and layout, and the graph puts the gates in ONNX's order.
import { type Bound, count, flag } from '../arguments.js';
import { cat, stack } from '../functions.js';
import { demand } from '../mistakes.js';
import { stored, uniform } from '../tensors.js';
import type { Attributes } from '../values/graph.js';
import type { Results } from '../values/term.js';
import { type Value, value } from '../values/value.js';
import { layer, requireShape } from './layer.js';
import { dropoutRate, dropped } from './normalization.js';

const RECURRENT = {
  inputSize: count(),
  hiddenSize: count(),
  numLayers: count(1),
  bias: flag(true),
  batchFirst: flag(false),
  dropout: dropoutRate(0),
  bidirectional: flag(false),
};

/** `gates` has, for each of ONNX's gates, its place in PyTorch. The result is the output and the last states. */
function recurrence(name: string, gates: readonly number[], attributes: Attributes, settings: Bound<typeof RECURRENT>) {
  const { inputSize, hiddenSize, numLayers, bias, batchFirst, dropout, bidirectional } = settings;
  const directions = bidirectional ? ['', '_reverse'] : [''];
  const levels = Array.from({ length: numLayers }, (_, level) => {
    const weights = directions.map((suffix) => {
      const gated = (role: string, ...dims: number[]): Value => {
        const shape = [gates.length * hiddenSize, ...dims];
        const whole = stored('parameter', `${role}_l${level}${suffix}`, shape, uniform(hiddenSize ** -0.5));
        return cat(gates.map((gate) => whole.narrow(0, gate * hiddenSize, hiddenSize)));
      };
      const matrices = [
        gated('weight_ih', level ? directions.length * hiddenSize : inputSize),
        gated('weight_hh', hiddenSize),
      ];
      return bias ? [...matrices, cat([gated('bias_ih'), gated('bias_hh')])] : matrices;
    });
    return [0, 1, 2].map((at) => weights[0]?.[at] && stack(weights.map((own) => own[at] as Value)));
  });
  const allAttributes = {
    ...attributes,
    hidden_size: hiddenSize,
    direction: bidirectional ? 'bidirectional' : 'forward',
  };

  return (input: Value, initial: readonly (Value | undefined)[]): [Value, Value[]] => {
    requireShape(input, batchFirst ? ['batch', 'time', inputSize] : ['time', 'batch', inputSize]);
    let x = batchFirst ? input.transpose(0, 1) : input;
    const [time, batch] = [x.size(0), x.size(1)];
    for (const state of initial)
      if (state) requireShape(value(state, 'state'), [numLayers * directions.length, batch, hiddenSize], 'state');
    const lastStates = levels.map((weights, level) => {
      const states = initial.map((state) => state?.narrow(0, level * directions.length, directions.length));
      const shape = [directions.length, batch, hiddenSize];
      const y = dropped(x, level && dropout).apply(name, [...weights, undefined, ...states], allAttributes, [
        time,
        ...shape,
      ]);
      x = bidirectional ? y.transpose(1, 2).flatten(2) : y.squeeze(1);
      return initial.map(() => y.nextResult(shape));
    });
    return [batchFirst ? x.transpose(0, 1) : x, initial.map((_, at) => cat(lastStates.map((own) => own[at] as Value)))];
  };
}

export const lstm = layer('lstm', RECURRENT, (settings) => {
  const run = recurrence('LSTM', [0, 3, 1, 2], {}, settings);
  return (input: Value, state?: readonly [Value, Value] | null): Results<[output: Value, state: [Value, Value]]> => {
    demand(!state || (Array.isArray(state) && state.length === 2), 'state', '[hidden, cell]', state);
    const [output, last] = run(input, state ?? [undefined, undefined]);
    return output.along(last as [Value, Value]);
  };
});

export const gru = layer('gru', RECURRENT, (settings) => {
  const run = recurrence('GRU', [1, 0, 2], { linear_before_reset: 1 }, settings);
  return (input: Value, hidden?: Value | null): Results<[output: Value, hidden: Value]> => {
    const [output, last] = run(input, [hidden ?? undefined]);
    return output.along(last[0] as Value);
  };
});
