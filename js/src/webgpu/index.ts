// The entry point of the file that is fetched for WebGPU.
export { default as createEngine } from '../engine/gradlet-webgpu.mjs';
export { findDevice } from './device.js';
export { Queue } from './queue.js';
export { chooseTilings } from './tilings.js';
