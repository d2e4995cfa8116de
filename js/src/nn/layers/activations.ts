import { choice, real } from '../arguments.js';
import { SOFTMAX } from '../values/reductions.js';
import type { Value } from '../values/value.js';
import { stateless } from './layer.js';

const plain = (kind: string, compute: (x: Value) => Value) => stateless(kind, {}, (_, x) => compute(x.float()));

export const softplus = (x: Value): Value => x.apply('Softplus');

export const activations = {
  identity: stateless('identity', {}, (_, x) => x),
  relu: plain('relu', (x) => x.relu()),
  relu6: plain('relu6', (x) => x.clamp(0, 6)),
  sigmoid: plain('sigmoid', (x) => x.sigmoid()),
  tanh: plain('tanh', (x) => x.tanh()),
  silu: plain('silu', (x) => x.mul(x.sigmoid())),
  mish: plain('mish', (x) => x.mul(softplus(x).tanh())),
  softplus: plain('softplus', softplus),
  logSigmoid: plain('logSigmoid', (x) => softplus(x.neg()).neg()),
  selu: plain('selu', (x) => x.apply('Selu')),
  hardswish: plain('hardswish', (x) => x.apply('HardSwish')),
  // ONNX has Gelu only from opset 20. Runtimes recognise these formulas.
  gelu: stateless('gelu', { approximate: choice('none', 'tanh') }, ({ approximate }, x) => {
    const curve =
      approximate === 'none'
        ? x.div(Math.SQRT2).erf()
        : x
            .add(x.square().mul(x).mul(0.044715))
            .mul(Math.sqrt(2 / Math.PI))
            .tanh();
    return x.mul(curve.add(1)).mul(0.5);
  }),
  leakyRelu: stateless('leakyRelu', { negativeSlope: real(0.01) }, ({ negativeSlope }, x) =>
    x.float().apply('LeakyRelu', [], { alpha: negativeSlope }),
  ),
  elu: stateless('elu', { alpha: real(1) }, (settings, x) => x.float().apply('Elu', [], settings)),
  softmax: stateless('softmax', SOFTMAX, (settings, x) => x.softmax(settings)),
  logSoftmax: stateless('logSoftmax', SOFTMAX, (settings, x) => x.logSoftmax(settings)),
};
