// What estimates need to know of this device.
import { Tensor, TrainingSession } from 'gradlet';
import { buildModel, nn } from 'gradlet/nn';

/** The engine, the page and the worker before any model. */
export const BASE_MEMORY = 150e6;
/** For one picture. */
export const SECONDS_TO_DECODE = 0.001;

let measuring: Promise<number> | undefined;

async function measureSpeed(): Promise<number> {
  const [rows, width] = [256, 512];
  const model = buildModel({ x: [rows, width] }, ({ x }) => ({ y: nn.linear(width, width)(x) }));
  const session = await TrainingSession.fromModel(model, { loss: 'mse' });
  const x = new Tensor('float32', new Float32Array(rows * width).fill(0.5), [rows, width]);
  let fastest = Number.POSITIVE_INFINITY;
  for (let attempt = 0; attempt < 8; attempt++) {
    const start = performance.now();
    await session.predict({ x });
    fastest = Math.min(fastest, Math.max(1, performance.now() - start));
  }
  await session.release();
  return (2 * rows * width * width * 1000) / fastest;
}

/** Floating-point operations in a second, on the processor. */
export function deviceSpeed(): Promise<number> {
  measuring ??= measureSpeed().catch((error) => {
    measuring = undefined;
    throw error;
  });
  return measuring;
}
