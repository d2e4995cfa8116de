// The MLP, the CNN and the GPT of networks.py, written with gradlet/nn. They make their parameters in the same order.
import { buildModel, type Layer, type Model, nn, type Value } from 'gradlet/nn';

function block(width: number, heads: number): Layer {
  const [firstNorm, secondNorm] = [nn.layerNorm(width), nn.layerNorm(width)];
  const projections = ['query', 'key', 'value'].map((name) => nn.linear(width, width, { name }));
  const mix = nn.linear(width, width);
  const feedForward = nn.sequential(
    secondNorm,
    nn.linear(width, 4 * width),
    nn.gelu('tanh'),
    nn.linear(4 * width, width),
  );
  return (input) => {
    const normal = firstNorm(input);
    const split = projections.map((project) => project(normal).unflatten(2, [heads, -1]).transpose(1, 2));
    const attended = nn.scaledDotProductAttention(...(split as [Value, Value, Value]), { isCausal: true });
    const x = input.add(mix(attended.transpose(1, 2).flatten(2)));
    return x.add(feedForward(x));
  };
}

function gpt(): Layer {
  const positions = nn.parameter([64, 128]);
  return nn.sequential(
    nn.embedding(256, 128),
    (x) => x.add(positions),
    block(128, 4),
    block(128, 4),
    nn.layerNorm(128),
    nn.flatten(0, 1),
    nn.linear(128, 256),
  );
}

export const WRITTEN: Record<string, () => Layer> = {
  mlp: () => nn.sequential(nn.linear(784, 500), nn.relu(), nn.linear(500, 10)),
  cnn: () =>
    nn.sequential(
      nn.conv2d(1, 32, 3, { padding: 1 }),
      nn.relu(),
      nn.maxPool2d(2),
      nn.conv2d(32, 64, 3, { padding: 1 }),
      nn.relu(),
      nn.maxPool2d(2),
      nn.flatten(),
      nn.linear(3136, 128),
      nn.relu(),
      nn.linear(128, 10),
    ),
  gpt,
};

export function writeNetwork(make: () => Layer, type: 'float32' | 'int64', batchShape: readonly number[]): Model {
  return buildModel({ input: { type, dims: ['batch', ...batchShape.slice(1)] } }, ({ input }) => ({
    output: make()(input),
  }));
}
