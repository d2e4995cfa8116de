// Values and gradients where an exported formula is not finite but PyTorch's function is, for any back end.
import { test } from 'vitest';
import { expectClose } from '../support/index.ts';
import { decodeBytes, decodeTensors, readCases } from './cases.ts';

export function testSingularPoints(fromModel) {
  const cases = readCases('singular_points').flatMap(({ functions, ...file }) =>
    functions.map((each) => ({ ...file, ...each })),
  );
  test.each(cases)('$name from $exporter follows PyTorch', async ({ model, name, tensors }) => {
    const { y, target, gradient } = decodeTensors(tensors);
    const output = `${name}.y`;
    const session = await fromModel(decodeBytes(model), { loss: { type: 'mse', output }, trainable: [name] });
    await session.runTrainStep({ target });
    expectClose((await session.getGradients())[name].data, gradient.data, 2e-5, 1e-3);
    expectClose((await session.predict({}, [output]))[output].data, y.data, 1e-5, 1e-5);
    await session.release();
  });
}
