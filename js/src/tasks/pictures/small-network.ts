// The model `scratch`: a convolutional network of 70,000 weights that learns pictures from nothing.
import { buildModel, nn } from '../../nn/index.js';
import { jsonFile } from '../data/files.js';
import type { Files } from '../types.js';

const block = (inputs: number, outputs: number) =>
  nn.sequential(nn.conv2d(inputs, outputs, 3, { padding: 1, bias: false }), nn.batchNorm2d(outputs), nn.relu());

export function smallNetwork(side: number, seed: number): Files {
  const network = nn.sequential(
    block(3, 16),
    nn.maxPool2d(2),
    block(16, 32),
    nn.maxPool2d(2),
    block(32, 64),
    nn.maxPool2d(2),
    block(64, 80),
    nn.maxPool2d(2),
    nn.flatten(),
  );
  const model = buildModel(
    { pixel_values: ['batch', 3, side, side] },
    ({ pixel_values }) => ({ features: network(pixel_values) }),
    { seed },
  );
  return {
    'onnx/model.onnx': new Blob([model]),
    // transformers.js takes only the types that it knows, and runs all those for pictures alike.
    'config.json': jsonFile({ model_type: 'resnet' }),
    'preprocessor_config.json': jsonFile({
      size: side,
      resample: 1,
      do_normalize: true,
      image_mean: 0.5,
      image_std: 0.25,
    }),
  };
}
