// Gives Node the globals of WebGPU.
import { createRequire } from 'node:module';

export function startDawn(): void {
  const dawn = createRequire(import.meta.url)('webgpu');
  Object.assign(globalThis, dawn.globals);
  // A profile needs timestamps that are not rounded. Dawn's objects last only as long as this instance is held.
  const gpu = dawn.create(['enable-dawn-features=allow_unsafe_apis', 'disable-dawn-features=timestamp_quantization']);
  Object.defineProperty(navigator, 'gpu', { value: gpu });
}
