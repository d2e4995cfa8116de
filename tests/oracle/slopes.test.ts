// Gradients of the standard's operators, against finite differences in the onnx package's evaluator.
import { TrainingSession } from 'gradlet';
import { expect, test } from 'vitest';
import { OPERATOR_CASES } from '../peer/operator-cases.ts';
import { differentiableOperators } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

/** The float inputs, by position, that have a slope but no gradient here. Training them is refused. */
const SETTINGS = ['BatchNormalization 3', 'BatchNormalization 4', 'Dropout 1', 'Resize 1', 'Resize 2', 'RoiAlign 1'];

async function compare({ model, weight, feeds, slopes }) {
  const session = await TrainingSession.fromModel(decodeBytes(model), { loss: 'output', trainable: [weight] });
  await session.runTrainStep(decodeTensors(feeds));
  const { data } = (await session.getGradients())[weight];
  await session.release();
  for (const [position, slope] of Object.entries(slopes)) {
    if (!(Math.abs(data[position] - slope) <= 2e-3 + 5e-3 * Math.abs(slope)))
      throw new Error(`the gradient of element ${position} is ${data[position]}, not ${slope}`);
  }
}

test('every differentiable operator has the slopes that finite differences give', async () => {
  const failures = [];
  const checked = new Set(OPERATOR_CASES.map(([operator]) => operator));
  const settings = new Set();
  for (const each of readCases('onnx_slopes')) {
    const isFlat = Object.values(each.slopes).every((slope) => slope === 0);
    try {
      await compare(each);
      if (!isFlat) checked.add(each.operator);
    } catch (error) {
      if (!/matches no weight|No gradient reaches/.test(error.message)) failures.push(`${each.name}: ${error.message}`);
      else if (!isFlat) settings.add(each.input);
    }
  }
  expect.soft(failures).toEqual([]);
  expect.soft([...settings].sort()).toEqual(SETTINGS);
  expect(differentiableOperators().filter((name) => !checked.has(name))).toEqual([]);
});
